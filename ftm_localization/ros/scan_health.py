"""What is wrong with the scans that a node receives, and with their ranges."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ftm_localization.formats.limits import MAX_DEVICES
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import MAX_APS, RangeScreen, Rejection
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FAULT_SHOWN_S

SILENCE_S = 10.0  # the slowest radios need 2 s for a range
MAX_NAMED = 5
# Fewer rejected ranges than this are chance, even from an AP that has given no good one.
HABIT = 10
_REMEDIES = {
    Rejection.ONE_SIDED: "Only one-sided ranges, which are not used, come from {}: "
    "turn on the FTM responder (802.11mc) there.",
    Rejection.FAILED: "Every range to {} fails: check that the FTM responder is on.",
    Rejection.WILD: "Every range to {} is impossibly long or short: check the source's units.",
    Rejection.FILLER: "Only a value that stands for no answer comes from {}: "
    "check that the FTM responder is on.",
    Rejection.IDENTICAL: "The ranges to {} only repeat one filler value: check the radio's driver.",
}


def findings_health(
    name: str, findings: Sequence[str], all_well: str, values: dict[str, object]
) -> Health:
    """A warning that gives the first few findings, or else `all_well`."""
    if not findings:
        return Health(name, Level.OK, all_well, values)
    rest = f" And {len(findings) - MAX_NAMED} more." if len(findings) > MAX_NAMED else ""
    return Health(name, Level.WARN, " ".join(findings[:MAX_NAMED]) + rest, values)


@dataclass
class _Stream:
    run_id: str
    sequence: int
    earlier_run_id: str | None = None
    gap_s: float = -math.inf  # when scans last went missing
    shared_s: float = -math.inf  # when two runs last took turns


class ScanLog:
    """Counts scans, and notices silence, gaps, and two devices under one name."""

    def __init__(self, topics: Sequence[str]) -> None:
        self.received = 0
        self._topics = ", ".join(topics)
        self._missed = 0
        self._heard_s = 0.0
        self._streams: dict[str, _Stream] = {}

    def add(self, scan: Scan) -> None:
        self.received += 1
        self._heard_s = time.monotonic()
        stream = self._streams.pop(scan.device, None) or _Stream(scan.run_id, scan.sequence)
        if scan.run_id != stream.run_id:
            if scan.run_id == stream.earlier_run_id:
                stream.shared_s = self._heard_s
            stream.run_id, stream.earlier_run_id = scan.run_id, stream.run_id
        elif scan.sequence > stream.sequence + 1:
            self._missed += scan.sequence - stream.sequence - 1
            stream.gap_s = self._heard_s
        stream.sequence = scan.sequence
        self._streams[scan.device] = stream
        if len(self._streams) > MAX_DEVICES:
            del self._streams[next(iter(self._streams))]

    def health(self) -> Health:
        now_s, findings = time.monotonic(), []
        if not self.received:
            findings.append(
                f"No scan has come on {self._topics}. Start ranging_driver, and check the "
                "namespace and that best_effort is set if the driver has it."
            )
        elif now_s - self._heard_s > SILENCE_S:
            findings.append(
                f"No scan for {now_s - self._heard_s:.0f} s. See ranging_driver's diagnostics."
            )
        for device, stream in self._streams.items():
            if now_s - stream.shared_s < FAULT_SHOWN_S:
                findings.append(f"Two sources are both named {device}. Give each its own name.")
            if now_s - stream.gap_s < FAULT_SHOWN_S:
                findings.append(
                    f"Scans of {device} went missing. Check the network, or play more slowly."
                )
        values: dict[str, object] = {"received": self.received, "missed": self._missed}
        return findings_health("scans", findings, "Scans are arriving.", values)


def ranges_health(screens: Iterable[RangeScreen], ap_map: ApMap) -> Health:
    """Count the rejected ranges, and name each AP that has given nothing else."""
    accepted: Counter[int] = Counter()
    rejected: Counter[tuple[int, Rejection]] = Counter()
    for screen in screens:
        accepted.update(screen.accepted)
        rejected.update(screen.rejected)
    totals = dict.fromkeys(Rejection, 0)
    findings = []
    for (number, reason), count in rejected.items():
        totals[reason] += count
        if reason in _REMEDIES and count >= HABIT and not accepted[number]:
            ap = ap_map.by_bssid.get(bssid_text(number))
            findings.append(_REMEDIES[reason].format(ap.label if ap else bssid_text(number)))
    if totals[Rejection.TOO_MANY_APS]:
        findings.insert(0, f"A device has heard over {MAX_APS} APs, and further ones are ignored.")
    values: dict[str, object] = {"used": accepted.total()}
    values.update((reason.value, count) for reason, count in totals.items())
    return findings_health("ranges", findings, "No AP fails throughout.", values)
