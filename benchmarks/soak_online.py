"""Whether `located` can be trusted at every solve of a replay, with varied anchors.

FTM_CASES=FOLDER python -m benchmarks.soak_online [--choices 6]
"""

from __future__ import annotations

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy.spatial import ConvexHull
from support.site_faults import alarms, error_m, having, maps_online

from benchmarks import cases
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import ApMap, ApStatus

FAR_OFF_M, FAR_OFF_SHARE = 3.5, 0.02


def replayed(case: cases.Case, seed: int) -> tuple[int, int, bool]:
    """Over all solves: the APs called located, those of them far off, and whether any alarm came.

    The four anchors are the most spread of three random draws.
    """
    rng, truth = np.random.default_rng(seed), case.truth
    aps = truth.access_points
    draws = [[aps[index] for index in rng.choice(len(aps), 4, replace=False)] for _ in range(3)]
    hulls = [ConvexHull([ap.position for ap in draw], qhull_options="QJ") for draw in draws]
    anchors = draws[int(np.argmax([hull.volume for hull in hulls]))]
    errors_m, alarmed = [], False
    for found in maps_online(Learner(LearnerSettings(), ApMap(tuple(anchors))), case.scans()):
        located = having(found, ApStatus.LOCATED)
        errors_m += [error_m(found, bssid, truth.by_bssid[bssid].position) for bssid in located]
        alarmed |= bool(alarms(found))
    return len(errors_m), sum(each > FAR_OFF_M for each in errors_m), alarmed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--choices", type=int, default=6, help="of anchors, for each real case")
    args = parser.parse_args()
    recorded = [case for case in cases.available() if case.is_real and case.anchors.access_points]
    runs = [(case, seed) for seed in range(args.choices) for case in recorded]
    if not runs:
        return 0
    with ProcessPoolExecutor() as pool:
        located, far_off, alarmed = np.sum(list(pool.map(replayed, *zip(*runs))), axis=0)
    print(
        f"{len(runs)} replays: of {located} located APs over all solves, {far_off / located:.1%} "
        f"are over {FAR_OFF_M:g} m off. {alarmed} replays raised an alarm at some solve."
    )
    return int(far_off / located >= FAR_OFF_SHARE)


if __name__ == "__main__":
    sys.exit(main())
