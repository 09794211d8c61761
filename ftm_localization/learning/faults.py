"""The discrete half of a hypothesis: which surveys, APs, devices and poses cannot be believed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

import numpy as np

from ftm_localization.model.arrays import Ints, Mask

# Keyframe ids count up in order of arrival, so they date a fault whatever the clocks do.
FOREVER = 2**62


class Kind(str, Enum):
    WRONG_SURVEY = "wrong survey"  # the AP is not at its given position
    MOVE = "move"  # the AP stands elsewhere from `first_id` on
    HOTSPOT = "hotspot"  # the AP is carried about, so its ranges are void
    BAD_DEVICE = "bad device"  # the device's ranges are void
    BAD_REFERENCE = "bad reference"  # the device's reference poses are void


ABOUT_APS = (Kind.WRONG_SURVEY, Kind.MOVE, Kind.HOTSPOT)


@dataclass(frozen=True, order=True)
class Fault:
    kind: Kind
    subject: str  # a BSSID or a device
    first_id: int = 0
    end_id: int = FOREVER  # the first keyframe after it
    swapped_with: str = ""  # of a wrong survey: the anchor whose survey is this one's
    surveyed: bool = False  # of a move: whether the AP's survey was made after it
    origin: tuple[float, float] | None = field(default=None, compare=False)  # of a move

    @property
    def lasts(self) -> bool:
        return self.end_id == FOREVER

    def covers(self, keyframe_id: Ints) -> Mask:
        return np.asarray((self.first_id <= keyframe_id) & (keyframe_id < self.end_id))


@dataclass(frozen=True)
class Faults:
    """An assignment of faults. Whatever it does not name is sound."""

    members: frozenset[Fault] = frozenset()

    def __iter__(self) -> Iterator[Fault]:
        return iter(self._ordered)

    @cached_property
    def _ordered(self) -> list[Fault]:
        return sorted(self.members)

    def of(self, kind: Kind, subject: str | None = None) -> list[Fault]:
        """In order of subject, and then of time."""
        return [f for f in self if f.kind == kind and subject in (None, f.subject)]

    def lasting(self, kind: Kind) -> set[str]:
        """The subjects that have this fault now."""
        return {fault.subject for fault in self.of(kind) if fault.lasts}

    def plus(self, *faults: Fault) -> Faults:
        return Faults(self.members.difference(faults).union(faults))

    def minus(self, *faults: Fault) -> Faults:
        """The partner of a swap that is withdrawn is left with a plainly wrong survey."""
        gone = {fault.subject for fault in faults if fault.swapped_with}
        kept = self.members.difference(faults)
        return Faults(
            frozenset(replace(f, swapped_with="") if f.swapped_with in gone else f for f in kept)
        )

    def without(self, bssid: str) -> Faults:
        """With nothing held against the AP."""
        return self.minus(*(fault for kind in ABOUT_APS for fault in self.of(kind, bssid)))

    def surveyed(self, bssid: str) -> Faults:
        """With a new survey of the AP, which is of where it stands now."""
        moves = self.of(Kind.MOVE, bssid)
        last = (replace(move, surveyed=True) for move in moves[-1:])
        return self.without(bssid).plus(*moves[:-1], *last)
