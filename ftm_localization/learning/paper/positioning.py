"""Positioning that torch can differentiate: g(.) of the paper's equation 5.

Every function takes B windows of T steps with K ranges each, and gives positions (B, T, 2).
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

# Keeps the distance's gradient finite where a device stands right at an AP.
NEAR_M2 = 1e-2
# APs in a line, or all still at their common start, leave the linear systems singular.
RIDGE = 1e-2
START_STEPS, START_DAMPING = 5, 0.1
START_SIGMA_M, START_SPEED_M_S = 3.0, 1.0
ACCELERATION_M2_S3 = 0.3  # a walker's changes of pace and direction


@dataclass(frozen=True, eq=False)
class Windows:
    ap: Tensor  # (B, T, K, 2) positions
    rise_m2: Tensor  # (B, T, K) the square of each AP's height above the device
    range_m: Tensor  # (B, T, K) calibrated
    weight: Tensor  # (B, T, K) 1 / deviation^2, and 0 where there is no range
    interval_s: Tensor  # (B, T)

    def residual_m(self, position: Tensor) -> Tensor:
        """Range less distance, (B, T, K)."""
        return self.range_m - _sight(position, self.ap, self.rise_m2)[0]


def least_squares(windows: Windows) -> Tensor:
    return _linear(windows, (windows.weight > 0).to(windows.weight.dtype))


def weighted_least_squares(windows: Windows) -> Tensor:
    """The equations are in squared ranges, whose deviation is 2 range * deviation."""
    return _linear(windows, windows.weight / (1 + windows.range_m**2))


def kalman_filter(windows: Windows) -> Tensor:
    """An EKF over position and velocity, started by trilateration of each window's first step."""
    columns = (windows.ap, windows.rise_m2, windows.range_m, windows.weight)
    steps = list(zip(*(column.unbind(1) for column in columns)))
    identity = torch.eye(4, dtype=windows.ap.dtype)
    to_position = identity[:2]
    drift = identity.roll(2, 1).triu()  # of position with velocity
    interval_s = windows.interval_s[..., None, None]
    transition = identity + interval_s * drift
    noise = ACCELERATION_M2_S3 * (
        interval_s**3 / 3 * (drift @ drift.T)
        + interval_s**2 / 2 * (drift + drift.T)
        + interval_s * (drift.T @ drift)
    )
    state = (_trilaterate(*steps[0]) @ to_position)[..., None]
    covariance = START_SIGMA_M**2 * (drift @ drift.T) + START_SPEED_M_S**2 * (drift.T @ drift)
    positions = []
    for (ap, rise_m2, range_m, weight), move, wander in zip(
        steps, transition.unbind(1), noise.unbind(1)
    ):
        state = move @ state
        covariance = move @ covariance @ move.mT + wander
        distance_m, direction = _sight(state[:, :2, 0], ap, rise_m2)
        jacobian = direction @ to_position
        weighted = (jacobian * weight[..., None]).mT
        covariance = torch.linalg.solve(identity + covariance @ (weighted @ jacobian), covariance)
        state = state + covariance @ (weighted @ (range_m - distance_m)[..., None])
        positions.append(state)
    return torch.stack(positions, 1)[:, :, :2, 0]


POSITIONING = {"ls": least_squares, "wls": weighted_least_squares, "ekf": kalman_filter}


def _sight(position: Tensor, ap: Tensor, rise_m2: Tensor) -> tuple[Tensor, Tensor]:
    """The distance to each AP, and its gradient in the position."""
    apart = position.unsqueeze(-2) - ap
    distance_m = (apart.square().sum(-1) + rise_m2.clamp(min=NEAR_M2)).sqrt()
    return distance_m, apart / distance_m[..., None]


def _linear(windows: Windows, weight: Tensor) -> Tensor:
    """Subtract the mean circle from each, which leaves equations linear in the position."""
    share = _shares(weight)
    centre = (share * windows.ap).sum(-2)
    ap = windows.ap - centre.unsqueeze(-2)
    level_m2 = windows.range_m**2 - windows.rise_m2
    return centre + _ridge_solve(ap, share, (ap.square().sum(-1) - level_m2) / 2, RIDGE)


def _trilaterate(ap: Tensor, rise_m2: Tensor, range_m: Tensor, weight: Tensor) -> Tensor:
    """A few damped Gauss-Newton steps, from among the nearest APs."""
    position = (_shares(weight / (1 + range_m)) * ap).sum(-2)
    share = _shares(weight)
    for _ in range(START_STEPS):
        distance_m, direction = _sight(position, ap, rise_m2)
        position = position + _ridge_solve(direction, share, range_m - distance_m, START_DAMPING)
    return position


def _shares(weight: Tensor) -> Tensor:
    total = weight.sum(-1, keepdim=True)
    return (weight / torch.where(total > 0, total, torch.ones_like(total)))[..., None]


def _ridge_solve(matrix: Tensor, share: Tensor, target: Tensor, ridge: float) -> Tensor:
    weighted = (matrix * share).mT
    normal = weighted @ matrix + ridge * torch.eye(2, dtype=matrix.dtype)
    solution: Tensor = torch.linalg.solve(normal, weighted @ target[..., None])
    return solution[..., 0]
