"""The learner's bounded memory: windows of keyframes, kept by how much they tell."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from ftm_localization.learning.evidence import EVIDENCE_RANGE_DTYPE, KEYFRAME_DTYPE, Evidence
from ftm_localization.learning.faults import Fault
from ftm_localization.learning.keyframes import Keyframe
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_number, bssid_text

WINDOW_KEYFRAMES = 30
# Before there is a map, a place is told by its two nearest APs and their ranges, in these steps.
PLACE_STEP_M = 3.0
# Each AP beyond this many gets half the room, which keeps a campus's solve within a gigabyte.
FULLY_KEPT_APS = 60
# Evicting a little more than needed makes it rare.
EVICTION_SLACK = 0.95
# Bad ranges all look like new places. Only enough are kept to notice that a device is mended.
DISTRUSTED_WINDOWS = 5

Place = tuple[int, ...]
_own_fields = attrgetter(*tuple(KEYFRAME_DTYPE.fields or ())[3:])  # after id, device and segment


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive keyframes of one segment. Its ranges count keyframes from its start."""

    keyframes: Records
    ranges: Records
    places: frozenset[Place]

    @classmethod
    def of(cls, keyframes: Records, ranges: Records) -> Window:
        order = np.lexsort((ranges["range_m"], ranges["keyframe"]))
        keyframe, ap = ranges["keyframe"][order], ranges["ap"][order]
        step = (ranges["range_m"][order] // PLACE_STEP_M).astype(int)
        nearest = np.flatnonzero(np.diff(keyframe, prepend=-1))
        second = np.minimum(nearest + 1, np.append(nearest[1:], len(order)) - 1)
        columns = (ap[nearest], step[nearest], ap[second], step[second])
        places: set[Place] = set(zip(*(column.tolist() for column in columns)))
        # A device's calibration needs some windows of its own, wherever others have been.
        places.update((int(keyframes["device"][0]), near) for near in ap[nearest].tolist())
        return cls(keyframes, ranges, frozenset(places))


class WindowStore:
    def __init__(self, ranges_per_ap: int) -> None:
        self.bad_devices: list[Fault] = []
        self._ranges_per_ap = ranges_per_ap
        self._windows: list[Window] = []
        self._open: dict[int, list[tuple[int, Keyframe]]] = {}  # by segment, each with its id
        self._device_of: dict[int, int] = {}
        self._aps: dict[int, int] = {}
        self._devices: dict[str, int] = {}
        self._next_id = 0
        self._closed_size = 0

    @property
    def size(self) -> int:
        """The number of merged ranges held."""
        waiting = (keyframe for opened in self._open.values() for _, keyframe in opened)
        return self._closed_size + sum(len(keyframe.ranges) for keyframe in waiting)

    def new_segment(self, device: str) -> int:
        """Close the device's segment, and begin one that no motion links to it."""
        index = self._devices.setdefault(device, len(self._devices))
        for segment in [segment for segment, owner in self._device_of.items() if owner == index]:
            self._close(segment)
            del self._device_of[segment]
        segment = self._take_id()
        self._device_of[segment] = index
        return segment

    def add(self, segment: int, keyframe: Keyframe) -> None:
        opened = self._open.setdefault(segment, [])
        opened.append((self._take_id(), keyframe))
        if len(opened) == WINDOW_KEYFRAMES:
            self._close(segment)

    def evidence(self) -> Evidence:
        windows = self._windows + [self._window(segment) for segment in self._open]
        windows.sort(key=lambda window: int(window.keyframes["segment"][0]))
        keyframes = _joined([window.keyframes for window in windows], KEYFRAME_DTYPE)
        ranges = _joined([window.ranges for window in windows], EVIDENCE_RANGE_DTYPE)
        starts = np.cumsum([0, *(len(window.keyframes) for window in windows)])[:-1]
        ranges["keyframe"] += np.repeat(starts, [len(window.ranges) for window in windows])
        return Evidence(tuple(map(bssid_text, self._aps)), tuple(self._devices), keyframes, ranges)

    def replace(self, evidence: Evidence) -> None:
        """Hold this evidence instead. Its APs and devices must extend those held so far."""
        self._aps = {bssid_number(bssid): index for index, bssid in enumerate(evidence.bssids)}
        self._devices = {device: index for index, device in enumerate(evidence.devices)}
        keyframes, ranges = evidence.keyframes, evidence.ranges
        self._windows, self._open = [], {}
        for run in np.split(np.arange(len(keyframes)), evidence.segment_starts[1:]):
            for start in run[::WINDOW_KEYFRAMES]:
                end = min(start + WINDOW_KEYFRAMES, run[-1] + 1)
                own = ranges[slice(*np.searchsorted(ranges["keyframe"], (start, end)))].copy()
                own["keyframe"] -= start
                if len(own):
                    self._windows.append(Window.of(keyframes[start:end].copy(), own))
        self._windows.sort(key=lambda window: int(window.keyframes["id"][-1]))
        self._closed_size = len(ranges)
        self._next_id = max(self._next_id, int(keyframes["id"].max(initial=-1)) + 1)

    def _take_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _window(self, segment: int) -> Window:
        device, opened = self._device_of[segment], self._open[segment]
        keyframes = [(id_, device, segment, *_own_fields(each)) for id_, each in opened]
        ranges = [
            (index, self._aps.setdefault(bssid, len(self._aps)), *rest)
            for index, (_, each) in enumerate(opened)
            for bssid, *rest in each.ranges
        ]
        return Window.of(
            np.array(keyframes, KEYFRAME_DTYPE), np.array(ranges, EVIDENCE_RANGE_DTYPE)
        )

    def _close(self, segment: int) -> None:
        if segment not in self._open:
            return
        self._windows.append(self._window(segment))
        del self._open[segment]
        self._closed_size += len(self._windows[-1].ranges)
        budget = self._ranges_per_ap * (len(self._aps) + min(len(self._aps), FULLY_KEPT_APS)) / 2
        if self._closed_size > budget:
            self._evict(EVICTION_SLACK * budget)

    def _evict(self, target_size: float) -> None:
        """Drop the windows whose places newer windows have seen most often."""
        newer_visits: Counter[Place] = Counter()
        distrusted: Counter[str] = Counter()
        worth, devices = {}, list(self._devices)
        for window in reversed(self._windows):
            device = devices[window.keyframes["device"][0]]
            ids = window.keyframes["id"]
            if any(f.subject == device and f.covers(ids).all() for f in self.bad_devices):
                distrusted[device] += 1
                worth[window] = np.inf if distrusted[device] <= DISTRUSTED_WINDOWS else 0.0
                continue
            newer_visits.update(window.places)
            worth[window] = sum(sorted(newer_visits[place] ** -2.0 for place in window.places))
        for window in sorted(worth, key=worth.__getitem__):
            if self._closed_size <= target_size:
                break
            self._closed_size -= len(window.ranges)
            del worth[window]
        self._windows = [window for window in self._windows if window in worth]


def _joined(parts: list[Records], dtype: np.dtype[np.void]) -> Records:
    """Concatenate, without numpy's costly check of each part's fields."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), dtype)
