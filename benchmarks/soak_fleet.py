"""Three robots and a learner in network namespaces, through a learner restart and a partition.

Each robot runs a real driver and localizer in real time. Needs root and iproute2.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from support.live_device import LiveDevice
from support.node_rigs import anchors_file, record
from support.ros import Graph, Process
from tf2_msgs.msg import TFMessage

from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings
from ftm_localization.ros.topics import LATCHED
from ftm_localization.simulation.agent import robot
from ftm_msgs.msg import State

ROBOTS = ("robot1", "robot2", "robot3")
# The third goes on feeding the learner, so that these two have a newer map to catch up with.
CUT_OFF = ROBOTS[:2]
DRIVE_S = 900.0
REPORT_PERIOD_S = 0.25
# Inside the namespaces, which have no way out, the nodes find each other by multicast.
ON_THE_NETWORK = ["env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", "ROS_LOCALHOST_ONLY=0"]
DOMAIN = "101"  # the first that `Graph` picks, and nothing else claims it in a new namespace


@dataclass
class Figures:
    transforms_without_learner: list[int]  # of each robot
    transforms_in_partition: list[int]
    fell_behind: int  # robots that lacked the learner's revision at the partition's end
    longest_gap_s: float
    same_map_id: bool
    agreed_after_s: float


def can_make_namespaces() -> bool:
    if not shutil.which("ip") or not shutil.which("unshare"):
        return False
    command = ["unshare", "--net", "--mount", "true"]
    return subprocess.run(command, capture_output=True).returncode == 0


def soak(folder: Path, pause_s: float, partition_s: float) -> Figures:
    with _network(), Graph(folder) as graph:
        path = folder / "map.yaml"

        def start_learner() -> Process:
            return graph.start(
                "ap_learner",
                prefix=[*_on("server"), *ON_THE_NETWORK, f"ROS_DOMAIN_ID={DOMAIN}"],
                anchors=anchors_file(graph),
                map=path,
                scan_topics=[f"/{name}/ftm/scan" for name in ROBOTS],
                solve_period=2.0,
                save_period=0.5,
            )

        def reports(key: str) -> list[Any]:
            return [_last_report(process).get(key, 0) for process in robots]

        def transforms_within(duration_s: float) -> list[int]:
            before = reports("transforms")
            graph.spin(duration_s)
            return [now - then for now, then in zip(reports("transforms"), before)]

        def until_agreed(beyond_revision: int) -> None:
            def agreed() -> bool:
                graph.spin(0.1)
                saved = read_map(path)
                same = reports("map") == [[saved.map_id, saved.revision]] * len(ROBOTS)
                return same and saved.revision > beyond_revision

            graph.until(agreed)

        learner = start_learner()
        script = ["env", "-u", "ROS_DOMAIN_ID", sys.executable, "-m", "benchmarks.soak_fleet"]
        robots = [
            graph.run([*_on(name), *script, "--robot", name, "--folder", str(folder)], name)
            for name in ROBOTS
        ]
        graph.until(lambda: all(reports("transforms")) and path.exists())
        graph.spin(pause_s)
        until_agreed(0)
        learner.stop(signal.SIGKILL)
        first = read_map(path)
        without_learner = transforms_within(pause_s)
        start_learner()
        until_agreed(first.revision + 1)

        for name in CUT_OFF:
            _ip("server", f"link set {name} nomaster")
        in_partition = transforms_within(partition_s)
        missed = read_map(path).revision
        fell_behind = sum(revision < missed for _, revision in reports("map"))
        for name in CUT_OFF:
            _ip("server", f"link set {name} master site")
        healed_s = time.monotonic()
        until_agreed(missed - 1)
        return Figures(
            without_learner,
            in_partition,
            fell_behind,
            max(reports("longest_gap_s")),
            read_map(path).map_id == first.map_id,
            time.monotonic() - healed_s,
        )


def drive(name: str, folder: Path) -> None:
    """Be one robot until stopped, and print what its own tf listener and state topic see."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    (folder / name).mkdir()
    with Graph(folder / name) as graph:
        arrivals_s: list[float] = []
        graph.node.create_subscription(
            TFMessage, f"/{name}/tf", lambda _: arrivals_s.append(time.monotonic()), 100
        )
        states = graph.listen(State, f"/{name}/ftm/state", LATCHED)
        remap = {topic: f"/{topic}" for topic in ("ftm/ap_map", "ftm/multipath")}
        remap |= {"__ns": f"/{name}", "/tf": "tf"}
        graph.start("ekf_localizer", prefix=ON_THE_NETWORK, remap=remap, use_odometry=True)
        scans = record(robot(name), duration_s=DRIVE_S).scans
        device = LiveDevice(
            graph, scans, odometry_hz=10, prefix=ON_THE_NETWORK, namespace=f"/{name}"
        )
        device.until(lambda: states and arrivals_s)
        while True:
            times_s = [*arrivals_s, time.monotonic()]
            report = {
                "transforms": len(arrivals_s),
                "longest_gap_s": max(b - a for a, b in pairwise(times_s)),
                "map": [states[-1].map_id, states[-1].map_revision],
            }
            print(json.dumps(report), flush=True)
            device.run(REPORT_PERIOD_S)


def _last_report(process: Process) -> dict[str, Any]:
    lines = [line for line in process.output.splitlines() if line[:1] + line[-1:] == "{}"]
    return dict(json.loads(lines[-1])) if lines else {}


def _namespace(host: str) -> str:
    return f"ftm-{os.getpid()}-{host}"


def _on(host: str) -> list[str]:
    """A host has its own /dev/shm too, or DDS could bypass the network."""
    own_memory = ["sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    return ["ip", "netns", "exec", _namespace(host), *own_memory]


def _ip(host: str, arguments: str) -> None:
    subprocess.run(["ip", "-n", _namespace(host), *arguments.split()], check=True)


@contextlib.contextmanager
def _network() -> Iterator[None]:
    """A bridge on the server, with a cable to each robot."""
    with contextlib.ExitStack() as stack:
        for number, host in enumerate(("server", *ROBOTS), 1):
            subprocess.run(["ip", "netns", "add", _namespace(host)], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", _namespace(host)])
            if host == "server":
                _ip(host, "link add site type bridge mcast_snooping 0")
            else:
                _ip("server", f"link add {host} type veth peer name site netns {_namespace(host)}")
                _ip("server", f"link set {host} master site up")
            _ip(host, f"address add 192.0.2.{number}/24 dev site")
            _ip(host, "link set lo up")
            _ip(host, "link set site up")
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partition", type=float, default=30.0, help="in seconds")
    parser.add_argument("--robot", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.robot:
        drive(args.robot, args.folder)
    if not can_make_namespaces():
        print("the fleet is skipped: network namespaces need root and iproute2")
        return
    with tempfile.TemporaryDirectory() as folder:
        figures = soak(Path(folder), args.partition / 2, args.partition)
    print(
        f"Three robots sent {figures.transforms_without_learner} transforms with the learner dead "
        f"and {figures.transforms_in_partition} in a {args.partition:g} s partition, with a "
        f"longest gap of {figures.longest_gap_s:.2f} s. {figures.fell_behind} fell behind, "
        f"and all had the learner's revision {figures.agreed_after_s:.1f} s after it. "
        f"The map id {'stayed' if figures.same_map_id else 'changed'}."
    )
    in_time = figures.longest_gap_s < LocalizerNodeSettings().transform_tolerance
    sys.exit(not (in_time and figures.same_map_id and figures.fell_behind >= len(CUT_OFF)))


if __name__ == "__main__":
    main()
