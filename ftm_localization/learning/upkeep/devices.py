"""Devices whose ranges fit no track through the map that the others agree on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ftm_localization.learning.history import ALWAYS, History, ended, lasts, reopened
from ftm_localization.learning.joint.hypothesis import WIDENINGS
from ftm_localization.learning.joint.problem import problem_of
from ftm_localization.learning.joint.range_factor import Prediction
from ftm_localization.learning.joint.resume import resumed
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.misfit import Misfit
from ftm_localization.learning.upkeep.surveys import contradicted
from ftm_localization.model.arrays import Ints, Mask

# Shares of a device's keyframes with an odd range. Between the two, its standing stays.
BAD_SHARE, GOOD_SHARE = 0.55, 0.2
LEAST_KEYFRAMES, PROBED_KEYFRAMES = 50, 120
# A device with a good record must misfit for longer than it stays behind one wall.
LEAST_RELAPSE = 150


def worst_run(account: Account, device: int) -> Ints:
    """The ids of the device's latest keyframes, from where it began to misfit, if it has."""
    misfit = account.misfit
    own = np.flatnonzero(misfit.problem.knots.device == device)
    own = own[np.argsort(misfit.keyframe_id[own])]
    odd = _misfitting(misfit, device)
    excess = np.cumsum((odd[own] - BAD_SHARE)[::-1])[::-1]
    run = own[excess.argmax() :] if len(own) else own
    if len(run) < LEAST_KEYFRAMES or odd[run].mean() < BAD_SHARE:
        run = own[:0]
    elif 2 * len(run) > len(own):
        run = own
    return misfit.keyframe_id[run if len(run) >= min(LEAST_RELAPSE, len(own)) else own[:0]]


def distrusted(account: Account, device: int, run: Ints, cold: bool) -> Finding | None:
    name, history = account.roster.evidence.devices[device], account.history
    spans = reopened(history.distrusted.get(name, ()), int(run[0]))
    history = history.with_distrusted(name, spans).acquitted()
    clean = account.under(history, None if cold else account.start())
    if clean is None:
        return None
    own, others = _misfit_share(clean, device, run), clean.misfit.odd_keyframes.mean()
    return Finding(clean, own - 2 * others) if own > BAD_SHARE and others < own / 2 else None


def reversed_verdict(account: Account) -> Finding | None:
    """Of two devices at odds, the wrong one was believed if the other suits the anchors better."""
    history, names = account.history, account.roster.evidence.devices
    convicted = [name for name, spans in history.distrusted.items() if lasts(spans)]
    if len(convicted) != 1 or not (history.suspect or history.conflict or account.wrecked):
        return None
    believed = names[int(account.fitted.full.present.argmax())]
    history = history.with_distrusted(convicted[0], ()).with_distrusted(believed, ALWAYS)
    other = account.under(replace(history.acquitted(), moves={}, carried={}), None)
    sound = other is not None and other.misfit.odd_keyframes.mean() < GOOD_SHARE
    return Finding(other, np.inf) if other and sound and not contradicted(other) else None


def mended(account: Account, name: str) -> History:
    """With the device trusted again, from the start of its latest keyframes, if these fit."""
    history, evidence = account.history, account.snapshot.evidence
    spans, device = history.distrusted[name], evidence.devices.index(name)
    ids = np.sort(evidence.keyframes["id"][evidence.keyframes["device"] == device])
    latest = ids[ids >= spans[-1][0]][-PROBED_KEYFRAMES:]
    if (
        len(latest) < PROBED_KEYFRAMES
        or not _misfit_share(account, device, latest) < GOOD_SHARE / 2
    ):
        return history
    return history.with_distrusted(name, ended(spans, int(latest[0])))


def _misfit_share(account: Account, device: int, ids: Ints) -> float:
    """Find the device's track and calibration with the map held. NaN if it hears none of it."""
    snapshot, belief = account.snapshot, account.fitted.belief
    evidence = snapshot.evidence
    probed = evidence.select(np.isin(evidence.keyframes["id"], ids[-PROBED_KEYFRAMES:]))
    history = account.history.with_distrusted(evidence.devices[device], ())
    roster = Roster.of(probed, snapshot.known, history)
    full, keyframe_id = problem_of(roster.evidence, belief.origin), roster.evidence.keyframes["id"]
    full = full.with_ranges(belief.placed[full.ranges.ap])
    if len(full.ranges.ap) < LEAST_KEYFRAMES:
        return np.nan
    hypothesis = resumed(belief, full, keyframe_id, roster.identities, roster.priors(belief.origin))
    hypothesis = hypothesis.annealed(WIDENINGS, np.zeros(full.ap_count, bool))
    prediction = Prediction(hypothesis.problem, hypothesis.estimate)
    misfit = Misfit.of(full, keyframe_id, prediction, hypothesis.noise)
    return float(_misfitting(misfit, device).mean())


def _misfitting(misfit: Misfit, device: int) -> Mask:
    """(K,) the device's keyframes with an odd range. Its worst AP may be at fault itself."""
    ranges = misfit.problem.ranges
    odd = (misfit.short | misfit.shadowed | misfit.erratic[device]) & (ranges.device == device)
    odd &= ranges.ap != np.bincount(ranges.ap[odd], minlength=1).argmax()
    return np.asarray(np.bincount(ranges.knot[odd], minlength=len(misfit.keyframe_id)) > 0)
