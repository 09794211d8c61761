"""A tracker's state, the cause of any state but `ok`, and the hysteresis that keeps it steady."""

from __future__ import annotations

import math
from enum import Enum

from ftm_localization.model.pose import TrackingState

# After a doubt has passed, the state waits this long to see whether it comes back.
HOLD_S = 2.0
# A deviation that was over its limit must fall to this share of it.
RECOVERY_SHARE = 0.85


class Cause(str, Enum):
    NO_MAP = "There is no map yet, or it has no placed AP."
    NO_RANGES = "No usable range comes."
    UNPLACED_APS = "Ranges come only from APs that the map has not placed."
    FEW_APS = "Fewer than three placed APs are in view."
    AMBIGUOUS_APS = "Too many of the APs in view are ambiguous in the map. Map this area further."
    TWO_PLACES = "The ranges fit another place too, such as a mirror image across a line of APs."
    WIDE = "The ranges here fix the position poorly: the APs are far, blocked or all to one side."
    NO_HEADING = "The heading is unknown. Drive a few metres, or give an initial pose."
    NO_ODOMETRY = "The scans carry no odometry."
    RESUMING = (
        "The heading is unknown until the ranges confirm the saved pose, or the robot drives."
    )
    UNCONFIRMED = "The given pose is being checked against the ranges."
    CONTRADICTED = "The ranges contradict the pose. It is being searched for."
    NO_FLOOR = "The floor is unsure: the device is between two, or the signal fits another as well."
    OTHER_FLOOR = "The device is on a floor that the map does not have."
    NO_SCANS = "No scans come."


class Status:
    def __init__(self) -> None:
        self.state, self.cause = TrackingState.INITIALIZING, Cause.NO_RANGES.value
        self._was_sure = False
        self._doubted_s = -math.inf

    def exceeds(self, variance: float, limit_sigma: float) -> bool:
        recovering = self._was_sure and self.state is not TrackingState.OK
        return variance > (limit_sigma * (RECOVERY_SHARE if recovering else 1.0)) ** 2

    def update(self, now_s: float, cause: Cause | None) -> None:
        """A doubt counts at once."""
        if cause is Cause.CONTRADICTED:
            self.state, self._was_sure = TrackingState.LOST, True
        elif cause:
            self.state = TrackingState.DEGRADED if self._was_sure else TrackingState.INITIALIZING
        elif not self._was_sure or now_s - self._doubted_s >= HOLD_S:
            self.state, self.cause, self._was_sure = TrackingState.OK, "", True
        if cause:
            self.cause, self._doubted_s = cause.value, now_s
