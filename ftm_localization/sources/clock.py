"""Mapping a device's clock to the host's, from when its lines were sent and when they arrived."""

from __future__ import annotations

import math

# Crystals are good to 50 ppm, so two of them part by no more than half of this.
MAX_DRIFT = 200e-6
# Lines are not overtaken by this much, and a fresh connection does not hold its first this long.
JUMP_S = 2.0
# When every line for this long is late by more than a jump, the clock was set back or paused.
PATIENCE_S = 30.0


class DeviceClock:
    """Follows `offset_s`, the host's time minus the device's.

    A delay only ever adds to the offset that a line shows, so the least one is the best. It may
    creep up as fast as a clock can drift.
    """

    def __init__(self) -> None:
        self.offset_s = math.inf
        self._sent_s = self._arrived_s = self._late_since_s = 0.0
        self._least_late_offset_s = math.inf

    def observe(self, sent_s: float, arrived_s: float, reconnected: bool = False) -> None:
        shown_s = arrived_s - sent_s
        self.offset_s += MAX_DRIFT * max(arrived_s - self._arrived_s, 0.0)
        late = shown_s > self.offset_s + JUMP_S
        # After a long time switched off, a rebooted clock may already be past its old reading.
        rebooted = sent_s < self._sent_s - JUMP_S or (late and reconnected)
        self._sent_s, self._arrived_s = sent_s, arrived_s
        if late and not rebooted:
            if math.isinf(self._least_late_offset_s):
                self._late_since_s = arrived_s
            self._least_late_offset_s = min(self._least_late_offset_s, shown_s)
            if arrived_s - self._late_since_s < PATIENCE_S:
                return
            self.offset_s = self._least_late_offset_s
        self.offset_s = shown_s if rebooted else min(self.offset_s, shown_s)
        self._least_late_offset_s = math.inf
