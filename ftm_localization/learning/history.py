"""What the learner has concluded about the past, which the evidence alone no longer shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from ftm_localization.model.arrays import Ints, Mask

# Keyframe ids count up in order of arrival, so they date conclusions whatever the clocks do.
Span = tuple[int, int]  # the first keyframe id, and the one after the last
Spans = tuple[Span, ...]
FOREVER = 2**62
ALWAYS: Spans = ((0, FOREVER),)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Move:
    keyframe_id: int  # the first one after it
    origin: tuple[float, float] | None
    surveyed: bool = False  # whether the AP's survey is of where it went, not of an earlier place


@dataclass(frozen=True)
class History:
    moves: Mapping[str, tuple[Move, ...]] = field(default_factory=dict)
    carried: Mapping[str, Spans] = field(default_factory=dict)  # by BSSID
    distrusted: Mapping[str, Spans] = field(default_factory=dict)  # by device
    misreferenced: Mapping[str, Spans] = field(default_factory=dict)  # by device
    suspect: frozenset[str] = frozenset()  # anchors whose surveys are set aside
    swapped: Mapping[str, str] = field(default_factory=dict)  # suspects with each other's surveys
    conflict: frozenset[str] = frozenset()  # anchors of which some are wrong, and none knows which
    # For each question, the keyframe id up to which it has been looked into. It is not saved.
    examined: Mapping[str, int] = field(default_factory=dict, compare=False)

    def latest(self, bssid: str) -> tuple[str, int]:
        """The AP's identity at its latest place."""
        return bssid, len(self.moves.get(bssid, ()))

    def unmoved(self, bssid: str) -> History:
        """Without the AP's last move."""
        return self.with_moves(bssid, self.moves[bssid][:-1])

    def surveyed_at(self, bssid: str) -> int:
        """How often the AP had been moved when it was surveyed."""
        moves = enumerate(self.moves.get(bssid, ()), start=1)
        return max((count for count, move in moves if move.surveyed), default=0)

    def surveyed(self, bssid: str) -> History:
        """With a new survey of the AP, which is of where it stands now."""
        moves = self.moves.get(bssid, ())
        if moves:
            moves = (*moves[:-1], replace(moves[-1], surveyed=True))
        return self.without(bssid).with_moves(bssid, moves)

    def without(self, bssid: str) -> History:
        return replace(
            self.suspecting(self.suspect - {bssid}),
            moves=with_entry(self.moves, bssid, ()),
            carried=with_entry(self.carried, bssid, ()),
            conflict=frozenset() if bssid in self.conflict else self.conflict,
            examined={},
        )

    def acquitted(self) -> History:
        """With no anchor in doubt, as when another cause of the misfits has been found."""
        return replace(self.suspecting(frozenset()), conflict=frozenset())

    def suspecting(self, suspect: frozenset[str]) -> History:
        swapped = {one: other for one, other in self.swapped.items() if {one, other} <= suspect}
        return replace(self, suspect=suspect, swapped=swapped)

    def with_moves(self, bssid: str, moves: tuple[Move, ...]) -> History:
        return replace(self, moves=with_entry(self.moves, bssid, moves))

    def with_move(self, bssid: str, move: Move) -> History:
        moves = sorted((*self.moves.get(bssid, ()), move), key=lambda each: each.keyframe_id)
        return self.with_moves(bssid, tuple(moves))

    def with_carried(self, bssid: str, spans: Spans) -> History:
        return replace(self, carried=with_entry(self.carried, bssid, spans))

    def with_distrusted(self, device: str, spans: Spans) -> History:
        return replace(self, distrusted=with_entry(self.distrusted, device, spans))


def with_entry(
    table: Mapping[str, tuple[Value, ...]], key: str, entry: tuple[Value, ...]
) -> dict[str, tuple[Value, ...]]:
    """Empty entries are left out, so that equal conclusions compare equal."""
    return {name: value for name, value in {**table, key: entry}.items() if value}


def lasts(spans: Spans) -> bool:
    return bool(spans) and spans[-1][1] == FOREVER


def ended(spans: Spans, keyframe_id: int) -> Spans:
    """With the last span ending before the keyframe."""
    first = spans[-1][0]
    return (*spans[:-1], (first, keyframe_id)) if first < keyframe_id else spans[:-1]


def reopened(spans: Spans, keyframe_id: int) -> Spans:
    """With all from the keyframe on."""
    earlier = ((first, min(end, keyframe_id)) for first, end in spans if first < keyframe_id)
    return (*earlier, (keyframe_id, FOREVER))


def within(spans: Spans, keyframe_id: Ints) -> Mask:
    return np.asarray(np.searchsorted(np.ravel(spans), keyframe_id, side="right") % 2 == 1)
