"""Moving scans from their devices' clocks to the outlet's."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Sequence

from ftm_localization.formats.limits import MAX_DEVICES
from ftm_localization.model.scan import Scan
from ftm_localization.sources.clock import DeviceClock


def host_time_s() -> float:
    """A clock that nothing sets, so that a step of the outlet's time upsets no device's offset."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Stamper:
    """Keeps a clock for each of the devices heard most recently."""

    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s = now_s
        self._clock = functools.lru_cache(MAX_DEVICES)(lambda device: DeviceClock())

    def observe(self, device: str, arrived_s: float, sent_s: float) -> None:
        """Note the time that a device gives as it connects."""
        self._clock(device).observe(sent_s, arrived_s, reconnected=True)

    def stamped(
        self,
        scans: Sequence[Scan],
        arrived_s: float,
        sent_s: float | None = None,
        reconnected: bool = False,
    ) -> list[Scan]:
        """Restamp scans that arrived together. Without `sent_s`, each was sent as it ended."""
        offsets_s = []
        for scan in scans:
            clock = self._clock(scan.device)
            clock.observe(scan.stamp_s if sent_s is None else sent_s, arrived_s, reconnected)
            offsets_s.append(clock.offset_s)
        # The last scan of a backlog shows how long ago the earlier ones were taken.
        least_s: dict[str, float] = {}
        to_outlet_s = self._now_s() - host_time_s()
        moved = []
        for scan, offset_s in zip(reversed(scans), reversed(offsets_s)):
            least_s[scan.device] = min(offset_s, least_s.get(scan.device, math.inf))
            moved.append(_shifted(scan, least_s[scan.device] + to_outlet_s))
        return moved[::-1]


def _shifted(scan: Scan, shift_s: float) -> Scan:
    ranges = scan.ranges.copy()
    ranges["stamp_s"] += shift_s
    return dataclasses.replace(scan, stamp_s=scan.stamp_s + shift_s, ranges=ranges)
