"""Checks the scans that the learner has lately received for faults of units, frames and clocks."""

from __future__ import annotations

from collections import deque

from ftm_localization.diagnosis.findings import Finding, findings
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.scan import Scan
from ftm_localization.ros.background import Background
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode

RECENT_SCANS = 2000
# A check takes a tenth of a second or so. It comes again after so many scans, and at most so often.
SCANS_BETWEEN, PERIOD_S = 100, 5.0


class InputCheck:
    def __init__(self, node: FtmNode, anchors: ApMap) -> None:
        self._anchors = anchors
        self._scans: deque[Scan] = deque(maxlen=RECENT_SCANS)
        self._unchecked = 0
        self._found = findings([], anchors)
        self._background = Background(node)
        node.every(PERIOD_S, self._check_if_due)

    def add(self, scan: Scan) -> None:
        self._scans.append(scan)
        self._unchecked += 1

    def health(self) -> Health:
        if not self._found:
            return Health("input", Level.OK, "Ranges, odometry and anchors agree so far.")
        level = Level.ERROR if any(finding.fatal for finding in self._found) else Level.WARN
        return Health("input", level, " ".join(finding.message for finding in self._found))

    def close(self) -> None:
        self._background.close()

    def _check_if_due(self) -> None:
        if (
            self._unchecked >= max(SCANS_BETWEEN, len(self._scans) // 4)
            and not self._background.busy
        ):
            scans, self._unchecked = list(self._scans), 0
            self._background.submit(lambda: findings(scans, self._anchors), self._take)

    def _take(self, found: list[Finding]) -> None:
        self._found = found
