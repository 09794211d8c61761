"""The filter's algebra, against slow and obvious ways to the same numbers."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tracking import HALL, PHONE, ROBOT, follow, map_of, tracker_for

from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.simulation.run import simulate
from ftm_localization.tracking import belief as state
from ftm_localization.tracking.belief import Belief
from ftm_localization.tracking.measurements import Measurement
from ftm_localization.tracking.mixture_update import Projection, update_with_mixture, weigh
from ftm_localization.tracking.motion import Motion, Shift
from ftm_localization.tracking.ranging import linearize
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.site import Site

MAP = map_of(HALL)
BSSIDS = [bssid_number(ap.bssid) for ap in HALL.access_points]
seeds = st.integers(0, 2**32 - 1)


def random_belief(rng, sigma=1.0):
    root = sigma * rng.normal(size=(state.SIZE, state.SIZE)) / math.sqrt(state.SIZE)
    return Belief(rng.normal(size=state.SIZE), root @ root.T)


def kalman(mean, covariance, row, value, noise):
    variance = row @ covariance @ row + noise
    gain, innovation = covariance @ row / variance, value - row @ mean
    likelihood = math.exp(-0.5 * innovation**2 / variance) / math.sqrt(2 * math.pi * variance)
    return likelihood, mean + gain * innovation, covariance - variance * np.outer(gain, gain)


@given(seeds, st.floats(0, 1), st.floats(-6, 6))
def test_the_update_has_the_moments_of_a_kalman_filter_for_each_explanation(seed, stay, value):
    rng = np.random.default_rng(seed)
    belief, local = random_belief(rng), state.LOCAL + 3
    row, unit = rng.normal(size=state.SIZE), np.eye(state.SIZE)[local]
    row[local] = 0.0
    draws = [tuple(rng.uniform(0.1, 2, 4)) for _ in range(4)]
    drifts = [tuple(rng.uniform(0.1, 2, 4)) for _ in range(2)]

    outcomes = []
    for prior, kept, explanations in ((1 - stay, 0.0, draws), (stay, 1.0, drifts)):
        keep = np.diag(1 - (1 - kept) * unit)
        for share, shift, variance, noise in explanations:
            mean = keep @ belief.mean + shift * unit
            covariance = keep @ belief.covariance @ keep + variance * np.diag(unit)
            likelihood, *moments = kalman(mean, covariance, row + unit, value, noise)
            outcomes.append((prior * share * likelihood, *moments))
    weights, means, covariances = map(np.array, zip(*outcomes))
    mean = np.average(means, 0, weights)
    spreads = np.einsum("ki,kj->kij", means - mean, means - mean)

    seen = Projection.of(belief, np.array([row, unit]))
    error, old, old_m2 = value - row @ belief.mean, belief.mean[local], seen.local_m2
    stays = [(share, old + m, old_m2 + m2, noise) for share, m, m2, noise in drifts]
    drawn = weigh(draws, error, seen.rest_m2, 0.0)
    stayed = weigh(stays, error, seen.rest_m2, seen.shared_m2)
    update_with_mixture(belief, local, seen, drawn, stayed, stay)
    assert np.allclose(belief.mean, mean)
    assert np.allclose(belief.covariance, np.average(covariances + spreads, 0, weights))


@pytest.mark.paper
@pytest.mark.parametrize("seed", range(3))
def test_the_range_jacobian_matches_autograd(seed):
    import torch

    rng = np.random.default_rng(seed)
    belief, landmark = random_belief(rng, sigma=1e-6), Site(MAP).landmark(BSSIDS[seed])
    shift = Shift(rng.normal(), complex(*rng.normal(size=2)))
    line = linearize(belief, Measurement(9.0, landmark, 0.0, 2.0, 1.0, 0.0, shift))

    mean = torch.tensor(belief.mean[: state.LOCAL], requires_grad=True)
    position, velocity, rotation, _ = torch.view_as_complex(mean[state.MOTION].reshape(4, 2))
    offset, scale, curve = mean[state.CALIBRATION]
    antenna = position + shift.time_s * velocity + shift.step * rotation
    distance = torch.sqrt((antenna - landmark.position).abs() ** 2 + 2.0**2)
    expected = offset + (1 + scale) * distance + curve * distance**2 / 20
    expected.backward()
    assert line.expected_m == pytest.approx(expected.item())
    assert np.allclose(line.jacobian, mean.grad.numpy())


@pytest.mark.paper
def test_the_pose_covariance_matches_autograd():
    import torch

    belief = random_belief(np.random.default_rng(0), sigma=0.05)
    scan = Scan("robot", 0.0, blank_ranges(0), odometry=(3, 4, 0.7), antenna_offset_m=(0.5, -0.2))
    motion = Motion(TrackerSettings(), use_odometry=True)
    motion.advance([], scan, 0.0)

    def base_pose(mean):
        turn = torch.complex(*mean[state.ROTATION])
        base = torch.complex(mean[0], mean[1]) - turn * complex(0.5, -0.2) * complex(np.exp(0.7j))
        return torch.stack([base.real, base.imag, turn.angle() + 0.7])

    jacobian = torch.autograd.functional.jacobian(base_pose, torch.tensor(belief.mean)).numpy()
    expected = jacobian @ belief.covariance @ jacobian.T
    assert np.allclose(motion.estimate(belief, scan, 0.0).covariance, expected)


@given(seeds, st.floats(0.01, 30))
def test_a_walk_predicted_in_two_steps_equals_one(seed, elapsed_s):
    once, twice = (random_belief(np.random.default_rng(seed)) for _ in range(2))
    scan = Scan("phone", 0.0, blank_ranges(0))
    for belief, steps in ((once, 1), (twice, 2)):
        motion = Motion(TrackerSettings(), use_odometry=False)
        motion.noise.velocity_m2_s2 = lambda _: 0.3  # at a steady pace
        for _ in range(steps):
            motion.advance([belief], scan, elapsed_s / steps)
    assert np.allclose(once.mean, twice.mean)
    assert np.allclose(once.covariance, twice.covariance)


@given(st.floats(-4, 4), st.floats(0, 8))
def test_an_uncertain_turn_has_the_moments_of_its_samples(angle, variance):
    belief = Belief.blank()
    belief.restart(state.ROTATION, [0.6, 0.8], np.zeros((2, 2)))
    belief.turn(angle, variance)
    turns = np.random.default_rng(0).normal(angle, math.sqrt(variance), 20_000)
    samples = ((0.6 + 0.8j) * np.exp(1j * turns))[:, None].view(float)
    assert np.allclose(belief.mean[state.ROTATION], samples.mean(axis=0), atol=0.02)
    assert np.allclose(
        belief.covariance[state.ROTATION, state.ROTATION], np.cov(samples.T), atol=0.02
    )


wild = st.floats() | st.floats(-50, 200) | st.floats(0, 20)


@st.composite
def wild_scans(draw):
    stamp_s, scans = 0.0, []
    for _ in range(draw(st.integers(1, 12))):
        stamp_s += draw(st.floats(-1, 2) | st.sampled_from([0.0, -100.0, 1e6]))
        heard = draw(st.lists(st.sampled_from(BSSIDS), max_size=8))
        ranges = blank_ranges(len(heard))
        ranges["bssid"], ranges["stamp_s"] = heard, stamp_s - draw(st.floats(0, 1))
        ranges["range_m"] = [draw(wild) for _ in heard]
        ranges["std_m"] = draw(st.floats(width=32))
        odometry = draw(st.none() | st.tuples(wild, wild, wild))
        ranges["odom_x"], ranges["odom_y"], ranges["odom_yaw"] = odometry or (np.nan,) * 3
        segment, offset = draw(st.integers(0, 1)), draw(st.just((0, 0)) | st.tuples(wild, wild))
        scans.append(Scan("", stamp_s, ranges, "", 0, odometry, segment, offset, draw(wild)))
    return scans


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("agent", [PHONE, ROBOT])
@given(scans=wild_scans(), known=st.booleans())
def test_any_scans_give_finite_poses_with_a_positive_covariance(agent, scans, known):
    tracker = tracker_for(agent, MAP if known else HALL.truth)
    tracker.set_pose(10.0, 10.0, 0.0, np.eye(3))
    for scan in scans:
        if pose := tracker.update(replace(scan, device=agent.device)):
            assert np.isfinite([pose.x, pose.y, pose.yaw, *(tracker.map_to_odom or ())]).all()
            assert np.allclose(pose.covariance, pose.covariance.T)
            assert np.linalg.eigvalsh(pose.covariance).min() > 0


def test_the_same_scans_give_the_same_poses_whatever_comes_later():
    run = simulate(HALL, [PHONE], 30)
    whole, part = (follow(tracker_for(PHONE, HALL.truth), run, run.scans[:n]) for n in (60, 25))
    assert np.array_equal(whole.position[:25], part.position)
