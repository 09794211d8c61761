import time

import numpy as np
from support.outlet import Collector, running, until

from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.sources import pacing
from ftm_localization.sources.player import Player
from ftm_localization.sources.window import Window


def play(times_s, rate, loop=False):
    outlet, ticks = Collector(), []
    scans = [Scan("phone", stamp_s, blank_ranges(0)) for stamp_s in times_s]

    def tick(time_s, share):
        ticks.append((time.monotonic(), time_s, share))

    with running(Player(outlet, scans, rate, loop, tick)) as player:
        until(lambda: len(outlet.scans) > 2 * len(scans) if loop else player.finished)
    return [scan.stamp_s for scan in outlet.scans], np.array(ticks).T


def test_the_clock_runs_between_scans_at_under_100_hz_and_never_early():
    played, (wall_s, time_s, share) = play([100.0, 104.0, 104.001, 110.0], rate=20)
    assert played == [100.0, 104.0, 104.001, 110.0]
    assert np.diff(wall_s).min() >= 0.01 and wall_s[-1] - wall_s[0] >= 0.49
    assert (np.diff(time_s) >= 0).all() and set(time_s) - set(played)
    assert (time_s[-1], share[-1]) == (110.0, 1.0) and share[0] < 1


def test_a_night_between_two_logs_is_skipped(monkeypatch):
    monkeypatch.setattr(pacing, "MAX_GAP_S", 0.05)
    assert play([0.0, 50_000.0], rate=1)[0] == [0.0, 50_000.0]


def test_a_loop_starts_again_and_is_never_done():
    played, (_, _, share) = play([1.0, 2.0], rate=0, loop=True)
    assert played[:5] == [1.0, 2.0, 1.0, 2.0, 1.0] and share.max() < 1


def test_the_backlog_is_that_of_the_slowest_reader_since_it_joined():
    window = Window()
    window.join("learner")
    for scan in range(10):
        window.record(scan)
    window.join("localizer")
    window.acknowledge("learner", 6)
    assert window.backlog == 3
    window.acknowledge("learner", "a scan of another driver")
    assert window.backlog == 3
    window.acknowledge("learner", 9)
    assert window.backlog == 0
