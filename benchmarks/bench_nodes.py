"""The running nodes: latency from scan to tf, load once settled, and the map broadcast."""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.serialization import serialize_message
from std_srvs.srv import Trigger
from support.live_device import LiveDevice
from support.node_rigs import Learner, Localizer, Player, status_of, true_map
from support.ros import Graph
from tf2_msgs.msg import TFMessage

from ftm_localization.formats.maps.multipath import layer_to_message
from ftm_localization.formats.messages import map_to_message, scan_to_message
from ftm_localization.model.calibration import Device
from ftm_localization.model.multipath import MAX_ENTRIES, MultipathLayer
from ftm_localization.ros.factory import make
from ftm_localization.ros.topics import LATCHED, scan_qos
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site
from ftm_msgs.msg import Multipath, RangeScan

SITE = make_site("hall", aps=14, anchors=4, seed=11)
SCAN_PERIOD_S = 0.2
SURVEY_S = 600.0
PAUSE_S = 0.02  # between two timed scans, so that each finds its node idle


def relay() -> None:
    """The least that any localizer in rclpy must do."""

    def answer(scan: RangeScan) -> None:
        transform = TransformStamped(header=scan.header, child_frame_id="odom")
        publisher.publish(TFMessage(transforms=[transform]))

    rclpy.init()
    node = rclpy.create_node("relay")
    publisher = node.create_publisher(TFMessage, "relay/tf", 100)
    node.create_subscription(RangeScan, "relay/scan", answer, scan_qos())
    rclpy.spin(node)


def _stopwatch(graph: Graph, scan_topic: str, tf_topic: str) -> Callable[[RangeScan], float]:
    arrivals_s: list[float] = []
    graph.node.create_subscription(
        TFMessage, tf_topic, lambda _: arrivals_s.append(time.perf_counter()), 100
    )
    publisher = graph.publisher(RangeScan, scan_topic, scan_qos())
    graph.until(lambda: graph.node.count_publishers(tf_topic))

    def timed(scan: RangeScan) -> float:
        graph.spin(PAUSE_S)
        arrivals_s.clear()
        sent_s = time.perf_counter()
        publisher.publish(scan)
        graph.until(lambda: arrivals_s or time.perf_counter() > sent_s + 1)
        return arrivals_s[0] - sent_s if arrivals_s else np.nan

    return timed


def latency(graph: Graph, count: int) -> None:
    """The localizers use the learner's map and layer, while it solves again and again."""
    learner = Learner(graph, SITE, scan_topics=["survey"])
    Player(graph, topic="survey").send(simulate(SITE, [robot("surveyor")], SURVEY_S).scans)
    learner.do("flush")
    flush = graph.node.create_client(Trigger, "ap_learner/flush")
    graph.run([sys.executable, "-m", "benchmarks.bench_nodes", "--relay"], "relay")
    bare = _stopwatch(graph, "relay/scan", "relay/tf")
    for agent in (Agent(scan_period_s=SCAN_PERIOD_S), robot(scan_period_s=SCAN_PERIOD_S)):
        remap = {"__ns": f"/{agent.device}", "/tf": "tf"}
        remap |= {topic: f"/{topic}" for topic in ("ftm/ap_map", "ftm/multipath")}
        graph.start("ekf_localizer", remap=remap, use_odometry=agent.base != "walker")
        ours = _stopwatch(graph, f"{agent.device}/ftm/scan", f"{agent.device}/tf")
        graph.health(f"{agent.device}/ekf_localizer: map", lambda s: "Following" in s.message)
        scans = simulate(SITE, [agent], count * SCAN_PERIOD_S, seed=1).scans
        solving, times_s = flush.call_async(Trigger.Request()), []
        for number, message in enumerate([scan_to_message(scan, make) for scan in scans]):
            solving = flush.call_async(Trigger.Request()) if solving.done() else solving
            order = 1 if number % 2 else -1  # they take turns to go first
            times_s.append([timed(message) for timed in (ours, bare)[::order]][::order])
        median_ms, high_ms = 1000 * np.nanpercentile(times_s, (50, 99), axis=0)
        print(
            f"| scan to tf while the learner solves | a {agent.device}, {count} scans "
            f"| median {median_ms[0]:.2f} ms, 99% {high_ms[0]:.1f} ms "
            f"| {median_ms[0] / median_ms[1]:.1f} times a bare relay's {median_ms[1]:.2f} ms |"
        )


def _cpu_s(pid: int) -> float:
    return sum(map(int, status_of(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def _memory_mb(pid: int, kind: str) -> float:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.findall(rf"^{kind}:\s+(\d+)", rollup, re.MULTILINE)[0]) * 1024 / 1e6


def settled_load(graph: Graph, agent: Agent, duration_s: float) -> None:
    scans = simulate(SITE, [agent], SURVEY_S + duration_s + 60).scans
    surveyed = round(SURVEY_S / SCAN_PERIOD_S)
    learner = Learner(graph, SITE)
    Player(graph).send(scans[:surveyed])
    learner.do("flush")
    odometry_hz = 0 if agent.base == "walker" else 20
    localizer = graph.start("ekf_localizer", use_odometry=bool(odometry_hz))
    transforms = graph.listen(TFMessage, "/tf")
    for subscription in list(graph.node.subscriptions):
        if subscription.topic_name.endswith("/receipt"):  # only a player asks for these
            graph.node.destroy_subscription(subscription)
    device = LiveDevice(graph, scans[surveyed:], odometry_hz=odometry_hz)
    device.until(lambda: transforms)
    nodes = {"driver": device.driver, "learner": learner.process, "localizer": localizer}
    pids = {name: process.popen.pid for name, process in nodes.items()}
    (pids["solver"],) = learner.solvers()
    before_s = {name: _cpu_s(pid) for name, pid in pids.items()}
    device.run(duration_s)
    percent = {
        name: 100 * (_cpu_s(pid) - before_s[name]) / duration_s for name, pid in pids.items()
    }
    rss_mb, pss_mb = (sum(_memory_mb(p, kind) for p in pids.values()) for kind in ("Rss", "Pss"))
    odometry = f", {odometry_hz} Hz odometry" if odometry_hz else ""
    print(
        f"| the three nodes, settled | a {agent.device}, 5 scans a second{odometry} "
        f"| {sum(percent.values()):.1f}% of a core, {rss_mb:.0f} MB RSS, {pss_mb:.0f} MB PSS "
        f"| {', '.join(f'{name} {share:.1f}%' for name, share in percent.items())} |"
    )


def broadcast(graph: Graph) -> None:
    """From a map in the sender's memory until the localizer's state names it."""
    localizer = Localizer(graph, map="")
    layers = graph.publisher(Multipath, "ftm/multipath", LATCHED)
    rng = np.random.default_rng(0)
    for aps in (10, 300, 2000):
        devices = tuple(Device(f"phone{index}") for index in range(aps // 10))
        ap_map = true_map(site=make_site("campus", aps, 4), devices=devices)
        cells = min(150 * aps, MAX_ENTRIES)
        owners = np.sort(rng.integers(aps, size=cells)).astype(np.uint64) + np.uint64(2 << 40)
        places = rng.integers(500, size=(cells, 2))
        layer = MultipathLayer(1.0, owners, places, *rng.uniform(0.1, 1, (3, cells)))
        times_s = []
        for attempt in range(5):
            started_s = time.perf_counter()
            layer_message = layer_to_message(layer, f"{aps}-{attempt}", make)
            layers.publish(layer_message)
            localizer.give(replace(ap_map, map_id=layer_message.map_id))
            times_s.append(time.perf_counter() - started_s)
        sizes = (_kilobytes(map_to_message(ap_map, make)), _kilobytes(layer_message))
        print(
            f"| broadcast a map and its layer | {aps} APs, {cells:,} multipath cells "
            f"| {1000 * np.median(times_s):.0f} ms | {sizes[0]:.0f} KB and {sizes[1]:.0f} KB |"
        )


def _kilobytes(message: Any) -> float:
    return len(serialize_message(message)) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, default=200, help="timed for their latency")
    parser.add_argument("--seconds", type=float, default=15.0, help="of load measured")
    parser.add_argument("--only", choices=("latency", "phone", "robot", "broadcast"))
    parser.add_argument("--relay", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.relay:
        relay()
    parts: dict[str, Callable[[Graph], None]] = {
        "latency": lambda graph: latency(graph, args.scans),
        "phone": lambda g: settled_load(g, Agent(scan_period_s=SCAN_PERIOD_S), args.seconds),
        "robot": lambda g: settled_load(g, robot(scan_period_s=SCAN_PERIOD_S), args.seconds),
        "broadcast": broadcast,
    }
    print("| what | input | result | beside |\n|---|---|---|---|")
    for name in [args.only] if args.only else parts:
        with tempfile.TemporaryDirectory() as folder, Graph(Path(folder)) as graph:
            parts[name](graph)


if __name__ == "__main__":
    main()
