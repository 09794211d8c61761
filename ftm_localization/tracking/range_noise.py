"""How precise one radio is on one site, learned as its ranges arrive."""

from __future__ import annotations

import math

from ftm_localization.model.scatter import SMOOTH_SHARE

# Two APs' residuals differ by less than this, in the error model's deviations, as often as both
# ranges are smooth. That is so for ordinary Wi-Fi, whose scale is 1.
USUAL_DIFFERENCE = 0.65
# From the best of UWB to the worst of Wi-Fi.
MIN_SCALE, MAX_SCALE = 0.05, 4.0
# A residual teaches nothing within the first distance of the AP's last, and fully from the second.
SAME_PLACE_M, NEW_PLACE_M = 1.0, 3.0
# The running quantile's step starts at FIRST_STEP and halves within HALVING_LOOKS fresh ranges.
FIRST_STEP, HALVING_LOOKS, MIN_STEP = 0.6, 10.0, 0.03
# The white noise is this share of the smooth ranges' scatter. A device that stands still scatters
# little, so it is no less than the second share of the residuals' deviation.
WHITE_PER_SCATTER, MIN_WHITE_SHARE = 0.65, 0.3


class RangeNoise:
    """Scales the error model by how well the APs agree with each other on the device's position.

    Comparing two APs leaves out what they share, such as an offset that is not yet learned. Only
    travel teaches anything: at a standstill the residuals repeat themselves.
    """

    def __init__(self) -> None:
        self.scale, self._looks = 1.0, 0.0
        self._last = (0, 0.0)  # a view and its residual
        self._taught_at: dict[int, complex] = {}  # by view

    @property
    def slow_scale(self) -> float:
        """Of the errors that belong to places. Beyond 1, the error model's delays explain them."""
        return min(self.scale, 1.0)

    def white_m(self, scatter_m: float, sigma_m: float) -> float:
        """The white noise, given the device's smooth scatter and the error model's deviation."""
        return max(WHITE_PER_SCATTER * scatter_m, MIN_WHITE_SHARE * self.scale * sigma_m)

    def add(self, view: int, residual: float, position: complex) -> None:
        """Take in a range's residual, in deviations, with where the device was."""
        (last_view, last), self._last = self._last, (view, residual)
        moved_m = abs(position - self._taught_at.setdefault(view, position))
        if view != last_view and moved_m > SAME_PLACE_M:
            self._taught_at[view], novelty = position, min(moved_m / NEW_PLACE_M, 1.0)
            self._looks += novelty
            step = novelty * max(FIRST_STEP / (1 + self._looks / HALVING_LOOKS), MIN_STEP)
            close = abs(residual - last) < USUAL_DIFFERENCE * self.scale
            scale = self.scale * math.exp(step * (SMOOTH_SHARE - close))
            self.scale = min(max(scale, MIN_SCALE), MAX_SCALE)
