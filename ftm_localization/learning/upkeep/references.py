"""Stretches of reference poses that the ranges contradict, as when a lidar localizer is lost."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import History, Spans, with_entry
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.misfit import LEAST_IN_A_RUN, NEIGHBOURS, nearby
from ftm_localization.model.arrays import Floats, Ints, Mask

# A track from ranges alone strays by about a metre, so a reference pose is wrong beyond this.
ASTRAY_M = 1.8
# Over a longer gap, a turn looks like a jump.
JUMP_WITHIN_S = 3.0


def doubted(account: Account) -> Mask:
    """(K,) the reference poses in use that the track leaves, or that several APs contradict."""
    misfit, knots = account.misfit, account.fitted.full.knots
    ranges, referenced = misfit.problem.ranges, np.isfinite(knots.reference)
    if not referenced.any():
        return referenced
    left = abs(account.fitted.belief.estimate.track[:, 0] - knots.reference) > ASTRAY_M
    # One AP that reads short is that AP's fault.
    witnesses = np.zeros(len(referenced))
    for ap in np.unique(ranges.ap[misfit.short & misfit.troubled[ranges.knot]]):
        short = np.bincount(ranges.knot[misfit.short & (ranges.ap == ap)], minlength=len(left))
        witnesses += nearby(short > 0) >= LEAST_IN_A_RUN - 1
    contradicted = (nearby(left) >= LEAST_IN_A_RUN) | (witnesses > 1)
    return np.asarray(referenced & (contradicted | _beside_jumps(misfit.problem)))


def _beside_jumps(problem: Problem) -> Mask:
    """(K,) where the poses jump, the shorter of the two parts that meet there."""
    step, gap_s = np.diff(problem.knots.reference), problem.gap_s[1:]
    close = problem.linked & (gap_s < JUMP_WITHIN_S)
    velocity = np.where(close, step / np.maximum(gap_s, 1e-3), np.nan)
    off_m = abs(np.diff(velocity, prepend=np.nan, append=np.nan))
    jump = np.minimum(off_m[:-1], off_m[1:]) * gap_s > ASTRAY_M
    part = np.append(0, np.cumsum(jump | ~problem.linked))
    size, before = np.bincount(part), part[:-1][jump]
    return np.isin(part, before + (size[before + 1] < size[before]))


def misreferenced(account: Account, doubtful: Mask) -> Finding | None:
    """Fit without the doubtful poses and their neighbours, and leave out those that then stray."""
    aside = nearby(doubtful) > 0
    aside |= np.isnan(account.fitted.full.knots.reference) & (_stray_m(account) > 0)
    trial = account.under(_with_left_out(account, aside), account.start(aside))
    if trial is None:
        return None
    history = reconciled(trial)
    if history == account.history:
        return None
    other = trial.under(history, trial.start())
    return Finding(other, np.inf) if other else None


def reconciled(account: Account) -> History:
    """With those left-out poses taken back that the track has come to agree with."""
    if not account.history.misreferenced:
        return account.history
    stray_m, knots = _stray_m(account), account.fitted.full.knots
    left_out = np.isnan(knots.reference) & np.isfinite(stray_m)
    return _with_left_out(account, left_out & (nearby(stray_m > ASTRAY_M) > NEIGHBOURS / 2))


def _stray_m(account: Account) -> Floats:
    """(K,) from the track to the reference poses as they came, and NaN where none came."""
    keyframes, belief = account.snapshot.evidence.keyframes, account.fitted.belief
    reference = keyframes["reference"][np.isin(keyframes["id"], belief.keyframe_id)] @ [1, 1j]
    return np.asarray(abs(belief.estimate.track[:, 0] + belief.origin - reference))


def _with_left_out(account: Account, left_out: Mask) -> History:
    table, ids = account.history.misreferenced, account.fitted.belief.keyframe_id
    for device in np.flatnonzero(account.fitted.full.present):
        own = np.flatnonzero(account.fitted.full.knots.device == device)
        own = own[np.argsort(ids[own])]
        name = account.roster.evidence.devices[device]
        table = with_entry(table, name, _spans(ids[own], left_out[own]))
    return replace(account.history, misreferenced=table)


def _spans(ids: Ints, chosen: Mask) -> Spans:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    return tuple((int(ids[first]), int(ids[end - 1]) + 1) for first, end in edges)
