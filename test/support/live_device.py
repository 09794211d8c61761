"""A simulated device that feeds a real driver in real time."""

import math
import re
import socket
import sys
import time

import numpy as np
from nav_msgs.msg import Odometry
from support.ros import PATIENCE_S

from ftm_localization.formats.messages import stamp_message
from ftm_localization.formats.ranges.phone import phone_line
from ftm_localization.ros.factory import make


class LiveDevice:
    """Sends a run's scans to the driver as a phone would, and publishes its odometry."""

    def __init__(self, graph, scans, *, odometry_hz=0.0, late_s=0.0, prefix=(), namespace="/"):
        self._graph, self._scans, self._late_s = graph, scans, late_s
        self._odometry_hz = odometry_hz
        self.driver = graph.start(
            "ranging_driver",
            prefix=prefix,
            remap={"__ns": namespace},
            port=0,
            device=scans[0].device,
            device_height=scans[0].height_m,
            use_odometry=bool(odometry_hz),
        )
        port = graph.until(lambda: re.search(r"phones on .*:(\d+)", self.driver.output))[1]
        self._phone = socket.create_connection(("127.0.0.1", int(port)))
        self._phone.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if odometry_hz:
            self._publisher = graph.publisher(Odometry, f"{namespace.rstrip('/')}/odom")
            self._stamps_s = np.array([scan.stamp_s for scan in scans])
            self._poses = np.array([scan.odometry for scan in scans]).T
            self._poses[2] = np.unwrap(self._poses[2])
        self.shift_s = time.time() - scans[0].stamp_s  # from the run's time to ROS time
        self._sent, self._odometry_s = 0, -math.inf

    def odometry(self, ros_s):
        return [float(np.interp(ros_s - self.shift_s, self._stamps_s, row)) for row in self._poses]

    def step(self):
        """Send whatever is due. Call it often, as from a condition of `Graph.until`."""
        now_s = time.time()
        if self._odometry_hz and now_s - self._odometry_s >= 1 / self._odometry_hz:
            self._odometry_s, message = now_s, Odometry()
            message.header.stamp = stamp_message(now_s, make)
            message.pose.covariance[:] = sys.float_info.max  # as some bases say "unknown"
            pose = message.pose.pose
            pose.position.x, pose.position.y, yaw = self.odometry(now_s)
            pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
            self._publisher.publish(message)
        while (scan := self._scans[self._sent]).stamp_s + self.shift_s + self._late_s <= now_s:
            self._phone.sendall(f"{phone_line(scan, now_s - self.shift_s)}\n".encode())
            self._sent += 1

    def until(self, condition, timeout_s=PATIENCE_S):
        return self._graph.until(lambda: self.step() or condition(), timeout_s)

    def run(self, duration_s):
        end_s = time.monotonic() + duration_s
        self.until(lambda: time.monotonic() >= end_s, duration_s + PATIENCE_S)
