"""Many phones on the bridge under TLS, beside a client that sends garbage and one that stalls.

Prints a table row, and exits 1 if a scan is lost, repeated or out of order.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.serialization import deserialize_message

from ftm_localization.formats.messages import stamp_seconds
from ftm_localization.formats.ranges.phone import phone_line
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.ros.processes import node_command, private_domain
from ftm_localization.ros.topics import SCAN_TOPIC, scan_qos
from ftm_localization.sources.pairing import new_pairing_text, pairing_for
from ftm_msgs.msg import RangeScan

RATE_HZ, APS = 10, 8
PATIENCE_S = 30.0


@dataclass(frozen=True)
class Result:
    sent: int
    received: int
    whole: bool  # each phone's scans came once each, in order
    delay_s: np.ndarray
    core_share: float
    memory_mb: float


def measure(phones: int, duration_s: float) -> Result:
    rounds = round(duration_s * RATE_HZ)
    with private_domain(), tempfile.NamedTemporaryFile("w+") as log, contextlib.ExitStack() as end:
        path = Path(end.enter_context(tempfile.TemporaryDirectory()), "pairing")
        path.write_text(new_pairing_text())
        pairing = pairing_for("127.0.0.1", str(path))
        settings = {"port": 0, "secret_file": str(path)}
        driver = subprocess.Popen(node_command("ranging_driver", settings), stderr=log)
        end.callback(driver.wait)
        end.callback(driver.terminate)
        rclpy.init(args=[])
        end.callback(rclpy.shutdown)
        node, arrivals = rclpy.create_node("soak"), []
        node.create_subscription(
            RangeScan, SCAN_TOPIC, lambda m: arrivals.append((time.time(), m)), scan_qos(), raw=True
        )
        executor = rclpy.get_global_executor()
        executor.add_node(node)
        port = int(_until(lambda: re.search(r"phones on .*:(\d+)", Path(log.name).read_text()))[1])
        # The first scan that comes through shows that DDS has matched the two ends.
        tls = pairing.client_tls()
        first, *links = (
            end.enter_context(tls.wrap_socket(socket.create_connection(("127.0.0.1", port))))
            for _ in range(1 + phones)
        )
        hello = _line(Scan("first", 0.0, blank_ranges(0)), pairing.secret)
        _until(lambda: first.sendall(hello) or executor.spin_once(0.1) or arrivals)
        done = threading.Event()
        end.callback(done.set)
        threading.Thread(target=_misbehave, args=(port, done), daemon=True).start()
        sender = threading.Thread(target=_send, args=(links, pairing.secret, rounds), daemon=True)
        started_s, started_cpu_s = time.monotonic(), _cpu_s(driver.pid)
        sender.start()
        while sender.is_alive():
            executor.spin_once(0.1)
        core_share = (_cpu_s(driver.pid) - started_cpu_s) / (time.monotonic() - started_s)
        while (
            sum(b"phone" in data for _, data in arrivals) < phones * rounds
            and time.monotonic() < started_s + 3 * duration_s + PATIENCE_S
        ):
            for _ in range(phones):
                executor.spin_once(0.01)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text())
    counted, delay_s = defaultdict(list), []
    for arrived_s, data in arrivals:
        if (scan := deserialize_message(data, RangeScan)).device != "first":
            counted[scan.device].append(round(1000 * scan.ranges[0].range_m))
            delay_s.append(arrived_s - stamp_seconds(scan.header.stamp))
    whole = list(counted.values()) == [list(range(rounds))] * phones
    memory_mb = int(peak[1]) / 1024
    return Result(phones * rounds, len(delay_s), whole, np.array(delay_s), core_share, memory_mb)


def _line(scan: Scan, secret: str) -> bytes:
    return phone_line(scan, secret=secret).encode() + b"\n"


def _send(links: list[socket.socket], secret: str, rounds: int) -> None:
    """Each scan's first range is its number in millimetres. The phones take turns."""
    phones, ranges = len(links), blank_ranges(APS)
    ranges["bssid"], ranges["range_m"] = np.arange(1, APS + 1), np.linspace(3, 30, APS)
    started_s = time.monotonic()
    for number in range(rounds):
        for index, link in enumerate(links):
            time.sleep(max(started_s + (number + index / phones) / RATE_HZ - time.monotonic(), 0))
            uptime_s = time.monotonic() + 1000 * index
            ranges["stamp_s"], ranges["range_m"][0] = uptime_s, number / 1000
            link.sendall(_line(Scan(f"phone{index}", uptime_s, ranges), secret))


def _misbehave(port: int, done: threading.Event) -> None:
    """One connection stalls in mid-line. One floods noise. Both come back when they are dropped."""
    noise = random.Random(0).randbytes(1 << 16)
    while not done.is_set():
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", port)) as stalled,
            socket.create_connection(("127.0.0.1", port), 1.0) as flood,
        ):
            stalled.sendall(b'{"v": 1, "device": "sta')
            while not done.is_set():
                flood.sendall(noise)


def _cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _until(condition: Callable[[], Any]) -> Any:
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError("the driver did not start")
        time.sleep(0.05)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phones", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30.0)
    args = parser.parse_args()
    result = measure(args.phones, args.seconds)
    median_ms, high_ms = 1000 * np.percentile(result.delay_s, (50, 99))
    print("| phone bridge | scans received | delay, median | 99% | driver's CPU | memory |")
    print("|---|---|---|---|---|---|")
    print(
        f"| {args.phones} phones under TLS at {RATE_HZ} scans of {APS} ranges a second | "
        f"{result.received} of {result.sent} | {median_ms:.1f} ms | {high_ms:.0f} ms | "
        f"{result.core_share:.0%} of a core | {result.memory_mb:.0f} MB |"
    )
    sys.exit(not result.whole)


if __name__ == "__main__":
    main()
