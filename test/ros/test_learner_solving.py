"""The learner's solves, through the real node."""

import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from std_srvs.srv import Trigger
from support.node_rigs import (
    SITE,
    Learner,
    Localizer,
    Player,
    error_m,
    is_alive,
    kill,
    record,
    stamp_of,
)
from support.ros import values

from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.maps.map_store import read_saved
from ftm_localization.formats.messages import map_from_message, scan_to_message
from ftm_localization.ros.factory import make
from ftm_localization.simulation.agent import Agent, robot

RUN = record(robot(), duration_s=200)
SCANS = RUN.scans


def held_solve(graph, learner, player):
    """Leave the learner in mid-solve for as long as the test likes, and give the solver's id."""
    player.send(SCANS[:60])
    learner.do("flush")
    (solver,) = learner.solvers()
    os.kill(solver, signal.SIGSTOP)
    player.send(SCANS[60:200])
    graph.health("ap_learner: solver", lambda status: values(status)["solving"] == "True")
    return solver


def test_flush_solves_what_is_still_queued_broadcasts_it_and_saves(graph):
    localizer = Localizer(graph, map="", use_odometry=True)
    learner = Learner(graph, solve_period=3600.0)
    player = Player(graph, readers=2)
    client = graph.node.create_client(Trigger, "ap_learner/flush")
    graph.until(client.service_is_ready)
    os.kill(learner.process.popen.pid, signal.SIGSTOP)
    for scan in SCANS[:-20]:
        player.publisher.publish(scan_to_message(scan, make))
    os.kill(learner.process.popen.pid, signal.SIGCONT)
    assert player.publisher.wait_for_all_acked()
    answer = client.call_async(Trigger.Request())
    graph.until(answer.done)
    assert answer.result().message.startswith(f"solved after {len(SCANS) - 20} scans")

    saved = read_map(learner.path)
    graph.until(lambda: learner.maps[-1].revision == saved.revision)
    errors_m = ap_errors(map_from_message(learner.maps[-1]), SITE.truth)
    assert errors_m == pytest.approx(ap_errors(saved, SITE.truth), abs=0.01)
    assert len(errors_m) == 4 and np.mean([*errors_m.values()]) < 1.0
    status = graph.health(
        "ekf_localizer: map", lambda status: values(status)["revision"] == str(saved.revision)
    )
    assert values(status)["multipath layer"] == str(saved.multipath is not None)
    assert error_m(localizer.track(SCANS[-20:]), RUN.tracks["robot"]) < 1.5


def test_scans_and_tf_go_on_during_a_solve_and_a_dead_solver_is_replaced(graph):
    learner = Learner(graph)
    localizer = Localizer(graph, map="", use_odometry=True)
    player = Player(graph, readers=2)
    solver = held_solve(graph, learner, player)
    player.send(SCANS[200:])
    graph.until(lambda: stamp_of(localizer.transforms[-1]) > SCANS[-1].stamp_s)
    assert values(graph.health("ap_learner: scans"))["received"] == str(len(SCANS))

    os.kill(solver, signal.SIGKILL)
    failure = graph.health("ap_learner: solver", lambda status: status.level == status.ERROR)
    assert "ended with status -9" in failure.message
    assert "ended with status -9" in learner.process.output
    learner.do("flush")
    graph.health("ap_learner: solver", lambda status: status.level == status.OK)
    assert len(ap_errors(read_map(learner.path), SITE.truth)) == 4


def test_a_solve_from_before_a_reset_is_dropped(graph):
    learner = Learner(graph)
    solver = held_solve(graph, learner, Player(graph))
    learner.do("reset")
    os.kill(solver, signal.SIGCONT)
    graph.health("ap_learner: solver", lambda status: values(status)["solving"] == "False")
    assert len(learner.maps[-1].access_points) == 4
    assert learner.maps[-1].map_id != learner.maps[0].map_id


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_mid_solve_exits_cleanly_with_everything_saved(graph, number):
    learner = Learner(graph, stop_timeout=60.0)
    solver = held_solve(graph, learner, Player(graph))
    flush = graph.node.create_client(Trigger, "ap_learner/flush")
    graph.until(flush.service_is_ready)
    flush.call_async(Trigger.Request())
    held = learner.ranges_held()
    assert learner.process.stop(number) == 0
    assert all(line.startswith("[") for line in learner.process.output.splitlines())
    assert not is_alive(solver)
    assert read_saved(learner.path).evidence
    learner.start()
    assert learner.ranges_held() >= held > 0


def test_a_killed_node_leaves_no_solver_behind(graph):
    learner = Learner(graph)
    solver = held_solve(graph, learner, Player(graph))
    kill(learner.process)
    os.kill(solver, signal.SIGCONT)
    graph.until(lambda: not is_alive(solver))
    assert "Traceback" not in learner.process.output


def test_it_takes_each_topic_counts_a_looped_bag_once_and_survives_garbage(graph):
    learner = Learner(graph, scan_topics=["/a/ftm/scan", "b/ftm/scan", "/b/ftm/scan"])
    robots, phones = Player(graph, topic="/a/ftm/scan"), Player(graph, topic="/b/ftm/scan")
    walk = record(Agent(), duration_s=60).scans
    garbage = scan_to_message(replace(walk[0], device="broken"), make)
    garbage.ranges[0].bssid = "02:00:00"
    phones.publisher.publish(garbage)
    robots.send(SCANS[:120])
    phones.send(walk)
    assert "after 240 scans" in learner.do("flush")
    assert set(read_map(learner.path).by_device) == {"robot", "phone"}
    held = learner.ranges_held()
    robots.send(SCANS[:120])
    learner.do("flush")
    assert learner.ranges_held() == held
    assert "'02:00:00' is not a BSSID" in graph.health("ap_learner: errors").message


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"method": "magic"}, "method must be one of joint, paper"),
        ({"scan_topics": ["robot 1/scan"]}, "'robot 1/scan' is not a valid topic name"),
        ({"anchors": "missing.csv"}, "missing.csv"),
    ],
)
def test_a_bad_parameter_ends_it_with_one_line(graph, parameters, cause):
    process = graph.start("ap_learner", **parameters)
    assert process.wait() == 2
    assert cause in process.output and len(process.output.splitlines()) == 1


def test_the_papers_method_without_torch_is_refused_at_start(graph, monkeypatch):
    (graph.folder / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(graph.folder), prepend=os.pathsep)
    process = graph.start("ap_learner", method="paper")
    assert process.wait() == 2
    assert "pip install torch" in process.output and len(process.output.splitlines()) == 1
