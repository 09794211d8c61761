"""The present time in the scans' own terms."""

from __future__ import annotations

from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode

# A scan that is further than this from the clock is not late, but on another clock.
MAX_SKEW_S = 5.0
STRAYS_TO_BELIEVE = 3


class DataClock:
    """ROS time, shifted to the scans' where they disagree, as for a bag played without /clock.

    One stray stamp does not move it: a transform from the far future would blind every listener.
    """

    def __init__(self, node: FtmNode) -> None:
        self._node = node
        self._shift_s = self._latest_s = 0.0
        self._strays = STRAYS_TO_BELIEVE  # the first scan has nothing to stray from

    def now_s(self) -> float:
        return max(self._node.now_s() + self._shift_s, self._latest_s)

    def observe(self, stamp_s: float) -> bool:
        """Take note of a scan's stamp, and say whether it is believable."""
        skew_s = stamp_s - self._node.now_s()
        if abs(skew_s) <= MAX_SKEW_S:
            skew_s = 0.0
        elif abs(skew_s - self._shift_s) > MAX_SKEW_S:
            self._strays += 1
            if self._strays < STRAYS_TO_BELIEVE:
                return False
        self._shift_s, self._latest_s, self._strays = skew_s, stamp_s, 0
        return True

    def health(self) -> Health:
        values = {"scans ahead of the clock (s)": f"{self._shift_s:.1f}"}
        if not self._node.now_s():
            return Health("clock", Level.WARN, "use_sim_time is on, and no /clock comes.", values)
        if self._shift_s and not self._node.get_parameter("use_sim_time").value:
            message = (
                "The scans' stamps are far from this machine's time, and tf follows the scans. "
                "For a recording set use_sim_time. Otherwise synchronize the machines' clocks."
            )
            return Health("clock", Level.WARN, message, values)
        return Health("clock", Level.OK, "The scans agree with the clock.", values)
