"""Whether a device is on its way up or down, by its air pressure."""

from __future__ import annotations

import math

from ftm_localization.model.floors import STOREY_M, altitude_m

# The altitude is smoothed over a short time and a long one. On a steady climb the two lie apart
# by the rate times the difference of these.
SHORT_S, LONG_S = 1.0, 3.0
# Slow stairs rise faster than this, and noise and weather slower.
CLIMB_M_S = 0.17


class Barometer:
    def __init__(self) -> None:
        self._short_m = self._long_m = math.nan
        self._silent_s = math.inf

    @property
    def climb(self) -> float:
        """In storeys a second, and 0 unless it is plain."""
        rate_m_s = (self._short_m - self._long_m) / (LONG_S - SHORT_S)
        return rate_m_s / STOREY_M if abs(rate_m_s) > CLIMB_M_S and self._is_live else 0.0

    @property
    def is_steady(self) -> bool:
        return self._is_live and not self.climb

    @property
    def _is_live(self) -> bool:
        return self._silent_s < LONG_S

    def update(self, pressure_hpa: float, elapsed_s: float) -> None:
        self._silent_s += elapsed_s
        now_m = altitude_m(pressure_hpa)
        if math.isnan(now_m):
            return
        if math.isnan(self._short_m):
            self._short_m = self._long_m = now_m
        # A long silence counts as one step, so that a ride without scans still shows as a climb.
        step_s = min(self._silent_s, SHORT_S)
        self._short_m -= math.expm1(-step_s / SHORT_S) * (now_m - self._short_m)
        self._long_m -= math.expm1(-step_s / LONG_S) * (now_m - self._long_m)
        self._silent_s = 0.0
