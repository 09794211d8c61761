"""APs that a device carries itself. They wreck a fit, so they are told from the ranges alone."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ftm_localization.learning.joint.problem import Ranges, take
from ftm_localization.learning.joint.series import least_of_each

# Of the ranges within this time, the least is the likeliest to be on the direct path.
PERIOD_S = 10.0
# The range to a companion stays within this, and it is hardly further than any AP ever gets.
STEADY_M = 3.0
# Meanwhile the device has been this close to some other APs, and also this much further away.
PASSED_M, LEFT_M, LEAST_PASSED = 6.0, 10.0, 2


def companions(ranges: Ranges) -> Iterator[int]:
    for device in np.unique(ranges.device):
        own = take(ranges, ranges.device == device)
        aps, ap = np.unique(own.ap, return_inverse=True)
        period = np.unique(own.stamp_s // PERIOD_S, return_inverse=True)[1]
        least = least_of_each(period * len(aps) + ap, own.raw_m)
        range_m = np.full((period.max() + 1, len(aps)), np.nan)
        range_m[period[least], ap[least]] = own.raw_m[least]
        nearest_m, furthest_m = np.fmin.reduce(range_m), np.fmax.reduce(range_m)
        steady = (furthest_m - nearest_m < STEADY_M) & (nearest_m < nearest_m.min() + STEADY_M)
        for each in np.flatnonzero(steady):
            meanwhile_m = range_m[np.isfinite(range_m[:, each])]
            passed_m = np.fmin.reduce(meanwhile_m)
            passed = passed_m < nearest_m[each] + PASSED_M
            if (passed & (np.fmax.reduce(meanwhile_m) > passed_m + LEFT_M)).sum() >= LEAST_PASSED:
                yield int(aps[each])
