"""The unknowns of the factor graph.

Each node of a track has a position p and a velocity u, both complex. A step s away from the node
leads to p + u s. Without odometry s is a time. With odometry s is a displacement in the odometry's
frame, so u is the rotation and scale from that frame to the map. One linear motion model thus
serves phones and robots, and no angle is ever wrapped.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftm_localization.model.arrays import Floats, Points
from ftm_localization.model.calibration import DISTORTION_TERMS
from ftm_localization.model.geometry import Similarity

# The columns of an AP, and of a device: four terms of its curve, then its odometry's scale error.
X, Y, OFFSET, Z = range(4)
AP_SIZE = 4
SLOPE = 1
CURVE_SIZE = ODOMETRY_SCALE = DISTORTION_TERMS
DEVICE_SIZE = CURVE_SIZE + 1
NODE_SIZE = 4


@dataclass(frozen=True, eq=False)
class State:
    track: Points  # (K, 2) position and velocity
    aps: Floats  # (A, AP_SIZE)
    devices: Floats  # (D, DEVICE_SIZE)

    @property
    def ap_positions(self) -> Points:
        return np.asarray(self.aps[:, X] + 1j * self.aps[:, Y])

    @property
    def shared(self) -> Floats:
        """All that is not track, as one vector."""
        return np.concatenate([self.aps.ravel(), self.devices.ravel()])

    def with_ap_positions(self, positions: Points) -> State:
        aps = self.aps.copy()
        aps[:, X], aps[:, Y] = positions.real, positions.imag
        return State(self.track, aps, self.devices)

    def with_ap(self, ap: int, position: complex, offset_m: float = 0.0) -> State:
        aps = self.aps.copy()
        aps[ap, : OFFSET + 1] = position.real, position.imag, offset_m
        return State(self.track, aps, self.devices)

    def transformed(self, transform: Similarity) -> State:
        moved = self.with_ap_positions(transform(self.ap_positions))
        return moved.with_track(transform.of_track(self.track))

    def with_track(self, track: Points) -> State:
        return State(track, self.aps, self.devices)

    def stepped(self, track_step: Floats, shared_step: Floats) -> State:
        ap_step, device_step = shared_step[: self.aps.size], shared_step[self.aps.size :]
        return State(
            self.track + track_step.view(complex).reshape(-1, 2),
            self.aps + ap_step.reshape(self.aps.shape),
            self.devices + device_step.reshape(self.devices.shape),
        )
