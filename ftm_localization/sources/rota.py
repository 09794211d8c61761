"""Whose turn it is, for a radio that cannot range to every AP at once."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

FAR_PERIOD_ROUNDS, MAX_WAIT_ROUNDS = 3, 16
# One failure is bad luck. This many in a row is an AP that is out of reach.
FAILURES_WHEN_SILENT = 2


@dataclass
class _Target:
    range_m: float = math.inf
    failures: int = 0
    due_round: int = 0

    @property
    def answers(self) -> bool:
        return math.isfinite(self.range_m) and self.failures < FAILURES_WHEN_SILENT


class Rota:
    """The nearest APs are in every round: their ranges are the most often direct.

    The others share the rest of it, and one that fails waits longer each time.
    """

    def __init__(self, nearest: int, size: int) -> None:
        self._nearest, self._size = nearest, size
        self._targets: dict[str, _Target] = {}
        self._round = 0

    def update(self, names: Iterable[str]) -> None:
        """Take the targets in reach. Those that are new are tried in this order."""
        self._targets = {name: self._targets.get(name) or _Target() for name in names}

    def answering(self) -> list[str]:
        """The nearest first."""
        names = (name for name, target in self._targets.items() if target.answers)
        return sorted(names, key=lambda name: self._targets[name].range_m)

    def next_round(self) -> list[str]:
        """Empty only if there is no target."""
        nearest = self.answering()[: self._nearest]
        others = sorted(
            (name for name in self._targets if name not in nearest),
            key=lambda name: self._targets[name].due_round,
        )
        self._round += 1
        if others and not nearest:  # with nothing else to do, nobody need wait
            self._round = max(self._round, self._targets[others[0]].due_round)
        due = [name for name in others if self._targets[name].due_round <= self._round]
        return (nearest + due)[: self._size]

    def note(self, name: str, range_m: float) -> None:
        """Take a target's result, which is NaN for a failure."""
        if target := self._targets.get(name):
            if math.isnan(range_m):
                target.failures += 1
                wait_rounds = min(2**target.failures, MAX_WAIT_ROUNDS)
            else:
                target.range_m, target.failures, wait_rounds = range_m, 0, FAR_PERIOD_ROUNDS
            target.due_round = self._round + wait_rounds
