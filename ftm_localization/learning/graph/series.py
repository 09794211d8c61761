"""Sums over windows of a series, and over groups."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from ftm_localization.model.arrays import Floats, Ints, Points

Values = TypeVar("Values", Floats, Points)


def window_sums(values: Values, first: Ints, end: Ints) -> Values:
    """The sums of values[first:end], for each pair."""
    running = np.append(0.0, np.cumsum(values))
    return np.asarray(running[end] - running[first])


def weighted_quantile(values: Floats, weight: Floats, share: float) -> float:
    order = np.argsort(values)
    running = np.cumsum(weight[order])
    return float(values[order[np.searchsorted(running, share * running[-1])]])


def least_of_each(group: Ints, values: Floats) -> Ints:
    """For each group that occurs, in their order, the index of its least value."""
    order = np.lexsort((values, group))
    return np.asarray(order[np.flatnonzero(np.diff(group[order], prepend=-1))])
