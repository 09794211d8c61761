"""A source in its thread, with what it hands over."""

import contextlib
import json
import threading
import time

PATIENCE_S = 30.0


class Collector:
    """An outlet that keeps everything."""

    def __init__(self):
        self.scans, self.warnings = [], []
        self.now_s, self.send, self.warn = time.time, self.scans.append, self.warnings.append

    def wait_for_backlog(self, at_most, stopping):
        pass

    def warned(self, text):
        return any(text in warning for warning in self.warnings)


@contextlib.contextmanager
def running(source):
    thread = threading.Thread(target=source.run, daemon=True)
    thread.start()
    try:
        yield source
    finally:
        source.stop()
        thread.join(PATIENCE_S)
    assert not thread.is_alive()


def until(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.005)
    return result


def line(device="pixel", sent_ms=5000, distance_mm=4200, **fields):
    """A phone line with one range, taken 100 ms before it was sent."""
    result = {"bssid": "02:00:00:00:00:01", "status": 0}
    result |= {"timestamp_ms": sent_ms - 100, "distance_mm": distance_mm}
    record = {"v": 1, "device": device, "sent_ms": sent_ms, "results": [result]} | fields
    return json.dumps(record).encode() + b"\n"
