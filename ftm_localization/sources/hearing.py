"""Which devices send scans, and which of those hear any AP."""

from __future__ import annotations

from ftm_localization.formats.limits import MAX_DEVICES
from ftm_localization.model.scan import RangeStatus, Scan
from ftm_localization.sources.source import Source

# Several sessions of an ESP32, the slowest source.
RECENT_S = 5.0
NAMES_SHOWN = 10


class Hearing:
    def __init__(self) -> None:
        self.scans = self.ranges = self.failed = 0
        self._last: dict[str, tuple[float, float]] = {}  # its last scan, and its last good range

    def note(self, scan: Scan, now_s: float) -> None:
        heard = scan.ranges["status"].tolist().count(RangeStatus.SUCCESS)
        self.scans += 1
        self.ranges += heard
        self.failed += len(scan.ranges) - heard
        _, heard_s = self._last.pop(scan.device, (now_s, -float("inf")))
        self._last[scan.device] = (now_s, now_s if heard else heard_s)
        if len(self._last) > MAX_DEVICES:
            del self._last[next(iter(self._last))]

    def devices(self, now_s: float) -> dict[str, bool]:
        """The devices that have sent a scan recently, and whether each hears an AP."""
        return {
            device: now_s - heard_s < RECENT_S
            for device, (sent_s, heard_s) in self._last.items()
            if now_s - sent_s < RECENT_S
        }


def why_no_ranges(source: Source, devices: dict[str, bool]) -> str:
    """What to check, given `Hearing.devices`. Nothing if every device hears an AP."""
    if not devices:
        return source.why_silent()
    if deaf := [device for device, hears in devices.items() if not hears]:
        remedy = "check that APs in reach have FTM on, and what a phone's app says"
        return f"{listed(deaf)}: connected, but no AP answers: {remedy}"
    return ""


def listed(devices: list[str]) -> str:
    more = f" and {len(devices) - NAMES_SHOWN} more" if len(devices) > NAMES_SHOWN else ""
    return ", ".join(sorted(devices)[:NAMES_SHOWN]) + more
