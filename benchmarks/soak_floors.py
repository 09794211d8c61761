"""Whether a floor can be trusted, over simulated buildings of 2 to 6 floors.

python -m benchmarks.soak_floors [--buildings 30] [--first 0] [--surveyed all|ground]
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter

import numpy as np

from ftm_localization.model.ap_map import ApStatus
from ftm_localization.model.pose import TrackingState
from ftm_localization.pipeline import learn, locate
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_building

SHAPES = ("hall", "L", "campus", "corridor", "hall")
TOUR_M_PER_AP, VISIT_S = 20.0, 60.0
FAR_OFF_M, WRONG_SHARE = 3.5, 0.01


def outcome(seed: int, surveyed: str = "all", most_aps: int = 11) -> Counter[str]:
    """One device maps every floor. Then one that the map does not know visits them in any order."""
    rng = np.random.default_rng([seed, 1])
    floors, aps = 2 + seed % 5, int(rng.integers(6, most_aps + 1))
    anchors = [4] + [4 if surveyed == "all" else 0] * (floors - 1)
    site = make_building(rng.choice(SHAPES), floors, aps, anchors, seed, atrium=seed % 3 > 0)
    kinds = [robot if is_robot else Agent for is_robot in rng.random(2) < 0.4]
    mapper = kinds[0]("mapper", barometer=seed % 2 == 0)
    tour_s = floors * aps * TOUR_M_PER_AP / mapper.speed_m_s
    ap_map = learn(simulate(site, [mapper], tour_s, seed).scans, site.anchors)

    counts: Counter[str] = Counter(aps=len(site.unknown))
    for true in site.unknown:
        if (ap := ap_map.by_bssid.get(true.bssid)) and ap.status is ApStatus.LOCATED:
            error_m = float(np.hypot(*np.subtract(ap.position, true.position)))
            counts.update(located=1, wrong_aps=int(ap.floor != true.floor))
            counts.update(ap_m=error_m, far_aps=int(error_m > FAR_OFF_M))

    order = rng.permutation(floors).tolist()
    visitor = kinds[1]("visitor", barometer=seed % 4 < 2, floors=order)
    run = simulate(site, [visitor], floors * VISIT_S / visitor.speed_m_s, seed + 1)
    track, floor = run.tracks["visitor"], run.floors["visitor"]
    counts["scans"] = int(np.sum(floor % 1 == 0))
    for pose in locate(run.scans, ap_map):
        at = np.searchsorted(track.stamp_s, pose.stamp_s)
        counts["lost"] += pose.state is TrackingState.LOST
        if pose.state is TrackingState.OK:
            # Between two floors, either is right.
            counts.update(ok=1, wrong_poses=int(abs(pose.floor - floor[at]) >= 1))
            counts["ok_on_floor"] += floor[at] % 1 == 0
            counts["pose_m"] += float(np.hypot(*(track.pose[at, :2] - (pose.x, pose.y))))
    return counts


def summary(counts: Counter[str]) -> str:
    located, ok = max(counts["located"], 1), max(counts["ok"], 1)
    return (
        f"{counts['located'] / counts['aps']:.0%} of {counts['aps']} APs located: "
        f"{counts['wrong_aps'] / located:.2%} on the wrong floor, mean error "
        f"{counts['ap_m'] / located:.2f} m, {counts['far_aps'] / located:.1%} over {FAR_OFF_M:g} m."
        f" {counts['ok_on_floor'] / counts['scans']:.0%} of {counts['scans']} poses ok: "
        f"{counts['wrong_poses'] / ok:.2%} on the wrong floor, mean error "
        f"{counts['pose_m'] / ok:.2f} m. {counts['lost'] / counts['scans']:.1%} lost."
    )


def holds(counts: Counter[str]) -> bool:
    return (
        counts["wrong_aps"] < WRONG_SHARE * counts["located"]
        and counts["wrong_poses"] < WRONG_SHARE * counts["ok"]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buildings", type=int, default=30)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--surveyed", choices=("all", "ground"), default="all", help="which floors")
    args = parser.parse_args()
    total: Counter[str] = Counter()
    for seed in range(args.first, args.first + args.buildings):
        total.update(counts := outcome(seed, args.surveyed))
        print(f"Building {seed}: {summary(counts)}", flush=True)
    print(f"All: {summary(total)}")
    return not holds(total)


if __name__ == "__main__":
    sys.exit(main())
