"""Stepping through a recording at a multiple of real time."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator, Sequence

from ftm_localization.model.scan import Scan

# Logs of different days make one recording, and nobody wants to sit out the night between them.
MAX_GAP_S = 60.0


def paced(
    scans: Sequence[Scan], rate: float, stopping: threading.Event, tick_s: float = math.inf
) -> Iterator[tuple[float, Scan | None]]:
    """Yield each scan with its stamp when it is due, and the time alone on each tick between."""
    started_s, first_s = time.monotonic(), scans[0].stamp_s
    previous_s = first_s
    for scan in scans:
        first_s += max(scan.stamp_s - previous_s - MAX_GAP_S, 0.0)
        due_s = started_s + (scan.stamp_s - first_s) / rate if rate else started_s
        while (wait_s := due_s - time.monotonic()) > 0 and not stopping.wait(min(wait_s, tick_s)):
            if wait_s > tick_s:
                yield min(first_s + rate * (time.monotonic() - started_s), scan.stamp_s), None
        if stopping.is_set():
            return
        yield scan.stamp_s, scan
        previous_s = scan.stamp_s
