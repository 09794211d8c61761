"""Which maps the localizer takes, and what rviz gets to see of them."""

from dataclasses import replace

import numpy as np
from nav_msgs.msg import Path
from support.node_rigs import SITE, Localizer, error_m, map_file, place_of, record, true_map
from support.ros import values
from visualization_msgs.msg import Marker, MarkerArray

from ftm_localization.formats.maps.multipath import layer_to_message
from ftm_localization.formats.messages import map_to_message
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.multipath import MultipathLayer
from ftm_localization.ros.factory import make
from ftm_localization.ros.markers import map_markers
from ftm_localization.ros.topics import LATCHED
from ftm_localization.simulation.agent import robot
from ftm_msgs import msg

RUN = record(robot(), duration_s=90)
SCANS, TRUTH = RUN.scans, RUN.tracks["robot"]
LAYER = MultipathLayer(1.0, np.array([1], "u8"), np.array([[0, 0]]), *np.ones((3, 1)))


def shifted(ap_map, east_m, **changes):
    aps = [
        replace(ap, position=(ap.position[0] + east_m, ap.position[1]))
        for ap in ap_map.access_points
    ]
    return replace(ap_map, access_points=tuple(aps), **changes)


def map_health(graph, text):
    return values(graph.health("ekf_localizer: map", lambda status: text in status.message))


def drawn(arrays):
    """What a display shows after these arrays, by namespace."""
    shown = {}
    for marker in (marker for array in arrays for marker in array.markers):
        if marker.action == Marker.DELETEALL:
            shown.clear()
        else:
            assert (marker.ns, marker.id) not in shown
            shown[marker.ns, marker.id] = marker
    return {ns: [m for m in shown.values() if m.ns == ns] for ns, _ in shown}


def test_a_revision_does_not_jump_and_another_id_starts_over(graph):
    localizer = Localizer(graph, map="", use_odometry=True)
    map_health(graph, "No map on /ftm/ap_map")
    localizer.player.send(SCANS[:10])
    assert localizer.tf == localizer.poses == []
    localizer.give(true_map())
    before = localizer.track(SCANS[10:80])
    localizer.give(shifted(true_map(), 0.3, revision=1))
    after = localizer.track(SCANS[80:81])
    moved_m = place_of(after) - place_of(before) - (TRUTH.pose[80, :2] - TRUTH.pose[79, :2])
    assert np.linalg.norm(moved_m) < 0.45

    localizer.give(shifted(true_map("elsewhere"), 500.0))
    assert localizer.states[-1].state == "initializing"
    localizer.track(SCANS[81:])
    assert min(place_of(pose)[0] for pose in localizer.poses) > 450


def test_it_keeps_its_map_without_the_learner_and_refuses_maps_that_do_not_belong(graph):
    localizer = Localizer(graph, map="", use_odometry=True)
    localizer.give(true_map())
    localizer.offer(shifted(true_map(), 50.0, frame_id="other", revision=1))
    map_health(graph, "is a map of frame 'other'")
    localizer.give(true_map(revision=2))
    rival = graph.publisher(msg.ApMap, "ftm/ap_map", LATCHED)
    damaged = map_to_message(true_map(revision=3), make)
    damaged.access_points[0].status = "nonsense"
    rival.publish(damaged)
    map_health(graph, "nonsense")
    rival.publish(map_to_message(shifted(true_map("rival"), 50.0), make))
    assert map_health(graph, "Two learners")["map id"] == "site"
    graph.node.destroy_publisher(rival)
    assert map_health(graph, "Following")["map id"] == "site"
    localizer.end_broadcast()
    assert map_health(graph, "The learner is gone")["revision"] == "2"
    assert error_m(localizer.track(SCANS), TRUTH) < 1.0


def test_a_layer_joins_only_the_map_of_its_id(graph):
    localizer = Localizer(graph, map="")
    layers = graph.publisher(msg.Multipath, "ftm/multipath", LATCHED)

    def until_layered(expected):
        graph.health("ekf_localizer: map", lambda s: values(s)["multipath layer"] == str(expected))

    layers.publish(layer_to_message(LAYER, "second", make))
    localizer.give(true_map("first"))
    until_layered(False)
    localizer.give(true_map("second"))
    until_layered(True)
    localizer.give(true_map("third"))
    until_layered(False)


def test_with_a_file_it_takes_only_revisions_of_that_map(graph):
    localizer = Localizer(graph, map=map_file(graph, true_map(multipath=LAYER, stamp_s=100.0)))
    localizer.offer(true_map("another"))
    assert map_health(graph, "is ignored")["map id"] == "site"
    localizer.offer(true_map(revision=4, stamp_s=99.0))
    assert map_health(graph, "is older")["revision"] == "0"
    localizer.give(true_map(revision=5, stamp_s=101.0))
    assert map_health(graph, "Using")["multipath layer"] == "True"


def test_a_late_rviz_gets_the_map_and_a_smaller_map_leaves_nothing_stale(graph):
    localizer = Localizer(graph, map="", use_odometry=True, use_sim_time=True)
    localizer.give(true_map())
    pose = localizer.track(SCANS)
    arrays = graph.listen(MarkerArray, "ftm/markers", LATCHED)
    devices = graph.listen(MarkerArray, "ftm/device_markers")
    paths = graph.listen(Path, "ftm/path", LATCHED)
    graph.until(lambda: arrays and devices and paths)
    assert [m.text for m in drawn(arrays)["names"]] == [ap.bssid for ap in SITE.access_points]
    assert len(paths[-1].poses) > 30
    assert [m.text for m in drawn(devices)["device_names"]] == ["robot"]
    for circle in drawn(devices)["ranges"]:
        centre = (circle.pose.position.x, circle.pose.position.y)
        assert abs(np.linalg.norm(place_of(pose) - centre) - circle.points[0].x) < 5.0

    localizer.give(true_map("smaller", access_points=true_map().access_points[:3]))
    graph.until(lambda: len(drawn(arrays)["names"]) == len(drawn(arrays)["access_points"]) == 3)
    graph.until(lambda: not paths[-1].poses and not drawn(devices))
    later = graph.listen(MarkerArray, "ftm/markers", LATCHED)
    assert len(drawn(graph.until(lambda: later))["names"]) == 3


def test_an_ambiguous_ap_shows_its_ellipse_its_other_place_and_where_to_go():
    ambiguous = AccessPoint(
        "02:00:00:00:00:01", ApStatus.AMBIGUOUS, (5, 3), None, (1, 0, 4), alternative=(5, -3)
    )
    shown = drawn([map_markers(ApMap((ambiguous, AccessPoint("02:00:00:00:00:02"))))])
    assert [m.text for m in shown["names"]] == ["02:00:00:00:00:01\nambiguous"]
    (ellipse,) = shown["ellipses"]
    assert np.allclose([ellipse.scale.x, ellipse.scale.y], [4 * 2.448, 2 * 2.448])
    assert np.allclose([ellipse.pose.orientation.z, ellipse.pose.orientation.w], 0.5**0.5)
    assert shown["alternatives"][0].pose.position.y == -3.0
    assert shown["next_stop"][0].pose.position.y == 3.0
