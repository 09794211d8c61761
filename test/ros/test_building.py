"""A robot takes the lift, with the nodes as separate processes."""

import socket

from std_msgs.msg import Int32
from support.node_rigs import EVERY_LATCHED, Learner, Localizer, Player, error_m, record
from support.outlet import line
from support.ros_driver import listen_to_running, port_of
from visualization_msgs.msg import MarkerArray

from ftm_localization.ros.topics import scan_qos
from ftm_localization.simulation.agent import robot
from ftm_localization.simulation.site import make_building
from ftm_msgs.msg import RangeScan

SITE = make_building("hall", 2, 6, 4, seed=1, slab_db=(15, 15))


def test_a_robot_maps_two_floors_and_is_followed_up_the_lift(graph):
    learner = Learner(graph, SITE, solve_period=3600.0)
    Player(graph).send(record(robot(scan_period_s=1.0), duration_s=360, site=SITE).scans)
    learner.do("flush")
    graph.until(lambda: len(learner.maps[-1].access_points) == len(SITE.access_points))
    floors = {ap.bssid: ap.floor for ap in learner.maps[-1].access_points if ap.has_floor}
    assert floors == {ap.bssid: ap.floor for ap in SITE.access_points}
    assert learner.process.stop() == 0

    markers = graph.listen(MarkerArray, "ftm/markers", EVERY_LATCHED)
    localizer = Localizer(graph, map=learner.path, use_odometry=True)
    run = record(robot(), duration_s=100, site=SITE, seed=1)
    localizer.player.greet(run.scans[0])
    assert error_m(localizer.track(run.scans[1:]), run.tracks["robot"]) < 1.0
    graph.until(lambda: (localizer.states[-1].state, localizer.states[-1].floor) == ("ok", 1))
    followed = [state.floor for state in localizer.states if state.state == "ok"]
    assert followed == sorted(followed) and followed[0] == 0
    assert "lost" not in {state.state for state in localizer.states}

    graph.until(lambda: markers and markers[-1].markers[1:])
    heights = {m.ns: m.pose.position.z for m in markers[-1].markers if "access_points" in m.ns}
    assert heights["floor 1/access_points"] > heights["floor 0/access_points"] + 3


def test_a_robot_says_its_floor_by_parameter_and_then_by_topic(graph):
    driver = graph.start("ranging_driver", port=0, device_floor=2)
    scans = listen_to_running(graph, RangeScan, "ftm/scan", scan_qos())
    floors, sent_ms = graph.publisher(Int32, "ftm/floor"), iter(range(6000, 10**9, 100))
    with socket.create_connection(("127.0.0.1", port_of(graph, driver))) as phone:

        def states(floor):
            phone.sendall(line(sent_ms=next(sent_ms)))
            return scans and (scans[-1].floor if scans[-1].has_floor else None) == floor

        graph.until(lambda: states(2))
        floors.publish(Int32(data=-1))
        graph.until(lambda: states(-1))
        floors.publish(Int32(data=2**31 - 1))
        graph.until(lambda: states(None))
    assert scans[0].floor == 2 and "Traceback" not in driver.output
