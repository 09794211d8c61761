"""What the learner knows, as flat arrays: keyframes, and the ranges taken at them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Mask, Records

KEYFRAME_DTYPE = np.dtype(
    [
        ("id", "i8"),  # unique for ever, so that a solve can start from the one before
        ("device", "i4"),  # index into Evidence.devices
        ("stretch", "i8"),  # keyframes of one stretch follow each other with no break
        ("stamp_s", "f8"),
        ("height_m", "f4"),
        ("odometry", "f8", 3),  # of the antenna; NaN throughout a stretch that has none
        ("reference", "f8", 2),  # of the antenna in the map frame, or NaN
    ]
)
SIGHTING_DTYPE = np.dtype(
    [
        ("keyframe", "i4"),  # index into Evidence.keyframes
        ("ap", "i4"),  # index into Evidence.bssids
        ("range_m", "f4"),  # the median of the raw ranges to this AP within the keyframe
        ("std_m", "f4"),  # as reported, or NaN
        ("lag_s", "f4"),  # its own time less the keyframe's
        ("shift_m", "f4", 2),  # the antenna then, in the keyframe's axes; zero without odometry
    ]
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Keyframes are ordered by stretch, then by time. Sightings are ordered by keyframe."""

    bssids: tuple[str, ...]
    devices: tuple[str, ...]
    keyframes: Records
    sightings: Records

    def select(self, keyframes: Mask | None = None, sightings: Mask | None = None) -> Evidence:
        """Keep the chosen keyframes, and of their sightings the chosen ones."""
        kept = self.sightings if sightings is None else self.sightings[sightings]
        if keyframes is None:
            return Evidence(self.bssids, self.devices, self.keyframes, kept)
        kept = kept[keyframes[kept["keyframe"]]]
        kept["keyframe"] = (np.cumsum(keyframes) - 1)[kept["keyframe"]]
        return Evidence(self.bssids, self.devices, self.keyframes[keyframes], kept)
