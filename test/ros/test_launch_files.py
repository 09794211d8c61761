"""The launch and configuration files against the installed nodes, and under `ros2 launch`."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from support.node_rigs import anchors_file, is_alive, record, status_of
from tf2_msgs.msg import TFMessage

from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.ranges.ranges_csv import write_ranges

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "launch").glob("*.xml"))
NODES = ("ranging_driver", "ap_learner", "ekf_localizer")
# The part of Humble's XML that these files may use.
HUMBLE_ATTRIBUTES = {
    "launch": set(),
    "arg": {"name", "default", "description", "value"},
    "let": {"name", "value", "if", "unless"},
    "include": {"file"},
    "node": {"pkg", "exec", "name", "namespace", "output", "args", "if"},
    "param": {"name", "value", "type", "from"},
    "remap": {"from", "to"},
}
HUMBLE_SUBSTITUTIONS = {
    "var",
    "eval",
    "command",
    "dirname",
    "find-pkg-share",
    "find-pkg-prefix",
    "exec-in-pkg",
}


def included(include):
    return ROOT / "launch" / include.get("file").removeprefix("$(dirname)/")


def variables(path):
    if path.suffix == ".py":
        assert path.is_file()
        return set()
    launch = ElementTree.parse(path).getroot()
    own = {element.get("name") for element in launch if element.tag in ("arg", "let")}
    return own.union(*(variables(included(include)) for include in launch.iter("include")))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_launch_file_is_valid_on_humble_and_names_only_what_exists(path):
    text, launch = path.read_text(), ElementTree.parse(path)
    for element in launch.iter():
        assert set(element.attrib) <= HUMBLE_ATTRIBUTES[element.tag]
    assert set(re.findall(r"\$\(([\w-]+)", text)) <= HUMBLE_SUBSTITUTIONS
    assert set(re.findall(r"\$\(var (\w+)\)", text)) <= variables(path)
    for include in launch.iter("include"):
        assert {argument.get("name") for argument in include} <= variables(included(include))
    for shared in re.findall(r"find-pkg-share ftm_localization\)/([\w./]+)", text):
        assert (ROOT / shared).is_file()


def test_the_installed_nodes_declare_every_parameter_that_the_files_set(graph):
    given = {name: set() for name in NODES}
    for path in FILES:
        for node in ElementTree.parse(path).iterfind("node[@pkg='ftm_localization']"):
            given[node.get("exec")] |= {p.get("name") for p in node.iterfind("param[@name]")}
    example = yaml.safe_load((ROOT / "config" / "params.yaml").read_text())
    assert set(example) == {f"/**/{name}" for name in NODES}
    for name in NODES:
        graph.start(name, port=0)
    for name in NODES:
        declared = set(graph.call(ListParameters, f"{name}/list_parameters").result.names)
        settings = example[f"/**/{name}"]["ros__parameters"]
        assert given[name] and given[name] | set(settings) <= declared
        assert not given[name] & set(settings), "the file would override a launch argument"
        defaults = graph.call(GetParameters, f"{name}/get_parameters", names=list(settings)).values
        assert list(map(parameter_value_to_python, defaults)) == list(settings.values())


def test_the_example_anchors_are_read_with_their_names():
    anchors = read_map(ROOT / "config" / "anchors.csv").access_points
    assert len(anchors) == 4 and all(ap.survey and ap.name for ap in anchors)


needs_ros2 = pytest.mark.skipif(
    not shutil.which("ros2"), reason="needs ros2 launch, in a sourced workspace"
)
LAUNCHES = ["robot", "server", "replay", "demo"]


def start_launch(graph, name, **changes):
    folder = graph.folder
    write_ranges(folder / "walk.csv", record(duration_s=120).scans)
    (folder / "params.yaml").write_text("/**: {ros__parameters: {port: 0}}")
    arguments = {"rviz": "false", "namespace": "site", "params_file": folder / "params.yaml"}
    arguments |= {"map": folder / "map.yaml", "rate": 50}
    if name != "demo":
        arguments |= {"anchors": anchors_file(graph), "bag": folder / "walk.csv"}
    given = [f"{key}:={value}" for key, value in (arguments | changes).items()]
    return graph.run(["ros2", "launch", "ftm_localization", f"{name}.launch.xml", *given], "launch")


def left_behind(launch):
    """The processes of its session that are still alive."""
    pids = (int(folder.name) for folder in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if status_of(pid)[3:4] == [str(launch.popen.pid)] and is_alive(pid)]


@needs_ros2
@pytest.mark.parametrize("name", LAUNCHES)
def test_ros2_launch_runs_the_nodes_until_ctrl_c_or_the_end_of_the_recording(graph, name):
    tf, launch = graph.listen(TFMessage, "/tf"), start_launch(graph, name)
    if name in ("replay", "demo"):
        graph.until(lambda: tf and not launch.running, timeout_s=300)
        assert read_map(graph.folder / "map.yaml").map_id
    else:
        for status in ("ranging_driver: source", "ap_learner: scans", "ekf_localizer: scans"):
            graph.health(f"site/{status}")
    assert launch.stop() == 0
    assert launch.output.count("process has finished cleanly") == len(NODES)
    assert "Traceback" not in launch.output and not left_behind(launch)


@needs_ros2
@pytest.mark.parametrize("name", LAUNCHES)
@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"learn": "false", "map": "stie.yaml"}, "stie.yaml"),
        ({"anchors": "ancors.csv"}, "ancors.csv"),
        ({"params_file": "parms.yaml"}, "parms.yaml"),
        ({"rviz": "true"}, "rviz2"),
        ({"device_height": "tall", "autostart": "soon"}, "must be of type"),
    ],
    ids=["map", "anchors", "params", "rviz", "number"],
)
def test_ros2_launch_fails_on_what_is_missing_and_leaves_no_process(graph, name, changes, named):
    if named == "rviz2" and shutil.which("rviz2"):
        pytest.skip("rviz2 is installed")
    launch = start_launch(graph, name, **changes)
    assert launch.wait() != 0
    assert named in launch.output.lower() and not left_behind(launch)
