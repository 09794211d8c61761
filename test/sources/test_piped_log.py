import os
import time

import numpy as np
import pytest
from support.outlet import Collector, line, running, until

from ftm_localization.sources.pipe import PipeSource

HEADER = b"time_s,bssid,range_m\n"


def rounds(times_s):
    rows = (f"{t},02:00:00:00:00:0{ap},{ap}.5\n" for t in times_s for ap in (1, 2))
    return "".join(rows).encode()


@pytest.fixture
def pipe():
    read_end, write_end = os.pipe()
    outlet = Collector()
    source = PipeSource(outlet, read_end, None)
    with os.fdopen(write_end, "wb", 0) as log, running(source):
        yield log, outlet, source
    os.close(read_end)


def test_a_growing_log_gives_each_round_without_waiting_for_the_next(pipe):
    log, outlet, _ = pipe
    before_s = time.time()
    log.write(HEADER + rounds([700.0]))
    until(lambda: outlet.scans)
    assert outlet.scans[0].ranges["range_m"].tolist() == [1.5, 2.5]
    assert before_s - 0.01 < outlet.scans[0].stamp_s < time.time()


def test_what_the_log_held_already_keeps_its_spacing_and_ends_now(pipe):
    log, outlet, source = pipe
    before_s = time.time()
    log.write(HEADER + rounds(range(400)))
    log.close()
    until(lambda: len(outlet.scans) == 400)
    assert np.diff([scan.stamp_s for scan in outlet.scans]) == pytest.approx(1, abs=1e-3)
    assert before_s - 0.01 < outlet.scans[-1].stamp_s < time.time()
    assert "has ended" in source.why_silent()


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_short_backlog_keeps_its_spacing_too(pipe, end):
    log, outlet, _ = pipe
    log.write((HEADER + rounds([0, 5, 10]) + b"\n").replace(b"\n", end))
    until(lambda: len(outlet.scans) == 3)
    assert np.diff([scan.stamp_s for scan in outlet.scans]) == pytest.approx(5, abs=1e-3)


def test_ranges_taken_one_at_a_time_keep_their_own_times(pipe):
    log, outlet, _ = pipe
    session = "Starting FTM with 02:00:00:00:00:0{}\nI ({}) Estimated Distance - 4.00 meters\n"
    log.write("".join(session.format(ap, 1700 * ap) for ap in (1, 2, 3)).encode())
    until(lambda: len(outlet.scans) == 3)
    stamps_s = [scan.ranges["stamp_s"].item() for scan in outlet.scans]
    assert np.diff(stamps_s) == pytest.approx(1.7, abs=1e-3)


def test_bad_and_endless_lines_are_named_and_passed_over(pipe):
    log, outlet, _ = pipe
    log.write(line(sent_ms=1000) + b"{oops\n" + b"x" * 2_000_000 + b"\n" + line(sent_ms=1500))
    until(lambda: len(outlet.scans) == 2)
    assert outlet.warned("standard input:2: not JSON")
    assert outlet.warned("standard input:3: the line is longer")
