"""A simulated day on a site where nothing moves: no alarm, and memory and update time stay flat.

python -m benchmarks.soak_upkeep_day [--hours 24]

A robot drives throughout, and the racks are refilled every few hours.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from support.site_faults import alarms, maps_online, mean_error_m

from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.simulation.agent import robot
from ftm_localization.simulation.events import RefillRacks
from ftm_localization.simulation.run import CHUNK_S, simulate_chunks
from ftm_localization.simulation.site import make_site

CHUNKS_AN_HOUR = round(3600 / CHUNK_S)
PERIODS_BETWEEN_REFILLS = 2.5
# Against the second period. Times also vary with the load of the machine.
MOST_MEMORY_GROWTH, MOST_TIME_GROWTH = 1.1, 1.5


@dataclass(frozen=True)
class Period:
    alarms: set[str]
    error_m: float
    state_bytes: int
    peak_mb: float  # of the whole process so far
    update_ms: float  # of CPU for each solve, with the scans that led up to it


def periods(
    count: int, chunks: int = CHUNKS_AN_HOUR, settings: LearnerSettings = LearnerSettings()
) -> Iterator[Period]:
    site, period_s = make_site(), chunks * CHUNK_S
    refills = [RefillRacks(n * PERIODS_BETWEEN_REFILLS * period_s) for n in range(1, count)]
    runs = simulate_chunks(site, [robot()], count * period_s, events=refills)
    learner = Learner(settings, site.anchors)
    for _ in range(count):
        raised, solves, spent_s = set(), 0, 0.0
        for _, run in zip(range(chunks), runs):
            begun_s = time.process_time()
            for ap_map in maps_online(learner, run.scans):
                raised |= alarms(ap_map)
                solves += 1
            spent_s += time.process_time() - begun_s
        yield Period(
            raised,
            mean_error_m(learner.map, site.unknown),
            sum(array.nbytes for array in learner.state().values()),
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            1000 * spent_s / solves,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24)
    hours = []
    for hour in periods(max(2, parser.parse_args().hours)):
        hours.append(hour)
        print(
            f"Hour {len(hours)}: {len(hour.alarms)} alarms, APs {hour.error_m:.2f} m off,"
            f" state {hour.state_bytes / 1e3:.0f} kB, peak memory {hour.peak_mb:.0f} MB,"
            f" {hour.update_ms:.0f} ms an update",
            flush=True,
        )
    second, late = hours[1], hours[len(hours) // 2 :]
    late_ms = sum(hour.update_ms for hour in late) / len(late)
    sys.exit(
        any(hour.alarms for hour in hours)
        or hours[-1].peak_mb > MOST_MEMORY_GROWTH * second.peak_mb
        or hours[-1].state_bytes > MOST_MEMORY_GROWTH * second.state_bytes
        or late_ms > MOST_TIME_GROWTH * second.update_ms
    )


if __name__ == "__main__":
    main()
