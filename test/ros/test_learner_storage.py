"""Saving, resuming and the services that change the map, through the real node."""

import resource
from dataclasses import replace

import pytest
from std_srvs.srv import SetBool
from support.node_rigs import SITE, Learner, Player, anchors_file, kill, record, true_map
from support.ros import values

from ftm_localization.evaluation import ap_errors
from ftm_localization.formats.maps.map_file import map_to_text, read_map
from ftm_localization.formats.maps.map_store import read_saved, state_path
from ftm_localization.formats.messages import map_from_message
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.simulation.agent import robot
from ftm_msgs.srv import ForgetAp, LoadMap, PinAp, SaveMap

SCANS = record(robot(), duration_s=120).scans
LOCATED = ApStatus.LOCATED


def learned(graph, **parameters):
    learner = Learner(graph, solve_period=3600.0, **parameters)
    learner.player = Player(graph)
    learner.player.send(SCANS[:200])
    learner.do("flush")
    return learner


def test_with_no_path_it_saves_by_itself_and_resumes_with_its_evidence(graph):
    learner = Learner(graph, map="", save_period=0.2)
    Player(graph).send(SCANS)
    graph.until(lambda: learner.maps[-1].revision > learner.maps[0].revision)
    graph.health("ap_learner: solver", lambda status: values(status)["solving"] == "False")
    held, last = learner.ranges_held(), learner.maps[-1]
    (path,) = graph.folder.glob("ros_home/ftm_localization/*.yaml")
    graph.until(lambda: read_map(path).revision == last.revision)
    kill(learner.process)
    learner.start()
    assert learner.maps[0].map_id == last.map_id
    assert [ap.status for ap in learner.maps[0].access_points] == [
        ap.status for ap in last.access_points
    ]
    assert learner.ranges_held() >= held > 0


def test_reset_keeps_the_map_on_disk_and_load_goes_back_to_it(graph):
    learner = learned(graph)
    before, held = read_map(learner.path), learner.ranges_held()
    learner.do("reset")
    assert read_map(learner.path).map_id != before.map_id
    assert learner.ranges_held() == 0
    (kept,) = learner.path.parent.glob("map.history/*-replaced.yaml")
    assert map_to_text(read_map(kept)) == map_to_text(before)

    assert "with its evidence" in learner.do("load_map", LoadMap, path=str(kept))
    assert learner.ranges_held() == held
    graph.until(lambda: learner.maps[-1].map_id == before.map_id)
    assert read_map(learner.path).by_bssid == before.by_bssid
    refusal = learner.call("load_map", LoadMap, path="missing.yaml")
    assert not refusal.success and "missing.yaml" in refusal.message


def test_pause_forget_pin_and_save_as(graph):
    learner = learned(graph)
    held, (one, other, *_) = learner.ranges_held(), SITE.unknown
    learner.do("pause", SetBool, data=True)
    learner.player.send(SCANS[200:220])
    assert "Paused" in graph.health("ap_learner: scans").message
    assert learner.ranges_held() == held
    learner.do("pause", SetBool, data=False)
    learner.player.send(SCANS[220:])
    assert learner.ranges_held() > held

    learner.do("forget_ap", ForgetAp, bssid=one.bssid.upper().replace(":", "-"))
    learner.do("pin_ap", PinAp, bssid=other.bssid, position=[*other.position, 2.5])
    learner.do("save_map", SaveMap, path=str(graph.folder / "copy.yaml"))
    copy = read_map(graph.folder / "copy.yaml")
    assert one.bssid not in copy.by_bssid
    pinned = copy.by_bssid[other.bssid]
    assert (pinned.status, pinned.survey, pinned.survey_z) == (ApStatus.ANCHOR, other.position, 2.5)
    assert state_path(graph.folder / "copy.yaml", copy.map_id).exists()

    survey = anchors_file(graph).read_bytes()
    for name, kind, fields, cause in [
        ("forget_ap", ForgetAp, {"bssid": "02:00:00:00:99:99"}, "02:00:00:00:99:99"),
        ("pin_ap", PinAp, {"bssid": "02:00:00"}, "not a BSSID"),
        ("pin_ap", PinAp, {"bssid": other.bssid, "position": [1.0]}, "position must be"),
        ("save_map", SaveMap, {"path": str(graph.folder / "anchors.csv")}, "anchors.csv"),
    ]:
        refusal = learner.call(name, kind, **fields)
        assert not refusal.success and cause in refusal.message
    assert (graph.folder / "anchors.csv").read_bytes() == survey


def test_with_no_room_to_save_it_says_so_keeps_the_last_map_and_refuses_a_reset(graph):
    learner = learned(graph, save_period=0.2)
    good, pid = learner.path.read_bytes(), learner.process.popen.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    learner.player.send(SCANS[200:])
    fault = graph.health("ap_learner: storage", lambda status: status.level == status.ERROR)
    assert "cannot be written" in fault.message
    assert not learner.call("reset").success
    assert learner.ranges_held() > 0
    assert learner.path.read_bytes() == good
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    graph.health("ap_learner: storage", lambda status: status.level == status.OK)


def test_a_map_with_no_evidence_is_resumed_and_a_second_learner_is_refused(graph):
    path = graph.folder / "made_offline.yaml"
    path.write_text(map_to_text(true_map()))
    learner = Learner(graph, map=path)
    assert (learner.maps[0].map_id, len(learner.maps[0].access_points)) == ("site", 8)
    second = graph.start("ap_learner", map=path, remap={"__node": "second"})
    assert second.wait() == 2
    assert "in use by another learner" in second.output


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"map.yaml": map_to_text(true_map())[:400]}, "map.yaml: is cut short"),
        ({"map.yaml": "format: 4\naccess_points: []"}, "map.yaml: is a map of format 4"),
        ({"map.yaml": map_to_text(SITE.anchors)}, "map.yaml: is a survey"),
        ({"map.yaml": map_to_text(true_map(frame_id="hall"))}, "is a map of frame 'hall'"),
        (
            {"map.yaml": map_to_text(true_map()), "map.site.state.npz": "PK"},
            "map.site.state.npz: cannot be read",
        ),
    ],
)
def test_a_file_that_it_cannot_resume_is_named_and_left_alone(graph, files, cause):
    for name, text in files.items():
        (graph.folder / name).write_text(text)
    process = graph.start("ap_learner", map=graph.folder / "map.yaml")
    assert process.wait() == 2
    assert cause in process.output and len(process.output.splitlines()) == 1
    assert {name: (graph.folder / name).read_text() for name in files} == files


def test_stopping_solves_in_full_and_says_where_the_map_is(graph):
    learner = Learner(graph, solve_period=3600.0, stop_timeout=60.0)
    Player(graph).send(SCANS)
    assert learner.process.stop() == 0
    statuses = [ap.status for ap in read_map(learner.path).access_points]
    assert statuses.count(ApStatus.LOCATED) == 4
    assert f"the map is in {learner.path}. APs: 4 anchor, 4 located" in learner.process.output


def test_a_last_solve_that_takes_too_long_is_given_up_with_the_evidence_saved(graph):
    learner = Learner(graph, solve_period=3600.0, stop_timeout=0.01)
    Player(graph).send(SCANS[:20])
    assert learner.process.stop() == 0
    assert "start the learner again and call flush" in learner.process.output
    assert read_saved(learner.path).evidence


def test_a_map_in_another_frame_than_the_anchors_goes_to_the_history(graph):
    aps = (
        replace(ap, position=(ap.position[0] + 8, ap.position[1] + 5), survey=None, status=LOCATED)
        for ap in true_map().access_points
    )
    path = graph.folder / "shifted.yaml"
    path.write_text(map_to_text(replace(true_map(), access_points=tuple(aps))))
    first = Learner(graph, map=path).maps[0]
    first = map_from_message(first)
    assert first.map_id != "site"
    assert max(ap_errors(first, SITE.truth).values()) < 0.01
    graph.until(lambda: read_map(path).map_id == first.map_id)
    (kept,) = graph.folder.glob("shifted.history/*.yaml")
    assert read_map(kept).map_id == "site"


def test_anchors_in_millimetres_are_named_in_the_diagnostics(graph):
    header, *rows = anchors_file(graph).read_text().splitlines()
    cells = (row.split(",") for row in rows)
    rows = [f"{bssid},{float(x) * 1000},{float(y) * 1000},{z}" for bssid, x, y, z in cells]
    (graph.folder / "mm.csv").write_text("\n".join([header, *rows]))
    Learner(graph, anchors=graph.folder / "mm.csv", solve_period=3600.0)
    Player(graph).send(SCANS)
    fault = graph.health("ap_learner: input", lambda status: status.level == status.ERROR)
    assert "millimetres" in fault.message
