"""The learner's bounded memory: windows of keyframes, kept by how much they tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.evidence import KEYFRAME_DTYPE, SIGHTING_DTYPE, Evidence
from ftm_localization.learning.history import Spans, within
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


@dataclass(frozen=True, eq=False)
class Window:
    """Consecutive keyframes of one stretch. Its sightings count keyframes from its start."""

    keyframes: Records
    sightings: Records
    places: frozenset[Place]

    @classmethod
    def of(cls, keyframes: Records, sightings: Records) -> Window:
        order = np.lexsort((sightings["range_m"], sightings["keyframe"]))
        keyframe, ap = sightings["keyframe"][order], sightings["ap"][order]
        step = (sightings["range_m"][order] // PLACE_STEP_M).astype(int)
        nearest = np.flatnonzero(np.diff(keyframe, prepend=-1))
        second = np.minimum(nearest + 1, np.append(nearest[1:], len(order)) - 1)
        columns = (ap[nearest], step[nearest], ap[second], step[second])
        places: set[Place] = set(zip(*(column.tolist() for column in columns)))
        # A device's calibration needs some windows of its own, wherever others have been.
        places.update((int(keyframes["device"][0]), near) for near in ap[nearest].tolist())
        return cls(keyframes, sightings, frozenset(places))


class WindowStore:
    def __init__(self, ranges_per_ap: int) -> None:
        self.distrusted: Mapping[str, Spans] = {}  # by device
        self._ranges_per_ap = ranges_per_ap
        self._windows: list[Window] = []
        self._open: dict[int, list[tuple[int, Keyframe]]] = {}  # by stretch, each with its id
        self._device_of: dict[int, int] = {}
        self._aps: dict[int, int] = {}
        self._devices: dict[str, int] = {}
        self._next_id = 0
        self._closed_size = 0

    @property
    def size(self) -> int:
        """The number of merged ranges held."""
        waiting = (keyframe for opened in self._open.values() for _, keyframe in opened)
        return self._closed_size + sum(len(keyframe.sightings) for keyframe in waiting)

    def new_stretch(self, device: str) -> int:
        """Close the device's stretch, and begin one that no motion links to it."""
        index = self._devices.setdefault(device, len(self._devices))
        for stretch in [stretch for stretch, owner in self._device_of.items() if owner == index]:
            self._close(stretch)
            del self._device_of[stretch]
        stretch = self._take_id()
        self._device_of[stretch] = index
        return stretch

    def add(self, stretch: int, keyframe: Keyframe) -> None:
        opened = self._open.setdefault(stretch, [])
        opened.append((self._take_id(), keyframe))
        if len(opened) == WINDOW_KEYFRAMES:
            self._close(stretch)

    def evidence(self) -> Evidence:
        windows = self._windows + [self._window(stretch) for stretch in self._open]
        windows.sort(key=lambda window: int(window.keyframes["stretch"][0]))
        keyframes = _joined([window.keyframes for window in windows], KEYFRAME_DTYPE)
        sightings = _joined([window.sightings for window in windows], SIGHTING_DTYPE)
        starts = np.cumsum([0, *(len(window.keyframes) for window in windows)])[:-1]
        sightings["keyframe"] += np.repeat(starts, [len(window.sightings) for window in windows])
        return Evidence(
            tuple(map(bssid_text, self._aps)), tuple(self._devices), keyframes, sightings
        )

    def replace(self, evidence: Evidence) -> None:
        """Hold this evidence instead. Its APs and devices must extend those held so far."""
        self._aps = {bssid_number(bssid): index for index, bssid in enumerate(evidence.bssids)}
        self._devices = {device: index for index, device in enumerate(evidence.devices)}
        keyframes, sightings = evidence.keyframes, evidence.sightings
        self._windows, self._open = [], {}
        for run in np.split(np.arange(len(keyframes)), evidence.stretch_starts[1:]):
            for start in run[::WINDOW_KEYFRAMES]:
                end = min(start + WINDOW_KEYFRAMES, run[-1] + 1)
                own = sightings[slice(*np.searchsorted(sightings["keyframe"], (start, end)))].copy()
                own["keyframe"] -= start
                if len(own):
                    self._windows.append(Window.of(keyframes[start:end].copy(), own))
        self._windows.sort(key=lambda window: int(window.keyframes["id"][-1]))
        self._closed_size = len(sightings)
        self._next_id = max(self._next_id, int(keyframes["id"].max(initial=-1)) + 1)

    def _take_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1

    def _window(self, stretch: int) -> Window:
        device, opened = self._device_of[stretch], self._open[stretch]
        keyframes = [
            (id_, device, stretch, each.stamp_s, each.height_m, each.odometry, each.reference)
            for id_, each in opened
        ]
        sightings = [
            (index, self._aps.setdefault(bssid, len(self._aps)), *rest)
            for index, (_, each) in enumerate(opened)
            for bssid, *rest in each.sightings
        ]
        return Window.of(np.array(keyframes, KEYFRAME_DTYPE), np.array(sightings, SIGHTING_DTYPE))

    def _close(self, stretch: int) -> None:
        if stretch not in self._open:
            return
        self._windows.append(self._window(stretch))
        del self._open[stretch]
        self._closed_size += len(self._windows[-1].sightings)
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
            spans = self.distrusted.get(device)
            if spans and within(spans, window.keyframes["id"]).all():
                distrusted[device] += 1
                worth[window] = np.inf if distrusted[device] <= DISTRUSTED_WINDOWS else 0.0
                continue
            newer_visits.update(window.places)
            worth[window] = sum(sorted(newer_visits[place] ** -2.0 for place in window.places))
        for window in sorted(worth, key=worth.__getitem__):
            if self._closed_size <= target_size:
                break
            self._closed_size -= len(window.sightings)
            del worth[window]
        self._windows = [window for window in self._windows if window in worth]


def _joined(parts: list[Records], dtype: np.dtype[np.void]) -> Records:
    """Concatenate, without numpy's costly check of each part's fields."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), dtype)
