"""The online learner: add scans, take a snapshot, solve it elsewhere, commit the solution."""

from __future__ import annotations

import dataclasses
import hashlib
import math
from collections.abc import Mapping

import numpy as np

from ftm_localization.errors import FtmError, InputError
from ftm_localization.learning import inherited_layer, resurvey
from ftm_localization.learning.bssid_filter import BssidFilter
from ftm_localization.learning.faults import Kind
from ftm_localization.learning.intake import DeviceIntake
from ftm_localization.learning.memory import Memory
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.snapshot import FloorSolution, Snapshot, Solution
from ftm_localization.learning.warm_start import WarmStart
from ftm_localization.learning.window_store import WindowStore
from ftm_localization.model.ap_map import SURE, AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import MAX_APS, RangeScreen, Rejection, is_sane

MAX_DEVICES = 1000
# Solves are spaced by this much recording time for each range held, so their load stays level.
PERIOD_S_PER_RANGE = 0.002
# A young map changes with each solve, and a grown one hardly. So the spacing at first grows faster,
# up to a time in which a moved AP is still noticed soon.
EARLY_S_PER_RANGE, GROWN_PERIOD_S = 0.01, 15.0
# If the sure APs have shifted this far at once, the frame is another one.
NEW_FRAME_M = 3.0
# Suspect anchors are left out, as they jump when they are named.
_FRAMING = (ApStatus.ANCHOR, ApStatus.LOCATED)


class Learner:
    """`prior` holds anchors, rough guesses or an earlier map."""

    map: ApMap  # a new object at each change
    _warm_start: WarmStart | None
    _floors: Mapping[int | None, FloorSolution]
    _unsolved_s: float
    _heard_s: dict[int, float]
    _admitted: set[int]  # the APs that are known or have given a range

    def __init__(
        self, settings: LearnerSettings, prior: ApMap = ApMap(), frame_id: str = "map"
    ) -> None:
        self._settings, self._frame_id, self._generation = settings, frame_id, 0
        self._anchors = {ap.bssid: ap for ap in prior.access_points if ap.survey}
        self._listed = prior.by_bssid  # the anchors, and the APs that are only named or guessed
        self._pinned: set[str] = set()
        self._inherited = inherited_layer.entries_of(prior.multipath)
        self._begin(prior, Memory(known=prior.by_bssid))

    @property
    def screens(self) -> dict[str, RangeScreen]:
        return {device: intake.screen for device, intake in self._intakes.items()}

    @property
    def evidence_size(self) -> int:
        return self._store.size

    @property
    def due(self) -> bool:
        """Whether some device has gathered enough since the last snapshot for another solve."""
        return self._unsolved_s >= self._period_s

    def add(self, scan: Scan) -> None:
        if scan.device not in self._intakes and len(self._intakes) >= MAX_DEVICES:
            self._make_room()
        intake = self._intakes.pop(scan.device, None) or self._intake(scan.device)
        self._intakes[scan.device] = intake  # they stand in the order in which they were last heard
        scan = self._filter.of_scan(scan)
        readings = intake.add(scan, lambda bssid: self._admits(bssid, intake.screen))
        for reading in readings:
            self._heard_s[reading.bssid] = reading.stamp_s
        self._unsolved_s = max(self._unsolved_s, intake.unsolved_s)

    def snapshot(self, final: bool = False) -> Snapshot:
        """With `final`, of all that has arrived, for a solve that searches in full."""
        for intake in self._intakes.values():
            intake.unsolved_s = 0.0
            if final:
                intake.flush()
        evidence = self._store.evidence()
        self._unsolved_s = 0.0
        held = len(evidence.ranges)
        early_s = min(EARLY_S_PER_RANGE * held, GROWN_PERIOD_S)
        self._period_s = max(self._settings.solve_period, early_s, PERIOD_S_PER_RANGE * held)
        return Snapshot(
            self._generation,
            self._settings,
            evidence,
            dict(self._known),
            self.map,
            self._faults,
            self._warm_start,
            final,
            self._floors,
        )

    def commit(self, solution: Solution) -> bool:
        """Take the solution as the map, unless the user has intervened since its snapshot."""
        if solution.generation != self._generation:
            return False
        self._faults, self._warm_start = solution.faults, solution.warm_start
        self._floors = solution.floors
        self._store.bad_devices = solution.faults.of(Kind.BAD_DEVICE)
        # The evidence still lists the BSSIDs that were forgotten.
        aps = {
            bssid: ap
            for bssid, ap in solution.ap_map.by_bssid.items()
            if bssid in self.map.by_bssid or bssid_number(bssid) in self._heard_s
        }
        for intake in self._intakes.values():
            for number, _ in intake.screen.rejected:
                if number and len(aps) < MAX_APS:
                    aps.setdefault(bssid_text(number), AccessPoint(bssid_text(number)))
        for number, stamp_s in self._heard_s.items():
            ap = aps.get(bssid_text(number), AccessPoint(bssid_text(number)))
            aps[ap.bssid] = dataclasses.replace(ap, last_heard_s=stamp_s)
        silent = [bssid for bssid in aps if bssid_number(bssid) not in self._admitted]
        for bssid in silent[: max(len(aps) - MAX_APS, 0)]:
            del aps[bssid]
        stamp_s = max(self._heard_s.values(), default=self.map.stamp_s)
        # A map holds no more devices than it can be read back with: those heard last.
        order = {device: index for index, device in enumerate(self._intakes)}
        devices = solution.ap_map.devices
        if len(devices) > MAX_DEVICES:
            devices = tuple(sorted(devices, key=lambda d: order.get(d.id, -1))[-MAX_DEVICES:])
        self._publish(dataclasses.replace(solution.ap_map, stamp_s=stamp_s, devices=devices), aps)
        return True

    def reset(self, prior: ApMap | None = None) -> None:
        """Drop all evidence, and start a new frame from the anchors, or from another prior."""
        if prior is not None:
            self._anchors = {ap.bssid: ap for ap in prior.access_points if ap.survey}
            self._listed = prior.by_bssid
        self._pinned, self._inherited = set(), inherited_layer.entries_of(None)
        known = prior.by_bssid if prior else self._anchors
        map_id = _digest(self.map.map_id, self.map.revision, self.map.stamp_s)
        self._begin(ApMap(tuple(known.values()), map_id=map_id), Memory(known=known))

    def forget(self, bssid: str) -> None:
        """Drop an AP with its survey and its ranges. If it is heard again, it is learned afresh."""
        bssid = self._mapped(bssid).bssid
        for intake in self._intakes.values():
            intake.flush()
            intake.screen.forget(bssid_number(bssid))
        evidence = self._store.evidence()
        others = np.array([other != bssid for other in evidence.bssids], bool)
        self._store.replace(evidence.select(ranges=others[evidence.ranges["ap"]]))
        self._known.pop(bssid, None)
        self._anchors.pop(bssid, None)
        self._pinned.discard(bssid)
        self._admitted.discard(bssid_number(bssid))
        self._heard_s.pop(bssid_number(bssid), None)
        self._faults = self._faults.without(bssid)
        self._intervene({other: ap for other, ap in self.map.by_bssid.items() if other != bssid})

    def pin(
        self, bssid: str, position: tuple[float, float] | None = None, z: float | None = None
    ) -> None:
        """Make an AP an anchor, at the given position or where the map has it."""
        ap = AccessPoint(bssid_text(bssid_number(bssid))) if position else self._mapped(bssid)
        ap = self.map.by_bssid.get(ap.bssid, ap)
        position = position or ap.position
        if position is None or not is_sane((*position, z or 0.0)):
            raise FtmError(f"{ap.label} has no usable position: give x and y to pin it")
        if ap.bssid not in self.map.by_bssid and len(self.map.access_points) >= MAX_APS:
            raise FtmError(f"the map holds the limit of {MAX_APS} APs: forget one first")
        self._admitted.add(bssid_number(ap.bssid))
        pinned = anchor(ap.bssid, *position, ap.survey_z if z is None else z, ap.name)
        pinned = dataclasses.replace(
            pinned, z=ap.z if z is None else z, floor=ap.floor, last_heard_s=ap.last_heard_s
        )
        anchors = {**{b: a for b, a in self._known.items() if a.survey}, ap.bssid: pinned}
        self._pinned.add(ap.bssid)
        # Against three other anchors, one that disagrees with the map is the solver's to judge.
        sets_frame = (
            ap.status in SURE
            and position != ap.position
            and len(anchors) <= resurvey.FRAMING_ANCHORS
        )
        if sets_frame and not resurvey.keeps_frame(self.map, anchors):
            self._change_frame(self.map, self._memory(), anchors)
        self._known[ap.bssid] = pinned
        self._faults = self._faults.surveyed(ap.bssid)
        self._intervene({**self.map.by_bssid, ap.bssid: self._known[ap.bssid]})

    def state(self) -> dict[str, Records]:
        """The evidence as plain arrays, for `restore`."""
        pinned = np.array(sorted(self._pinned), str)
        return self._memory().to_arrays() | {"pinned": pinned, "inherited_layer": self._inherited}

    def restore(self, ap_map: ApMap, state: Mapping[str, Records]) -> None:
        """Go on from a map, with its evidence if there is any.

        Anchors given at the start replace the map's own, but for those that were pinned. If they
        are in another frame, the map follows them there, and gets a new id.
        """
        memory = Memory.from_arrays(state) if state else Memory(known=ap_map.by_bssid)
        unlearned = inherited_layer.entries_of(None if state else ap_map.multipath)
        inherited = state.get("inherited_layer", unlearned)
        if inherited.dtype != unlearned.dtype:
            raise InputError("the learner's evidence is damaged (its multipath layer)")
        self._inherited = inherited
        self._pinned = set(map(str, state.get("pinned", ()))) & memory.known.keys()
        ap_map, memory = resurvey.with_names(ap_map, memory, self._listed)
        pins = {bssid: memory.known[bssid] for bssid in self._pinned}
        if not self._anchors:
            self._begin(ap_map, memory)
        elif resurvey.keeps_frame(ap_map, self._anchors):
            self._change_anchors(ap_map, memory, pins | self._anchors)
        else:
            self._pinned = set()
            self._change_frame(ap_map, memory, self._anchors)

    def _memory(self) -> Memory:
        runs = {device: intake.runs for device, intake in self._intakes.items()}
        return Memory(self._store.evidence(), self._known, self._faults, runs)

    def _change_frame(self, ap_map: ApMap, memory: Memory, anchors: resurvey.Aps) -> None:
        change = resurvey.frame_change(ap_map, anchors)
        self._inherited = inherited_layer.moved(self._inherited, change)
        ap_map, memory = resurvey.in_new_frame(ap_map, memory, change)
        map_id = _digest(ap_map.map_id, sorted((b, ap.survey) for b, ap in anchors.items()))
        layer = inherited_layer.blended(None, self._inherited)
        ap_map = dataclasses.replace(ap_map, map_id=map_id, revision=0, multipath=layer)
        self._change_anchors(ap_map, memory, anchors)

    def _change_anchors(self, ap_map: ApMap, memory: Memory, anchors: resurvey.Aps) -> None:
        self._begin(*resurvey.with_anchors(ap_map, memory, anchors))
        if self.map.revision != ap_map.revision and self.evidence_size:
            self._unsolved_s = math.inf

    def _admits(self, bssid: int, screen: RangeScreen) -> bool:
        """A map with more APs than the limit could not be read back."""
        if len(self._admitted) < MAX_APS:
            self._admitted.add(bssid)
        elif bssid not in self._admitted:
            screen.rejected[0, Rejection.TOO_MANY_APS] += 1
        return bssid in self._admitted

    def _make_room(self) -> None:
        """Stop following the device that was heard longest ago. Its ranges stay while they tell."""
        self._intakes.pop(next(iter(self._intakes))).flush()
        self._dropped_devices += 1
        if self._dropped_devices >= MAX_DEVICES:  # now and then, let go of the names as well
            for intake in self._intakes.values():
                intake.flush()
            memory, heard_s, admitted = self._memory(), self._heard_s, self._admitted
            keyframes = memory.evidence.keyframes.copy()
            used, keyframes["device"] = np.unique(keyframes["device"], return_inverse=True)
            devices = tuple(memory.evidence.devices[index] for index in used)
            evidence = dataclasses.replace(memory.evidence, devices=devices, keyframes=keyframes)
            self._begin(self.map, dataclasses.replace(memory, evidence=evidence))
            self._heard_s, self._admitted = heard_s, admitted

    def _begin(self, ap_map: ApMap, memory: Memory) -> None:
        self._filter = BssidFilter(self._settings, self._listed)
        ap_map, memory = self._filter.of_stored(ap_map, memory)
        surveys = sorted((ap.bssid, ap.survey) for ap in ap_map.access_points if ap.survey)
        map_id = ap_map.map_id or _digest(surveys)
        self.map = dataclasses.replace(ap_map, frame_id=self._frame_id, map_id=map_id)
        self._generation += 1
        self._known, self._faults = dict(memory.known), memory.faults
        self._warm_start, self._floors = None, {}
        self._store = WindowStore(self._settings.ranges_per_ap)
        self._store.replace(memory.evidence)
        self._intakes: dict[str, DeviceIntake] = {}
        self._dropped_devices = 0
        for device, runs in memory.runs.items():
            self._intake(device).runs = dict(runs)
        self._heard_s = {
            bssid_number(ap.bssid): ap.last_heard_s
            for ap in ap_map.access_points
            if ap.last_heard_s is not None
        }
        self._admitted = {*self._heard_s, *map(bssid_number, self._known)}
        self._unsolved_s, self._period_s = 0.0, self._settings.solve_period

    def _intake(self, device: str) -> DeviceIntake:
        if device not in self._intakes:
            self._intakes[device] = DeviceIntake(self._store, self._settings.keyframe_period)
        return self._intakes[device]

    def _mapped(self, bssid: str) -> AccessPoint:
        ap = self.map.by_bssid.get(bssid_text(bssid_number(bssid)))
        if ap is None:
            raise FtmError(f"{bssid} is not in the map")
        return ap

    def _intervene(self, aps: Mapping[str, AccessPoint]) -> None:
        self._generation += 1
        self._warm_start, self._floors = None, {}
        self._publish(self.map, aps)

    def _publish(self, ap_map: ApMap, aps: Mapping[str, AccessPoint]) -> None:
        before = {ap.bssid: ap.position for ap in self.map.access_points if ap.status in _FRAMING}
        now = {ap.bssid: ap.position for ap in aps.values() if ap.status in _FRAMING}
        shifts_m = [
            math.dist(at, then) for bssid, at in now.items() if at and (then := before.get(bssid))
        ]
        map_id, revision = self.map.map_id, self.map.revision + 1
        if (now and not before) or (len(shifts_m) >= 3 and np.median(shifts_m) > NEW_FRAME_M):
            map_id, revision = _digest(map_id, sorted(now.items())), 1
            self._inherited = self._inherited[:0]
        ordered = tuple(aps[bssid] for bssid in sorted(aps))
        ap_map = dataclasses.replace(
            ap_map, access_points=ordered, map_id=map_id, revision=revision
        )
        if len(self._inherited):
            self._inherited = inherited_layer.revised(self._inherited, self.map, ap_map)
            if ap_map.multipath is not self.map.multipath:
                layer = inherited_layer.blended(ap_map.multipath, self._inherited)
                ap_map = dataclasses.replace(ap_map, multipath=layer)
        self.map = ap_map


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
