"""The driver's diagnostics and warnings."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable

from ftm_localization.ros.health import Health, Level
from ftm_localization.sources.hearing import RECENT_S, Hearing, listed, why_no_ranges
from ftm_localization.sources.player import Player
from ftm_localization.sources.source import Source

# Enough for several different faults to show, while a flood of them fills no disk.
WARNINGS_PER_MINUTE = 20
# Odometry further than this from the driver's time is on another clock, or stuck in a queue.
MAX_ODOMETRY_LAG_S = 1.0


class DriverHealth:
    def __init__(self, source: Source, log: Callable[[str], object]) -> None:
        self.hearing = Hearing()
        self.waiting_for = ""
        self._source, self._log = source, log
        self._logged: deque[tuple[float, str]] = deque(maxlen=WARNINGS_PER_MINUTE)
        self._warning, self._warning_s = "", -math.inf
        self._odometry_topic, self._odometry_s, self._odometry_lag_s = "", -math.inf, 0.0
        self._odometry_is_usable = True

    def warn(self, message: str) -> None:
        now_s = time.monotonic()
        self._warning, self._warning_s = message, now_s
        recent = [logged for logged_s, logged in self._logged if now_s - logged_s < 60.0]
        if len(recent) < WARNINGS_PER_MINUTE and message not in recent:
            self._logged.append((now_s, message))
            self._log(message)

    def expect_odometry(self, topic: str) -> None:
        self._odometry_topic = topic

    def note_odometry(self, lag_s: float, is_usable: bool) -> None:
        self._odometry_is_usable = is_usable
        self._odometry_s, self._odometry_lag_s = time.monotonic(), lag_s

    def report(self, robot: str) -> list[Health]:
        hearing, now_s = self.hearing, time.monotonic()
        devices = hearing.devices(now_s)
        values = {
            "devices": len(devices),
            "scans": hearing.scans,
            "ranges": hearing.ranges,
            "failed ranges": hearing.failed,
            **self._source.counts,
            "last warning": self._warning,
        }
        report = [Health("source", *self._source_state(devices, now_s), values)]
        if self._odometry_topic:
            report.append(Health("odometry", *self._odometry_state(robot, devices, now_s)))
        return report

    def _source_state(self, devices: dict[str, bool], now_s: float) -> tuple[Level, str]:
        if self._source.fault:
            return Level.ERROR, self._source.fault
        if self.waiting_for:
            return Level.WARN, f"waiting for {self.waiting_for}"
        if isinstance(self._source, Player) and self._source.finished:
            return Level.OK, "the recording has ended"
        if now_s - self._warning_s < RECENT_S:
            return Level.WARN, self._warning
        if cause := why_no_ranges(self._source, devices):
            return Level.WARN, cause
        return Level.OK, f"ranges from {listed(list(devices))}"

    def _odometry_state(
        self, robot: str, devices: dict[str, bool], now_s: float
    ) -> tuple[Level, str]:
        topic, lag_s = self._odometry_topic, self._odometry_lag_s
        if now_s - self._odometry_s > RECENT_S:
            return Level.WARN, f"no odometry on {topic}: check odom_topic"
        if not self._odometry_is_usable:
            cause = "a zero or infinite quaternion, or no number"
            return Level.WARN, f"the poses on {topic} are not usable: {cause}"
        if abs(lag_s) > MAX_ODOMETRY_LAG_S:
            remedy = "synchronize the clocks, and check use_sim_time"
            return Level.ERROR, f"{topic} is stamped {-lag_s:+.1f} s from now: {remedy}"
        if devices and robot not in devices:
            cause = f"{topic} belongs to {robot}, but the ranges come from {listed(list(devices))}"
            return Level.WARN, f"{cause}: check device"
        return Level.OK, f"{topic} is joined to {robot or 'the first device that connects'}"
