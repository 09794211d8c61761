"""The paper's method finds APs where its assumptions hold, and claims nothing where they do not."""

import math
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from benchmarks.bench_paper import evidence_of, run_experiment  # noqa: E402
from benchmarks.cases import Case  # noqa: E402
from ftm_localization.evaluation import ap_errors  # noqa: E402
from ftm_localization.learning.paper.method import learn_paper  # noqa: E402
from ftm_localization.learning.paper.objective import Objective, Parameters  # noqa: E402
from ftm_localization.learning.paper.settings import PaperSettings  # noqa: E402
from ftm_localization.learning.paper.steps import Steps  # noqa: E402
from ftm_localization.model.ap_map import ApMap, ApStatus  # noqa: E402
from ftm_localization.model.calibration import Calibration  # noqa: E402
from ftm_localization.simulation.agent import Agent  # noqa: E402
from ftm_localization.simulation.radio import Radio  # noqa: E402
from ftm_localization.simulation.run import simulate  # noqa: E402
from ftm_localization.simulation.site import make_site  # noqa: E402

pytestmark = pytest.mark.paper

SITE = make_site(aps=8, origin=(500_000, 5_000_000))
OPEN_SPACE = Radio(clutter=0)
QUICK = PaperSettings(paper_positioning="wls", paper_iterations=300, paper_starts=2)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def evidence(*agents, duration_s=200, radio=OPEN_SPACE):
    return evidence_of(simulate(SITE, agents or [Agent()], duration_s, radio=radio).scans, 1.0)


def statuses(ap_map):
    return {ap_map.by_bssid[ap.bssid].status for ap in SITE.unknown if ap.bssid in ap_map.by_bssid}


def test_the_papers_experiment_is_reproduced(cases):
    experiment = run_experiment(Case(cases / "paper_site"))
    true, learned, anchors_alone = (
        experiment.pose_error_m(ap_map).mean() for ap_map in experiment.scenarios().values()
    )
    assert experiment.ap_error_m(experiment.learned).mean() <= 0.35
    assert learned <= 1.15 * true
    assert anchors_alone >= 1.3 * learned


def test_a_real_phones_recording_gives_its_aps(cases):
    case = Case(cases / "yu_office_layout1")
    heard = evidence_of(case.scans(), 1.0)
    ap_map = learn_paper(heard, case.anchors, PaperSettings())
    error_m = list(ap_errors(ap_map, case.truth).values())
    assert len(error_m) == 4
    assert np.mean(error_m) <= 1.5


@pytest.mark.parametrize("positioning", ["ls", "wls", "ekf"])
def test_each_positioning_follows_a_walk_and_has_the_right_gradient(positioning):
    run = simulate(SITE, [Agent(calibration=Calibration())], 30, radio=OPEN_SPACE)
    heard = evidence_of(run.scans, 0.5)
    aps, corner = [SITE.truth.by_bssid[bssid] for bssid in heard.bssids], SITE.waypoints[0]
    steps, settings = Steps.of(heard), PaperSettings(paper_positioning=positioning)
    objective = Objective(steps, np.array([ap.z for ap in aps]), settings)
    ap = torch.tensor(np.array([[ap.position for ap in aps]]) - corner, requires_grad=True)
    curve = torch.tensor([[[0.0, 1.0]]], dtype=torch.double, requires_grad=True)
    windows = objective.windows(Parameters(ap, curve), steps.all_windows(60), 5)
    position = objective.positions(windows)[0].detach().numpy() + corner
    assert np.median(np.hypot(*(position - run.tracks["phone"].pose[:, :2]).T)) < 0.8
    assert torch.autograd.gradcheck(
        lambda *both: objective.costs(Parameters(*both), steps.all_windows(7), 5),
        (ap, curve),
        fast_mode=True,
    )


def test_aps_and_each_devices_offset_are_learned_far_from_the_origin():
    offsets_m = {"long": -1.5, "short": 1.0}
    agents = [Agent(name, calibration=Calibration((c0, 1.0))) for name, c0 in offsets_m.items()]
    settings = replace(QUICK, paper_calibration="offset")
    ap_map = learn_paper(evidence(*agents), SITE.anchors, settings)
    assert statuses(ap_map) == {ApStatus.LOCATED}
    for bssid, error_m in ap_errors(ap_map, SITE.truth).items():
        xx, _, yy = ap_map.by_bssid[bssid].covariance
        assert error_m < min(1.0, 2 * math.sqrt(xx + yy))
    for name, c0 in offsets_m.items():
        assert ap_map.by_device[name].calibration.coefficients == (pytest.approx(c0, abs=0.4), 1.0)


def test_online_updates_close_in_but_only_a_full_solve_locates():
    heard, ap_map = evidence(), SITE.anchors
    for _ in range(4):
        ap_map = learn_paper(heard, ap_map, QUICK, final=False)
    assert max(ap_errors(ap_map, SITE.truth).values()) < 2
    assert statuses(ap_map) == {ApStatus.AMBIGUOUS}


@pytest.mark.parametrize(
    "walk",
    [
        lambda: evidence(Agent(route=[tuple(SITE.waypoints[8])])),
        lambda: evidence(Agent(route=SITE.waypoints[[1, -3]].tolist()), duration_s=35),
        lambda: evidence(radio=Radio(clutter=2)),
    ],
    ids=["standing still", "one straight walk", "heavy multipath"],
)
def test_poor_evidence_locates_no_ap_wrongly(walk):
    ap_map = learn_paper(walk(), SITE.anchors, QUICK)
    assert statuses(ap_map) - {ApStatus.LOCATED}
    for bssid, error_m in ap_errors(ap_map, SITE.truth).items():
        assert ap_map.by_bssid[bssid].status != ApStatus.LOCATED or error_m < 1.5


def test_too_few_anchors_are_said_plainly():
    ap_map = learn_paper(evidence(duration_s=20), ApMap(SITE.anchors.access_points[:2]), QUICK)
    assert statuses(ap_map) == {ApStatus.PENDING}
    assert "needs 3 anchors" in ap_map.warnings[0]


def test_no_evidence_leaves_the_anchors():
    ap_map = learn_paper(evidence_of([], 1.0), SITE.anchors, QUICK)
    assert ap_map.access_points == SITE.anchors.access_points


def test_windows_never_span_two_devices():
    steps = Steps.of(evidence(Agent("a"), Agent("b"), duration_s=40))
    windows = steps.random_windows(30, 50, np.random.default_rng(0))
    assert (windows >= 0).all()
    assert (steps.device[windows] == steps.device[windows[:, :1]]).all()
