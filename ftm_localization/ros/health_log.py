"""Copies lasting faults from diagnostics to the log, for whoever watches only the terminal."""

from __future__ import annotations

from collections import Counter

from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode

# Most warnings pass within seconds, as the other nodes come up.
LASTING_REPORTS = 8


class HealthLog:
    """Logs each error at once and each warning that lasts, and neither again until it has ended."""

    def __init__(self, node: FtmNode) -> None:
        self._logger = node.get_logger()
        self._reports: Counter[tuple[str, Level]] = Counter()

    def logged(self, report: list[Health]) -> list[Health]:
        keys = [(health.name, health.level) for health in report]
        self._reports = Counter({key: self._reports[key] + 1 for key in keys})
        for health, key in zip(report, keys):
            if health.level is Level.ERROR and self._reports[key] == 1:
                self._logger.error(health.message)
            elif health.level is Level.WARN and self._reports[key] == LASTING_REPORTS:
                self._logger.warning(health.message)
        return report
