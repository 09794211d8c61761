"""The hand-written derivatives and the sparse solve, against automatic and dense ones."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftm_localization.learning.faults import Faults
from ftm_localization.learning.graph import curve, normal_equations, sparsity
from ftm_localization.learning.graph.building import graph_of
from ftm_localization.learning.graph.error_fit import ErrorFit
from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.graph.objective import Evaluation, Objective
from ftm_localization.learning.graph.range_factor import SOFTENING_M2, MixtureFit
from ftm_localization.learning.graph.scale_factor import SCALE_SIGMA
from ftm_localization.learning.graph.scatter import local_scatter
from ftm_localization.learning.graph.state import State
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.search.landmarks import Landmarks
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.geometry import Similarity
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

seeds = st.integers(0, 2**32 - 1)


def random_evaluation(seed, duration_s=12):
    """A phone and a robot with reference poses, at an arbitrary state."""
    site = make_site("hall", aps=5, anchors=3, seed=seed)
    learner = Learner(LearnerSettings(), site.anchors)
    for scan in simulate(site, [Agent(), robot(reference=True)], duration_s, seed).scans:
        learner.add(scan)
    evidence, rng = learner.snapshot(final=True).evidence, np.random.default_rng(seed)
    graph = graph_of(evidence, 0j)
    graph = graph.coarsened(graph.gap_s / 2)
    count = len(graph.nodes.device)
    state = State(
        rng.normal((15, 15, 0.7, 0.7), (8, 8, 0.2, 0.2), (count, 4)).view(complex),
        rng.normal((15, 15, 0, 2.5), (20, 20, 0.3, 0.5), (5, 4)),
        rng.normal(0, (1, 0.05, 0.02, 0.005, 0.02), (2, 5)),
    )
    noise = Noise.assumed(graph, state, LearnerSettings())
    priors = Landmarks(evidence, site.anchors.by_bssid, 0j, graph.scale).priors(Faults())
    return Evaluation(Objective.of(graph, state, noise, priors, np.ones(count)), state)


def unknowns_of(torch, state):
    flat = torch.tensor(np.append(state.track.view(float), state.shared))

    def split(values):
        track, aps, devices = values.split([2 * state.track.size, state.aps.size, 10])
        track = track.reshape(-1, 2, 2)
        return (
            torch.complex(track[..., 0], track[..., 1]),
            aps.reshape(-1, 4),
            devices.reshape(2, 5),
        )

    return flat, split


def predicted_ranges(torch, ranges, track, aps, devices):
    place = track[ranges.node, 0] + track[ranges.node, 1] * torch.tensor(ranges.step)
    x, y, offset_m, z = aps[ranges.ap].T
    rise_m = z - torch.tensor(ranges.height_m)
    path_m = ((place - torch.complex(x, y)).abs() ** 2 + rise_m**2 + SOFTENING_M2).sqrt() + offset_m
    a0, a1, a2, a3, _ = devices[ranges.device].T
    bent_m = path_m.clamp(0, curve.BENDS_UNTIL_M)
    bend = a2 * bent_m**2 / 20 + a3 * bent_m**3 / 400
    tangent = (2 * a2 * bent_m / 20 + 3 * a3 * bent_m**2 / 400) * (path_m - bent_m)
    return path_m + a0 + a1 * path_m + bend + tangent


def dense_band(band):
    size = band.shape[0] * band.shape[1]
    lower = sum(np.diag(band.reshape(size, -1)[: size - k, k], -k) for k in range(band.shape[2]))
    return lower + np.tril(lower, -1).T


def dense_rows(at, rows):
    """The Jacobian over the track and the shared unknowns, with the residual as its last column."""
    track_size, matrices = 2 * at.state.track.size, []
    for (node, column), values in zip(at.objective.factors, rows):
        matrix = np.zeros((len(node), track_size + len(at.state.shared) + 1))
        columns = [*(4 * node + np.arange(4)[:, None]), *(track_size + column), 0 * node - 1]
        matrix[np.arange(len(node)), columns] = values
        matrices.append(matrix)
    return np.vstack(matrices)


@pytest.mark.paper
@pytest.mark.parametrize("seed", range(3))
def test_the_measurements_jacobians_match_automatic_differentiation(seed):
    import torch

    at = random_evaluation(seed)
    flat, split = unknowns_of(torch, at.state)
    graph, has_odometry = at.objective.graph, at.objective.graph.driven

    def measured(values):
        track, aps, devices = split(values)
        scale = track[has_odometry, 1].abs() - devices[graph.nodes.device[has_odometry], 4]
        return torch.cat(
            [predicted_ranges(torch, graph.ranges, track, aps, devices), scale / SCALE_SIGMA]
        )

    expected_m = measured(flat).numpy()[: len(graph.ranges.ap)]
    np.testing.assert_allclose(graph.ranges.raw_m - at.prediction.error_m, expected_m)
    automatic = torch.autograd.functional.jacobian(measured, flat).numpy()
    by_hand = dense_rows(at, at.rows(curvature=1 / at.objective.weight))[:, :-1]
    np.testing.assert_allclose(by_hand, automatic, atol=1e-9)


@pytest.mark.paper
@pytest.mark.parametrize("seed", range(3))
def test_the_motion_factors_derivatives_match_automatic_differentiation(seed):
    import torch

    at = random_evaluation(seed)
    # Without heavy tails the cost is quadratic, so Gauss-Newton's matrix is the Hessian itself.
    motion = dataclasses.replace(
        at.objective.motion,
        link_freedom=1e18,
        reference_precision=0 * at.objective.motion.rest_precision,
    )
    chain = type(at.motion)(motion, at.state.track).chain()
    half, turn = torch.tensor(motion.links.half_step), torch.tensor(motion.links.turn)

    def cost(values):
        place, velocity = (
            torch.complex(values[0::4], values[1::4]),
            torch.complex(values[2::4], values[3::4]),
        )
        terms = (
            (
                motion.link_weight * motion.links.position_precision,
                place[1:] - place[:-1] - half * (velocity[1:] + velocity[:-1]),
            ),
            (
                motion.link_weight * motion.links.velocity_precision,
                velocity[1:] - turn * velocity[:-1],
            ),
            (motion.rest_precision, velocity),
        )
        return sum(0.5 * torch.tensor(weight) @ (z.real**2 + z.imag**2) for weight, z in terms)

    flat = torch.tensor(at.state.track.view(float).ravel())
    gradient = torch.autograd.functional.jacobian(cost, flat).numpy()
    hessian = torch.autograd.functional.hessian(cost, flat).numpy()
    np.testing.assert_allclose(-chain.pull.ravel(), gradient, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(dense_band(chain.band), hessian, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_heavily_damped_step_follows_the_slope_of_the_whole_cost(seed):
    """Covers what the checks above leave: the mixture, the heavy tails and the priors."""
    at = random_evaluation(seed)
    mixture = at.objective.mixture
    precise = type(mixture)(*(part.astype(float) for part in dataclasses.astuple(mixture)))
    at = Evaluation(dataclasses.replace(at.objective, mixture=precise), at.state)
    slope = -1e14 * np.append(*at.equations(damping=1e14).step())
    free = np.append(np.ones(2 * at.state.track.size), at.objective.free)
    for direction in free * np.random.default_rng(seed).normal(0, 1e-6, (5, len(slope))):
        steps = (np.split(sign * direction, [2 * at.state.track.size]) for sign in (1, -1))
        ahead, behind = (Evaluation(at.objective, at.state.stepped(*step)).cost for step in steps)
        assert (ahead - behind) / 2 == pytest.approx(slope @ direction, rel=1e-3)


@pytest.mark.parametrize("chunk_nodes", [1, 5, 1000])
def test_elimination_by_chunks_gives_the_dense_solution(chunk_nodes, monkeypatch):
    monkeypatch.setattr(sparsity, "LONG_CHUNK_NODES", chunk_nodes)
    monkeypatch.setattr(normal_equations, "FADED", 1e-12)
    at = random_evaluation(4, duration_s=40)
    free = np.random.default_rng(0).random(len(at.state.shared)) < 0.8
    at = Evaluation(dataclasses.replace(at.objective, free=free), at.state)
    rows, chain, size = dense_rows(at, at.rows()), at.motion.chain(), 2 * at.state.track.size
    _, curvature, pull = at.objective.prior_terms.at(at.state)
    jacobian, residual = rows[:, :-1], rows[:, -1]
    matrix = jacobian.T @ jacobian + 0.01 * np.eye(size + len(free))
    matrix[:size, :size] += dense_band(chain.band)
    matrix[size:, size:] += np.diag(curvature)
    right = jacobian.T @ residual + np.append(chain.pull, pull)
    moving = np.append(np.ones(size, bool), free)
    expected = np.zeros(len(moving))
    expected[moving] = np.linalg.solve(matrix[np.ix_(moving, moving)], right[moving])
    np.testing.assert_allclose(np.append(*at.equations(0.01).step()), expected, atol=1e-5)


@given(st.floats(-30, 30), st.floats(-0.1, 0.3), st.floats(-0.02, 0.1))
def test_the_exported_calibration_undoes_the_curve_and_never_folds_back(offset_m, slope, bend):
    terms, true_m = np.array([offset_m, slope, bend, 0.0]), np.linspace(0, 35, 36)
    calibration = curve.to_calibration(terms, 35.0)
    raw_m = true_m + terms @ curve.basis(true_m)[0]
    np.testing.assert_allclose(calibration.true_range(raw_m), true_m, atol=0.03)
    assert (np.diff(calibration.true_range(np.linspace(-300, 300, 601))) > 0).all()


@given(seeds, st.booleans())
def test_a_similarity_is_recovered_from_its_images(seed, mirrored):
    *points, factor, shift = np.random.default_rng(seed).normal(0, 10, (8, 2)) @ [1, 1j]
    points, similarity = np.array(points), Similarity(factor, shift, mirrored)
    fitted = Similarity.fitted(points, similarity(points), mirrored=mirrored, scaled=True)
    np.testing.assert_allclose(fitted(points), similarity(points), atol=1e-8)


@given(st.floats(-50, 250), st.floats(0, 100), st.one_of(st.just(np.nan), st.floats(1e-6, 100)))
def test_any_error_has_a_finite_cost_and_a_positive_curvature(error_m, distance_m, std_m):
    mixture = ErrorModel(deviation_power=1.0).mixture(np.array([distance_m]), np.array([std_m]))
    fit = MixtureFit.of(mixture, np.array([error_m]))
    slope, curvature = fit.derivatives()
    assert np.isfinite([fit.cost, slope]).all()
    assert 0 < curvature[0] < 100


def test_the_error_model_is_a_density_that_never_shortens_a_range():
    error_m = np.linspace(-40, 80, 12001)
    density = ErrorModel().mixture(np.full(12001, 20.0), error_m * np.nan).densities(error_m).sum(0)
    assert density.sum() * 0.01 == pytest.approx(1.0, abs=1e-3)
    assert density[error_m < -2].sum() < 0.02 * density[error_m > 2].sum()


def test_an_open_sites_noise_is_learned_with_its_reported_deviation():
    rng = np.random.default_rng(0)
    distance_m, std_m = rng.uniform(1, 40, 4000), rng.uniform(0.6, 1.8, 4000)
    fit = ErrorFit(
        ErrorModel(), distance_m, rng.normal(0, std_m), np.ones(4000), std_m, np.zeros(4000, int)
    )
    model, scale = fit.improved(ErrorModel(), np.ones(1), steps=25)
    assert model.deviation_power > 0.8
    assert np.mean(model.sigma_m) * scale[0] == pytest.approx(1.2, abs=0.1)
    assert min(shares[0] for shares in model.shares) > 0.9


@given(seeds)
def test_scatter_ignores_motion_and_other_series(seed):
    rng = np.random.default_rng(seed)
    stamp_s, series = np.repeat(np.cumsum(rng.uniform(0.5, 1.5, 60)), 2), np.tile([0, 1], 60)
    raw_m = rng.uniform(-2, 2) * stamp_s + series * rng.normal(0, 2, 120)
    scatter_m = local_scatter(series, stamp_s, raw_m)
    assert scatter_m[series == 0].max() < 1e-9
    assert scatter_m[series == 1].min() > 0.4
