"""Whether `located` can be trusted, over many simulated sites and other anchors on real ones.

python -m benchmarks.soak_sites [--sites 100] [--choices 5]
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
from support.site_faults import alarms

from benchmarks import cases
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.pipeline import learn
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SHAPES = ("corridor", "L", "hall")
RADIOS = (Radio(), Radio(), Radio(clutter=0.4), Radio(roughness=0.1), Radio(clutter=0.0))
WALK_S_PER_AP = 25.0
FAR_OFF_M, FAR_OFF_SHARE = 3.5, 0.02
CHI2_99 = 9.21


@dataclass(frozen=True)
class Outcome:
    """One learned AP."""

    alarmed: bool  # whether its map raised any alarm
    located: bool
    error_m: float
    inside_ellipse: bool


def outcomes(ap_map: ApMap, unknown: list[AccessPoint]) -> Iterator[Outcome]:
    alarmed = bool(alarms(ap_map))
    for true in unknown:
        ap = ap_map.by_bssid.get(true.bssid, AccessPoint(true.bssid))
        if ap.status != ApStatus.LOCATED:
            yield Outcome(alarmed, False, np.nan, False)
            continue
        error_m, (xx, xy, yy) = np.subtract(ap.position, true.position), ap.covariance
        inside = error_m @ np.linalg.solve([[xx, xy], [xy, yy]], error_m) < CHI2_99
        yield Outcome(alarmed, True, float(np.hypot(*error_m)), bool(inside))


def simulated(seed: int, most_aps: int = 40) -> list[Outcome]:
    """One or two phones, with no odometry, walk a site of 6 APs or more with 3 to 6 anchors."""
    rng = np.random.default_rng(seed)
    aps = round(np.exp(rng.uniform(np.log(6), np.log(most_aps))))
    site = make_site(SHAPES[seed % len(SHAPES)], aps, min(int(rng.integers(3, 7)), aps - 1), seed)
    phones = [Agent(f"phone{number}") for number in range(1 + seed % 2)]
    duration_s = WALK_S_PER_AP * max(aps, 12) / len(phones)
    run = simulate(site, phones, duration_s, seed, radio=RADIOS[seed % len(RADIOS)])
    return list(outcomes(learn(run.scans, site.anchors), list(site.unknown)))


def real(case: cases.Case, seed: int) -> list[Outcome]:
    """Three to five anchors drawn at random, however badly they lie, and a tenth of scans lost."""
    rng, aps = np.random.default_rng(seed), case.truth.access_points
    anchors = [aps[index] for index in rng.choice(len(aps), 3 + seed % 3, replace=False)]
    scans = [scan for scan in case.scans() if rng.random() > 0.1]
    unknown = [ap for ap in aps if ap not in anchors]
    return list(outcomes(learn(scans, ApMap(tuple(anchors))), unknown))


def holds(name: str, runs: list[list[Outcome]]) -> bool:
    all_aps, alarmed = [ap for run in runs for ap in run], sum(run[0].alarmed for run in runs)
    located = [ap for ap in all_aps if ap.located]
    errors_m = np.array([ap.error_m for ap in located])
    far_off = np.mean(errors_m > FAR_OFF_M)
    print(
        f"{name}: {len(located) / len(all_aps):.0%} of {len(all_aps)} APs located. Of those, "
        f"{far_off:.1%} over {FAR_OFF_M:g} m off, mean error {errors_m.mean():.2f} m, "
        f"{np.mean([ap.inside_ellipse for ap in located]):.0%} inside their 99% ellipse. "
        f"{alarmed} of the maps raised a false alarm."
    )
    return bool(far_off < FAR_OFF_SHARE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=100)
    parser.add_argument("--choices", type=int, default=5, help="of anchors, for each real case")
    args = parser.parse_args()
    recorded = [case for case in cases.available() if case.is_real and case.anchors.access_points]
    with ProcessPoolExecutor() as pool:
        groups = {f"{args.sites} simulated sites": list(pool.map(simulated, range(args.sites)))}
        jobs = [pool.submit(real, case, seed) for case in recorded for seed in range(args.choices)]
        if jobs:
            groups[f"{len(jobs)} anchor choices on real recordings"] = [j.result() for j in jobs]
    verdicts = [holds(name, runs) for name, runs in groups.items()]
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
