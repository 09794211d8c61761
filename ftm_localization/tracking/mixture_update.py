"""A Kalman update on a measurement that has several Gaussian explanations.

The measurement is a linear function of the state, plus one state that is its local error, plus
white noise. Some explanations keep that local error, and the others draw it anew. The result is the
one Gaussian with the mean and covariance of the mixture of all their updates.

This is the hot path: for a handful of numbers, plain floats are several times faster than arrays.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ftm_localization.model.arrays import Floats
from ftm_localization.tracking.belief import Belief

# Its prior share, the local error's mean and variance, and the variance of the white noise.
Explanation = tuple[float, float, float, float]
# With pull = innovation / its variance, and the local error after the update, these are the sums
# over explanations, weighted by share and likelihood, of: 1, pull, pull^2 - 1 / variance, the
# error, its second moment, and its moment with the pull.
Sums = tuple[float, float, float, float, float, float]

_MIN_EXPONENT = -50.0  # keeps every weight above zero


class Projection(NamedTuple):
    """The covariance as two rows see it: the rest of the measurement, and its local error."""

    cross: Floats  # (2, SIZE) their covariance with the state
    rest_m2: float
    shared_m2: float
    local_m2: float

    @classmethod
    def of(cls, belief: Belief, rows: Floats) -> Projection:
        cross = rows.dot(belief.covariance)
        (rest_m2, shared_m2), (_, local_m2) = cross.dot(rows.T).tolist()
        return cls(cross, rest_m2, shared_m2, local_m2)


def weigh(
    explanations: list[Explanation], error_m: float, rest_m2: float, shared_m2: float
) -> Sums:
    """`error_m` is the measurement less the expected rest. A new draw has no `shared_m2`."""
    total = pulls = pulls2 = errors = errors2 = both = 0.0
    for share, prior_m, prior_m2, white_m2 in explanations:
        cross_m2 = shared_m2 + prior_m2
        precision = 1 / (rest_m2 + shared_m2 + cross_m2 + white_m2)
        pull = (error_m - prior_m) * precision
        exponent = -0.5 * pull * (error_m - prior_m)
        weight = math.exp(exponent if exponent > _MIN_EXPONENT else _MIN_EXPONENT)
        weight *= share * math.sqrt(precision / math.tau)
        new_m = prior_m + cross_m2 * pull
        total += weight
        pulls += weight * pull
        pulls2 += weight * (pull * pull - precision)
        errors += weight * new_m
        errors2 += weight * (new_m * new_m + prior_m2 - cross_m2 * cross_m2 * precision)
        both += weight * (pull * new_m - cross_m2 * precision)
    return total, pulls, pulls2, errors, errors2, both


def update_with_mixture(
    belief: Belief, local: int, seen: Projection, drawn: Sums, stayed: Sums, stay: float
) -> float:
    """Update, given the prior chance that the error stays.

    Returns the slope of the log likelihood against the measurement's variance.
    """
    d_total, d_pull, d_pull2, d_error, d_error2, d_both = drawn
    s_total, s_pull, s_pull2, s_error, s_error2, s_both = stayed
    total = stay * s_total + (1 - stay) * d_total
    s, d = stay / total, (1 - stay) / total
    # Every explanation moves the state along the first row of `cross`, and those that keep the
    # error move it along the second too. So the mixture's moments are combinations of these two.
    first, second, error_m = d * d_pull + s * s_pull, s * s_pull, d * d_error + s * s_error
    pull2, mixed = d * d_pull2 + s * s_pull2, s * s_pull2 - first * second
    steps = np.array(
        (
            (pull2 - first * first, mixed),
            (mixed, s * s_pull2 - second * second),
            (first, second),
            (d * d_both + s * s_both - first * error_m, s * (s_both + s_total) - second * error_m),
        )
    ).dot(seen.cross)
    mean, covariance = belief.mean, belief.covariance
    covariance += seen.cross.T.dot(steps[:2])
    mean += steps[2]
    covariance[local] = covariance[:, local] = steps[3]
    covariance[local, local] = d * d_error2 + s * s_error2 - error_m * error_m
    mean[local] = error_m
    return 0.5 * pull2
