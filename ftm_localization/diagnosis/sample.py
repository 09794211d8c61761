"""A bounded sample of a recording, as each run's usable ranges to each AP."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Points
from ftm_localization.model.motion import antenna_position
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen

RANGES_IN_ALL, RANGES_OF_A_RUN = 15_000, 5_000
MIN_RANGES = 20  # fewer of anything tell nothing


@dataclass(frozen=True, eq=False)
class Walk:
    """One run of one device, in order of time. Its odometry is of one segment, and may be empty."""

    device: str
    stamp_s: Floats
    bssid: Ints
    range_m: Floats
    odometry_s: Floats
    odometry: Points

    def series(self) -> dict[int, tuple[Floats, Floats]]:
        """The times and ranges of each AP that is heard enough, the most heard first."""
        numbers, counts = np.unique(self.bssid, return_counts=True)
        heard = (numbers[i] for i in np.argsort(-counts, kind="stable") if counts[i] >= MIN_RANGES)
        return {
            int(n): (self.stamp_s[self.bssid == n], self.range_m[self.bssid == n]) for n in heard
        }

    def odometry_at(self, stamp_s: Floats) -> Points:
        return np.asarray(np.interp(stamp_s, self.odometry_s, self.odometry), complex)


def walks_of(scans: Sequence[Scan]) -> list[Walk]:
    """The beginnings of the longest runs."""
    runs: defaultdict[tuple[str, str, int], list[Scan]] = defaultdict(list)
    for scan in scans:
        runs[scan.device, scan.run_id, scan.odometry_segment].append(scan)
    walks, room = [], RANGES_IN_ALL
    for run in sorted(runs.values(), key=len, reverse=True):
        if room > 0 and (walk := _walk(run)):
            walks.append(walk)
            room -= len(walk.range_m)
    return walks


def _walk(scans: Sequence[Scan]) -> Walk | None:
    screen, rows, places = RangeScreen(), [], {}
    for scan in scans:
        rows += [(r.stamp_s, r.bssid, r.range_m) for r in screen.readings(scan)]
        if scan.odometry:
            places[scan.stamp_s] = antenna_position(scan.odometry, scan.antenna_offset_m)
        if len(rows) >= RANGES_OF_A_RUN:
            break
    if len(rows) < MIN_RANGES:
        return None
    stamp_s, bssid, range_m = np.array(sorted(rows, key=lambda row: row[0])).T
    odometry_s = sorted(places)
    odometry = np.array([places[stamp_s] for stamp_s in odometry_s], complex)
    return Walk(
        scans[0].device, stamp_s, bssid.astype(np.int64), range_m, np.array(odometry_s), odometry
    )
