"""The localizer in AMCL's place: its lifecycle, AMCL's names, and handing over while it runs."""

import json
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_srvs.srv import Empty
from support.node_rigs import (
    START_S,
    Localizer,
    error_m,
    map_file,
    place_of,
    record,
    stamp_of,
    true_map,
)
from tf2_msgs.msg import TFMessage

from ftm_localization.ros.pose_messages import transform_to_message
from ftm_localization.ros.topics import LATCHED
from ftm_localization.simulation.agent import robot

RUN = record(robot(route=[(3, 3), (21, 3), (21, 9)]), duration_s=70)
SCANS, TRUTH = RUN.scans, RUN.tracks["robot"]


def parked(place):
    return record(robot(route=[place]), duration_s=10, start_s=START_S + 500).scans


def change(graph, name):
    transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
    return graph.call(ChangeState, "amcl/change_state", transition=transition).success


def stage(graph, node="amcl"):
    return graph.call(GetState, f"{node}/get_state").current_state.label


def set_parameter(graph, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return graph.call(SetParameters, "ekf_localizer/set_parameters", parameters=parameters).results[
        0
    ]


def test_a_lifecycle_manager_brings_it_up_and_down_with_a_bond(graph):
    beats = graph.listen(pytest.importorskip("bond.msg").Status, "bond")
    localizer = Localizer(graph, remap={"__node": "amcl"}, use_odometry=True, autostart=False)
    assert stage(graph) == "unconfigured"
    assert not change(graph, "ACTIVATE")
    assert change(graph, "CONFIGURE") and stage(graph) == "inactive"
    localizer.player.send(SCANS[:60])
    assert "not active" in localizer.until_state("initializing").cause
    assert localizer.poses == localizer.tf == beats == []

    assert change(graph, "ACTIVATE") and stage(graph) == "active"
    assert error_m(localizer.track(SCANS[60:61]), TRUTH) < 1.0
    localizer.until_state("ok")
    graph.until(lambda: localizer.tf and len(beats) > 3)
    assert {(beat.id, beat.active) for beat in beats} == {("amcl", True)}

    assert change(graph, "DEACTIVATE")
    localizer.until_state("initializing")
    graph.until(lambda: not beats[-1].active)
    counts = len(localizer.poses), len(localizer.tf)
    localizer.player.send(SCANS[61:120])
    graph.spin(0.5)
    assert (len(localizer.poses), len(localizer.tf)) == counts

    # Nav2's reset, and a second start-up, with the robot standing still.
    assert all(change(graph, name) for name in ("CLEANUP", "CONFIGURE", "ACTIVATE"))
    localizer.track(SCANS[120:])
    localizer.until_state("ok")
    graph.until(lambda: beats[-1].active)
    assert beats[-1].instance_id != beats[0].instance_id
    assert change(graph, "ACTIVE_SHUTDOWN") and stage(graph) == "finalized"
    assert localizer.process.stop() == 0
    assert "Traceback" not in localizer.process.output


def test_it_takes_amcls_parameters_and_names_those_that_it_lacks(graph):
    x, y, yaw = TRUTH.pose[-1].tolist()
    amcl = {"set_initial_pose": True, "alpha1": 0.2, "max_particles": 2000}
    amcl |= {"initial_pose.x": x, "initial_pose.y": y, "initial_pose.yaw": yaw, "initial_pose.z": 0}
    localizer = Localizer(graph, map="", use_odometry=True, publish_amcl_pose=True, **amcl)
    scans = parked((x, y))
    localizer.player.send(scans[:4])
    graph.health("ekf_localizer: tracking", lambda status: "no map" in status.message)
    localizer.give(true_map())
    pose = localizer.track(scans[4:])
    localizer.until_state("ok")
    late = graph.listen(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
    assert graph.until(lambda: late)[-1] == pose
    assert np.linalg.norm(place_of(pose) - (x, y)) < 1.0
    graph.call(Empty, "request_nomotion_update")
    assert stage(graph, "ekf_localizer") == "active"
    assert "unknown, and ignored: alpha1, max_particles" in localizer.process.output


def test_a_supervisor_hands_tf_over_while_it_runs(graph):
    localizer = Localizer(graph, use_odometry=True, tf_broadcast=False)
    localizer.track(SCANS[:60])
    assert localizer.tf == []
    assert set_parameter(graph, "transform_tolerance", 3).successful
    assert set_parameter(graph, "tf_broadcast", True).successful
    assert stamp_of(graph.until(lambda: localizer.transforms)[0]) >= SCANS[59].stamp_s + 3
    assert set_parameter(graph, "tf_broadcast", False).successful
    assert set_parameter(graph, "degraded_sigma", 0.1).successful
    localizer.track(SCANS[60:62])
    localizer.until_state("degraded")
    localizer.tf.clear()
    localizer.track(SCANS[62:80])
    assert localizer.tf == []
    assert "must be from 0.1" in set_parameter(graph, "degraded_sigma", -1.0).reason
    assert "read-only" in set_parameter(graph, "odom_frame_id", "other").reason


def test_it_resumes_after_a_power_cut_unless_it_was_carried_off(graph):
    path, place = graph.folder / "pose.json", tuple(TRUTH.pose[-1, :2])
    first = Localizer(graph, use_odometry=True, pose_file=path)
    before = first.track(SCANS)
    graph.until(
        lambda: (
            path.exists()
            and abs(json.loads(path.read_text()).get("pose", [0, 0])[1] - place_of(before)[1])
            < 1e-6
        )
    )
    saved = path.read_bytes()
    assert first.process.stop() == 0

    for at, resumes in ((place, True), ((place[0] - 5, place[1]), False)):
        path.write_bytes(saved)
        again = Localizer(graph, use_odometry=True, pose_file=path)
        again.player.greet(replace(parked(at)[0], sequence=1000))
        again.tf.clear()
        pose = again.track(parked(at)[1:])
        if resumes:
            again.until_state("ok")
            graph.until(lambda again=again: again.tf)
            assert pose.pose.pose.orientation.z == pytest.approx(
                before.pose.pose.orientation.z, abs=0.02
            )
        else:
            graph.until(lambda again=again: "heading is unknown" in again.states[-1].cause)
            assert again.tf == [] and "ok" not in [state.state for state in again.states]
        assert np.linalg.norm(place_of(pose) - at) < 1.5
        assert again.process.stop() == 0


def test_a_pose_file_that_is_something_else_is_refused_and_kept(graph):
    path = map_file(graph)
    content = path.read_bytes()
    process = graph.start("ekf_localizer", map=path, use_odometry=True, pose_file=path)
    assert process.wait() == 2 and "is not a saved pose" in process.output
    assert path.read_bytes() == content


def test_odometry_in_another_frame_is_named(graph):
    localizer = Localizer(graph, use_odometry=True)
    tf = graph.publisher(TFMessage, "/tf", subscribers=2)
    localizer.track(SCANS[:60])
    tree = [transform_to_message(START_S, "odom_combined", "base_link", (0, 0, 0))]
    graph.node.create_timer(0.1, lambda: tf.publish(TFMessage(transforms=tree)))
    status = graph.health("ekf_localizer: tf", lambda status: status.level == status.ERROR)
    assert "odom_combined" in status.message and "odom_frame_id" in status.message
