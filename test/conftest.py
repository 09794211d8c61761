"""What every test shares: the real recordings, hypothesis's profile and the optional extras."""

import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

# Without this, a message's field of the wrong type arrives as garbage and raises nothing.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

NEEDED_BY_MARKER = {"ros": "rclpy", "paper": "torch"}
MISSING = {m: name for m, name in NEEDED_BY_MARKER.items() if not importlib.util.find_spec(name)}
ROS_TESTS = Path(__file__).parent / "ros"

# These import rclpy as they are collected.
collect_ignore = [str(ROS_TESTS)] if "ros" in MISSING else []


def pytest_report_header():
    return [
        f"{name} is not installed: the {marker} tests do not run"
        for marker, name in MISSING.items()
    ]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if ROS_TESTS in item.path.parents:
            item.add_marker(pytest.mark.ros)
        for marker, name in MISSING.items():
            if item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=f"needs {name}"))


@pytest.fixture(scope="session")
def cases():
    """The folder of real recordings with ground truth, one subfolder each."""
    folder = os.environ.get("FTM_CASES")
    if not folder:
        pytest.skip("needs real recordings: set FTM_CASES to their folder")
    return Path(folder).resolve()


@pytest.fixture
def graph(tmp_path):
    """A ROS domain of the test's own, in which to start nodes and probe them."""
    from support.ros import Graph

    with Graph(tmp_path) as graph:
        yield graph
