"""Which BSSIDs the learner takes, so that the neighbours' APs stay out of the map."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ftm_localization.learning.memory import Memory
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import MAX_APS

_START_OF_ADDRESS = re.compile(r"[0-9a-f]{2}(?:[:\-][0-9a-f]{2}){1,4}[:\-]?", re.IGNORECASE)


class BssidFilter:
    """`listed` are the APs of the anchors file, which need not be included by name."""

    def __init__(self, settings: LearnerSettings, listed: Collection[str]) -> None:
        self._included = _pattern(settings.include_bssids)
        self._excluded = _pattern(settings.exclude_bssids)
        self._listed, self._takes_all = listed, not (self._included or self._excluded)
        self._takes_number = lru_cache(2 * MAX_APS)(lambda number: self.takes(bssid_text(number)))

    def takes(self, bssid: str) -> bool:
        included = not self._included or bssid in self._listed or self._included.fullmatch(bssid)
        return bool(included) and not (self._excluded and self._excluded.fullmatch(bssid))

    def of_scan(self, scan: Scan) -> Scan:
        if self._takes_all:
            return scan
        taken = np.array([*map(self._takes_number, scan.ranges["bssid"].tolist())], bool)
        return replace(scan, ranges=scan.ranges[taken])

    def of_stored(self, ap_map: ApMap, memory: Memory) -> tuple[ApMap, Memory]:
        """Without what was learned before of APs that are now left out."""
        if self._takes_all:
            return ap_map, memory
        evidence = memory.evidence
        taken = np.array([*map(self.takes, evidence.bssids)], bool)
        aps = tuple(ap for ap in ap_map.access_points if self.takes(ap.bssid))
        return replace(ap_map, access_points=aps), replace(
            memory,
            evidence=evidence.select(ranges=taken[evidence.ranges["ap"]]),
            known={bssid: ap for bssid, ap in memory.known.items() if self.takes(bssid)},
        )


def _pattern(entries: Iterable[str]) -> re.Pattern[str] | None:
    """Each entry is a BSSID, the first groups of an address, or a start that ends in a star."""
    choices = []
    for entry in filter(None, (part.strip() for each in entries for part in str(each).split(","))):
        start = entry.removesuffix("*")
        if _START_OF_ADDRESS.fullmatch(start):
            choices.append(start.replace("-", ":") + ".*")
        elif start != entry:
            choices.append(re.escape(start) + ".*")
        else:
            choices.append(re.escape(bssid_text(bssid_number(entry))))
    return re.compile("|".join(choices), re.IGNORECASE) if choices else None
