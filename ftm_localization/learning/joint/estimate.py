"""The unknowns of the joint problem.

Each knot of a track has a place p and a pace u, both complex. A step s away from the knot leads to
p + u s. Without odometry s is a time and u the velocity. With odometry s is a displacement in the
odometry's frame, and u the rotation and scale from that frame to the map. So one linear motion
model serves phones and robots, and no angle is ever wrapped.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Points

# The columns of an AP, and of a device: four terms of its curve, then its odometry's scale error.
X, Y, OFFSET, Z = range(4)
AP_SIZE = 4
CURVE_SIZE = 4
ODOMETRY_SCALE = 4
DEVICE_SIZE = 5
KNOT_SIZE = 4


@dataclass(frozen=True, eq=False)
class Estimate:
    track: Points  # (K, 2) place and pace
    aps: Floats  # (A, AP_SIZE)
    devices: Floats  # (D, DEVICE_SIZE)

    @property
    def ap_places(self) -> Points:
        return np.asarray(self.aps[:, X] + 1j * self.aps[:, Y])

    @property
    def shared(self) -> Floats:
        """All that is not track, as one vector."""
        return np.concatenate([self.aps.ravel(), self.devices.ravel()])

    def with_ap_places(self, places: Points) -> Estimate:
        aps = self.aps.copy()
        aps[:, X], aps[:, Y] = places.real, places.imag
        return Estimate(self.track, aps, self.devices)

    def with_track(self, track: Points) -> Estimate:
        return Estimate(track, self.aps, self.devices)

    def stepped(self, track_step: Floats, shared_step: Floats) -> Estimate:
        ap_step, device_step = shared_step[: self.aps.size], shared_step[self.aps.size :]
        return Estimate(
            self.track + track_step.view(complex).reshape(-1, 2),
            self.aps + ap_step.reshape(self.aps.shape),
            self.devices + device_step.reshape(self.devices.shape),
        )
