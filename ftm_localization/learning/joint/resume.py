"""The warm start."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.hypothesis import FINE, Hypothesis, at_resolution
from ftm_localization.learning.joint.motion_factor import speeds
from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.placement import completed
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.problem import Problem
from ftm_localization.learning.joint.roster import Identity
from ftm_localization.learning.joint.start import ASSUMED_SPEED_M_S, blank_estimate
from ftm_localization.model.arrays import Floats, Ints, Mask, Points

# Dead reckoning is a better start than the ranges for this long.
RECKONING_S = 90.0


def resumed(
    belief: Belief, full: Problem, keyframe_id: Ints, identities: Sequence[Identity], priors: Priors
) -> Hypothesis:
    """The belief's account, carried on over the keyframes, APs and devices that are new."""
    blank = blank_estimate(full, priors)
    assumed = Noise.assumed(full, blank)
    placed = belief.for_aps(belief.placed, identities, False)
    aps = np.where(placed[:, None], belief.for_aps(belief.estimate.aps, identities, 0.0), blank.aps)
    aps[priors.given & ~placed, :OFFSET] = priors.place[priors.given & ~placed, None].view(float)

    def for_devices(old: Floats, new: Floats) -> Floats:
        new[np.flatnonzero(belief.present)] = old[belief.present]
        return new

    noise = dataclasses.replace(
        belief.noise,
        device_scale=for_devices(belief.noise.device_scale, assumed.device_scale),
        smooth_m=for_devices(belief.noise.smooth_m, assumed.smooth_m),
        drift_rad_s=for_devices(belief.noise.drift_rad_s, assumed.drift_rad_s),
    )
    track, settled = _track(belief, full, keyframe_id)
    speed_m_s = np.where(settled, speeds(full, track), ASSUMED_SPEED_M_S)
    problem = at_resolution(full, speed_m_s, FINE)
    at = np.searchsorted(full.knots.keyframe, problem.knots.keyframe)
    estimate = Estimate(track[at], aps, for_devices(belief.estimate.devices, blank.devices))
    return completed(
        Hypothesis(problem, estimate, noise, priors), placed | priors.given, settled[at]
    )


def _track(belief: Belief, full: Problem, keyframe_id: Ints) -> tuple[Points, Mask]:
    order, knots = np.argsort(belief.keyframe_id), full.knots
    at = order[
        np.searchsorted(belief.keyframe_id, keyframe_id, sorter=order).clip(max=len(order) - 1)
    ]
    known = belief.keyframe_id[at] == keyframe_id
    last = np.maximum.accumulate(np.where(known, np.arange(len(known)), 0))
    track = belief.estimate.track[at[last]]
    reckoned = known[last] & knots.wheeled & (knots.stretch == knots.stretch[last])
    reckoned &= knots.stamp_s - knots.stamp_s[last] < RECKONING_S
    track[:, 0] += reckoned * track[:, 1] * (knots.progress - knots.progress[last])
    return track, known | reckoned
