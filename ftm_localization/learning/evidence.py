"""What the learner knows, as flat arrays: keyframes, and the ranges taken at them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Ints, Mask, Records

# Over a longer gap, in the ranges or where a window was evicted, motion says too little.
MAX_LINK_S = 25.0

KEYFRAME_DTYPE = np.dtype(
    [
        ("id", "i8"),  # unique for ever, so that a solve can start from the one before
        ("device", "i4"),  # index into Evidence.devices
        ("segment", "i8"),  # new for each run, odometry segment or jump back in time
        ("stamp_s", "f8"),
        ("height_m", "f4"),
        ("odometry", "f8", 3),  # of the antenna; NaN where there is none
        ("reference", "f8", 2),  # of the antenna in the map frame, or NaN
        ("floor", "f4"),  # as the device states it, or NaN
        ("altitude_m", "f4"),  # by its barometer, or NaN
    ]
)
EVIDENCE_RANGE_DTYPE = np.dtype(
    [
        ("keyframe", "i4"),  # index into Evidence.keyframes
        ("ap", "i4"),  # index into Evidence.bssids
        ("range_m", "f4"),  # the median of the raw ranges to this AP within the keyframe
        ("std_m", "f4"),  # as reported, or NaN
        ("lag_s", "f4"),  # its own time less the keyframe's
        ("shift_m", "f4", 2),  # how far odometry had the antenna from the keyframe's then, or NaN
        ("rssi_dbm", "f4"),  # the median, or NaN
    ]
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Keyframes are ordered by segment, then by time. Ranges are ordered by keyframe."""

    bssids: tuple[str, ...]
    devices: tuple[str, ...]
    keyframes: Records
    ranges: Records

    @property
    def segment_starts(self) -> Ints:
        """The keyframes that no motion links to the one before."""
        segment, stamp_s = self.keyframes["segment"], self.keyframes["stamp_s"]
        broken = (np.diff(segment) != 0) | (np.diff(stamp_s) > MAX_LINK_S)
        return np.flatnonzero(np.append(True, broken)[: len(segment)])

    def select(self, keyframes: Mask | None = None, ranges: Mask | None = None) -> Evidence:
        """Keep the chosen keyframes, and of their ranges the chosen ones."""
        kept = self.ranges if ranges is None else self.ranges[ranges]
        if keyframes is None:
            return Evidence(self.bssids, self.devices, self.keyframes, kept)
        kept = kept[keyframes[kept["keyframe"]]]
        kept["keyframe"] = (np.cumsum(keyframes) - 1)[kept["keyframe"]]
        return Evidence(self.bssids, self.devices, self.keyframes[keyframes], kept)
