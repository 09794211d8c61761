"""Playing a recording through the three real nodes, and watching what they publish."""

from __future__ import annotations

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Float32
from std_srvs.srv import Trigger

from ftm_localization.errors import FtmError
from ftm_localization.formats.messages import pose_from_message
from ftm_localization.model.pose import PoseSeries
from ftm_localization.ros.processes import node_command, private_domain
from ftm_localization.ros.topics import FLUSH_SERVICE, LATCHED, PROGRESS_TOPIC, SCAN_QUEUE_DEPTH
from ftm_msgs.msg import State

POLL_S = 0.1
START_TIMEOUT_S, STOP_TIMEOUT_S = 60.0, 10.0
Processes = Mapping[str, "subprocess.Popen[bytes]"]


def play_through_nodes(
    parameters: Mapping[str, Mapping[str, object]], log: Path, report: Callable[[float], None]
) -> tuple[PoseSeries, int]:
    """Run each executable with its parameters until the learner has flushed.

    Returns the poses that came in the state `ok`, and the number of the others.
    """
    with private_domain(), _running(parameters, log) as processes, _watcher() as node:
        states: list[State] = [State()]
        poses: list[tuple[PoseWithCovarianceStamped, bool]] = []
        shares: list[Float32] = []
        node.create_subscription(State, "ftm/state", states.append, LATCHED)
        node.create_subscription(
            PoseWithCovarianceStamped,
            "ftm/pose",
            lambda pose: poses.append((pose, states[-1].state == State.OK)),
            SCAN_QUEUE_DEPTH,
        )
        node.create_subscription(Float32, PROGRESS_TOPIC, shares.append, LATCHED)
        flush = node.create_client(Trigger, FLUSH_SERVICE)

        def spin() -> None:
            rclpy.spin_once(node, timeout_sec=POLL_S)
            for name, process in processes.items():
                if process.poll() is not None:
                    raise FtmError(f"{name} ended with status {process.returncode}: see {log}")

        deadline_s = time.monotonic() + START_TIMEOUT_S
        while not (shares and flush.service_is_ready()):
            spin()
            if time.monotonic() > deadline_s:
                raise FtmError("the nodes do not find each other: let UDP through on loopback")
        while shares[-1].data < 1:
            spin()
            report(shares[-1].data)
        answer = flush.call_async(Trigger.Request())
        while not answer.done():
            spin()
    if not answer.result().success:
        raise FtmError(f"the learner could not finish: {answer.result().message}")
    trusted = [pose_from_message(pose) for pose, ok in poses if ok]
    if not trusted:
        raise FtmError(
            "the localizer never trusted a pose: give the learner time with a lower rate"
        )
    stamp_s, pose = zip(*trusted)
    return PoseSeries(np.array(stamp_s), np.array(pose)), len(poses) - len(trusted)


@contextlib.contextmanager
def _running(parameters: Mapping[str, Mapping[str, object]], log: Path) -> Iterator[Processes]:
    processes = {}
    with log.open("wb") as output:
        try:
            for name, own in parameters.items():
                command = node_command(name, own)
                processes[name] = subprocess.Popen(command, stdout=output, stderr=output)
            yield processes
        finally:
            for process in processes.values():
                process.terminate()
            for process in processes.values():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_TIMEOUT_S)
                process.kill()


@contextlib.contextmanager
def _watcher() -> Iterator[Node]:
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield Node("ftm_demo")
    finally:
        rclpy.shutdown()
