"""One solve of a building: assign the floors, solve each that has news, and join their maps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.faults import ABOUT_APS, Faults
from ftm_localization.learning.floors.assignment import Assignment, assign_floors
from ftm_localization.learning.floors.borrowing import as_landmark, with_borrowed
from ftm_localization.learning.floors.joining import joined, with_floor
from ftm_localization.learning.snapshot import FloorSolution, Snapshot, Solution
from ftm_localization.model.ap_map import SURE, AccessPoint
from ftm_localization.model.arrays import Mask
from ftm_localization.model.geometry import off_axis_m

Planar = Callable[[Snapshot], Solution]
Aps = Mapping[str, AccessPoint]

# So many given APs fix a frame, if one is this far off the line of the others.
FRAMING_APS, OFF_LINE_M = 3, 0.5


def learn_building(snapshot: Snapshot, planar: Planar) -> Solution:
    """`planar` solves one floor."""
    assignment = assign_floors(snapshot.evidence, snapshot.known, snapshot.current)
    if assignment.is_flat and len(snapshot.current.floors) <= 1:
        solution = planar(snapshot)
        return replace(solution, ap_map=with_floor(solution.ap_map, snapshot, assignment))

    # A floor may go without a number only where no other has one.
    alone = len(assignment.numbers) == 1 and all(ap.floor is None for ap in snapshot.known.values())
    waiting = [
        floor for floor, number in enumerate(assignment.numbers) if alone or number is not None
    ]
    solved: dict[int | None, FloorSolution] = {}
    while waiting:
        storeys = [_Storey(snapshot, assignment, floor, solved) for floor in waiting]
        storey = max(storeys, key=lambda each: each.claim)
        # Only the first floor may choose a frame. Another would choose another.
        if solved and not (storey.is_framed or storey.can_borrow):
            break
        waiting.remove(storey.floor)
        solved[storey.number] = storey.solved(planar)
    return joined(snapshot, assignment, solved)


class _Storey:
    """One floor's part of a snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        assignment: Assignment,
        floor: int,
        solved: Mapping[int | None, FloorSolution],
    ) -> None:
        self._snapshot, self._assignment, self._solved = snapshot, assignment, solved
        self.floor, self.number = floor, assignment.numbers[floor]
        evidence = snapshot.evidence
        self._keyframes = assignment.of_keyframe == floor
        self._heard = _named(evidence, assignment.of_ap == floor)
        # An AP that is not heard now stays on its floor, or with the first if it has none.
        anywhere = _named(evidence, assignment.heard)
        self._own = self._heard | {
            bssid
            for bssid, ap in snapshot.current.by_bssid.items()
            if bssid not in anywhere
            and (ap.floor == self.number or (ap.floor is None and not solved))
        }
        self._known = {bssid: ap for bssid, ap in snapshot.known.items() if bssid in self._own}
        given = [self._known[bssid] for bssid in self._heard & self._known.keys()]
        referenced = np.isfinite(evidence.keyframes["reference"][self._keyframes]).any()
        self.is_framed = bool(referenced) or _fix_a_frame(given)
        self._borrowed = {} if self.is_framed else self._neighbours()
        self.can_borrow = _fix_a_frame([*given, *self._borrowed.values()])

    @property
    def claim(self) -> tuple[bool, bool, int, int]:
        """To be solved next: by its frame, by what the map has placed, and by its age."""
        placed = sum(ap.status in SURE for ap in self._before())
        ids = self._snapshot.evidence.keyframes["id"][self._keyframes]
        return self.is_framed, self.can_borrow, placed, -int(ids.min(initial=2**62))

    def solved(self, planar: Planar) -> FloorSolution:
        snapshot, own = self._snapshot, frozenset(self._own)
        borrowed = self._borrowed if self.can_borrow else {}
        evidence = self._evidence(borrowed)
        newest_id = int(evidence.keyframes["id"].max(initial=-1))
        last = snapshot.floors.get(self.number)
        same_aps = last and (last.own, last.borrowed) == (own, frozenset(borrowed))
        if last and same_aps and last.newest_id == newest_id and last.final >= snapshot.final:
            return last
        # What was learned with an AP of another floor, or in another frame, is no start.
        strays = last.own & _named(evidence, self._assignment.is_off(self.floor)) if last else None
        warm = (
            last.solution if last and not strays and bool(last.borrowed) == bool(borrowed) else None
        )
        current = replace(
            snapshot.current, access_points=self._before(), multipath=None, warnings=()
        )
        part = replace(
            snapshot,
            evidence=evidence,
            known={**borrowed, **self._known},
            current=current,
            faults=warm.faults if warm else self._faults(evidence),
            warm_start=warm.warm_start if warm else None,
            floors={},
        )
        empty = Solution(snapshot.generation, current, part.faults)
        solution = planar(part) if len(evidence.ranges) else empty
        devices = frozenset(evidence.devices[each] for each in set(evidence.keyframes["device"]))
        size = len(evidence.ranges)
        return FloorSolution(
            solution, own, frozenset(borrowed), devices, newest_id, size, snapshot.final
        )

    def _evidence(self, borrowed: Aps) -> Evidence:
        evidence, assignment = self._snapshot.evidence, self._assignment
        if not borrowed:
            own = assignment.of_ap[evidence.ranges["ap"]] == self.floor
            return evidence.select(self._keyframes, own)
        maps = [self._snapshot.current, *(each.solution.ap_map for each in self._solved.values())]
        calibrations = {d.id: d.calibration for ap_map in maps for d in ap_map.devices}
        return with_borrowed(evidence, assignment, self.floor, borrowed, calibrations)

    def _before(self) -> tuple[AccessPoint, ...]:
        """Its APs in the map so far, less what was learned of them on another floor."""
        return tuple(
            ap
            if ap.floor == self.number or (ap.floor is None and not self._solved and ap.position)
            else self._known.get(ap.bssid, AccessPoint(ap.bssid, name=ap.name))
            for ap in self._snapshot.current.access_points
            if ap.bssid in self._own
        )

    def _faults(self, evidence: Evidence) -> Faults:
        """Those of its APs, and those of devices that began on it."""
        ids, learned = evidence.keyframes["id"], self._snapshot.current.by_bssid
        stayed = {
            b for b in self._own if b not in learned or learned[b].floor in (None, self.number)
        }
        kept = Faults().plus(
            *(
                fault
                for fault in self._snapshot.faults
                if fault.kind in ABOUT_APS or fault.covers(ids).any()
            )
        )
        return kept.minus(*(f for f in kept if f.kind in ABOUT_APS and f.subject not in stayed))

    def _neighbours(self) -> dict[str, AccessPoint]:
        """The surveyed and the sure APs of the floors above and below."""
        snapshot, assignment = self._snapshot, self._assignment
        numbers = np.array([*assignment.numbers, None], float)
        adjacent = abs(numbers[assignment.of_ap] - numbers[self.floor]) == 1
        aps = dict(snapshot.known)
        for each in self._solved.values():
            aps |= {b: ap for b, ap in each.solution.ap_map.by_bssid.items() if b in each.own}
        bssids = sorted(_named(snapshot.evidence, adjacent) & aps.keys())
        return {b: as_landmark(aps[b]) for b in bssids if aps[b].status in SURE}


def _named(evidence: Evidence, aps: Mask) -> set[str]:
    return {evidence.bssids[ap] for ap in np.flatnonzero(aps)}


def _fix_a_frame(aps: list[AccessPoint]) -> bool:
    places = np.array([complex(*ap.position) for ap in aps if ap.position and ap.status in SURE])
    return len(places) >= FRAMING_APS and bool(off_axis_m(places).max() > OFF_LINE_M)
