"""The launch and configuration files against the installed nodes, and under `ros2 launch`."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from support.node_rigs import anchors_file, record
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
    "node": {"pkg", "exec", "namespace", "output", "args", "if"},
    "param": {"name", "value", "type", "from"},
    "remap": {"from", "to"},
}
HUMBLE_SUBSTITUTIONS = {"var", "eval", "command", "dirname", "find-pkg-share", "exec-in-pkg"}


def included(include):
    return ROOT / "launch" / include.get("file").removeprefix("$(dirname)/")


def variables(path):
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


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs ros2 launch, in a sourced workspace")
@pytest.mark.parametrize("name", ["robot", "server", "replay", "demo"])
def test_ros2_launch_starts_the_nodes_and_ctrl_c_stops_them(graph, tmp_path, name):
    write_ranges(tmp_path / "walk.csv", record(duration_s=120).scans)
    (tmp_path / "params.yaml").write_text("/**: {ros__parameters: {port: 0}}")
    arguments = ["rviz:=false", "namespace:=site", f"params_file:={tmp_path}/params.yaml"]
    arguments += [f"map:={tmp_path}/map.yaml", "rate:=50"]
    if name != "demo":
        arguments += [f"anchors:={anchors_file(graph)}", f"bag:={tmp_path}/walk.csv"]
    tf = graph.listen(TFMessage, "/tf")
    command = ["ros2", "launch", "ftm_localization", f"{name}.launch.xml", *arguments]
    launch = graph.run(command, "launch")
    for status in ("ranging_driver: source", "ap_learner: scans", "ekf_localizer: scans"):
        graph.health(f"site/{status}")
    if name in ("replay", "demo"):
        graph.until(lambda: tf and "The learner says" in launch.output)
        assert read_map(tmp_path / "map.yaml").map_id
    assert launch.stop() == 0
    assert launch.output.count("process has finished cleanly") == len(NODES)
    assert "Traceback" not in launch.output
