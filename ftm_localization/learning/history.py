"""What the learner has concluded about the past, which the evidence alone no longer shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Move:
    keyframe_id: int  # the first one after it
    stamp_s: float
    origin: tuple[float, float] | None
    surveyed: bool = False  # whether the AP's survey is of where it went, not of an earlier place


@dataclass(frozen=True)
class History:
    moves: Mapping[str, tuple[Move, ...]] = field(default_factory=dict)
    mobile: frozenset[str] = frozenset()

    def surveyed_at(self, bssid: str) -> int:
        """How often the AP had been moved when it was surveyed."""
        moves = enumerate(self.moves.get(bssid, ()), start=1)
        return max((count for count, move in moves if move.surveyed), default=0)

    def surveyed(self, bssid: str) -> History:
        """With a new survey of the AP, which is of where it stands now."""
        moves = dict(self.moves)
        if bssid in moves:
            moves[bssid] = (*moves[bssid][:-1], replace(moves[bssid][-1], surveyed=True))
        return History(moves, self.mobile - {bssid})

    def without(self, bssid: str) -> History:
        moves = {other: moves for other, moves in self.moves.items() if other != bssid}
        return History(moves, self.mobile - {bssid})
