"""`ranging_driver`: publishes the scans of one source, complete with their odometry."""

from __future__ import annotations

import dataclasses
import threading
import time
from pathlib import Path

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from std_msgs.msg import Int32

from ftm_localization.errors import FtmError
from ftm_localization.formats.limits import MAX_FLOOR
from ftm_localization.formats.messages import pose_from_message
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.scan import DEFAULT_DEVICE, Scan
from ftm_localization.model.screening import is_sane
from ftm_localization.ros.driver_health import DriverHealth
from ftm_localization.ros.driver_playback import Playback
from ftm_localization.ros.driver_publisher import ScanPublisher
from ftm_localization.ros.driver_settings import DriverSettings
from ftm_localization.ros.health import Health
from ftm_localization.ros.parameters import read_settings
from ftm_localization.ros.runtime import FtmNode, run
from ftm_localization.ros.topics import PolledSubscription
from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.completion import Completer
from ftm_localization.sources.live import open_source
from ftm_localization.sources.player import Player
from ftm_localization.sources.source import Source

# Best-effort matches a publisher of either reliability.
POSES = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
# Odometry is taken in with each scan, and this often while none comes.
ODOMETRY_POLL_S = 0.25
FLOORS_DEPTH = 10
RESTART_S = 1.0
# Scans are lost on the subscribers that DDS has not yet found. Most are found within the first
# time, and after the second none is waited for.
MIN_DISCOVERY_S, MAX_DISCOVERY_S = 2.0, 10.0


class RangingDriver(FtmNode):
    """The source runs in a thread of its own, and this node is its outlet."""

    def __init__(self) -> None:
        super().__init__("ranging_driver")
        self._settings = settings = self._with_device_name(read_settings(self, DriverSettings))
        self._can_wait = bool(settings.recording) or settings.source == "stdin"
        self._scans = ScanPublisher(self, settings.best_effort, read_receipts=self._can_wait)
        self._completer = None if settings.recording else Completer(settings, settings.use_odometry)
        self._lock = threading.Lock()  # scans come from the source, and from odometry
        self._stopping = threading.Event()
        self._started_s = time.monotonic()
        self._source = self._make_source()
        self._health = DriverHealth(self._source, self.get_logger().warning)
        self._odometry: PolledSubscription | None = None
        if self._completer and settings.use_odometry:
            self._odometry = PolledSubscription(self, Odometry, settings.odom_topic, POSES)
            self._health.expect_odometry(self._odometry.topic_name)
            self.every(ODOMETRY_POLL_S, self._take_odometry)
        if self._completer and settings.reference_topic:
            kind = PoseWithCovarianceStamped
            self.create_subscription(kind, settings.reference_topic, self._reference, POSES)
        if self._completer and settings.floor_topic:
            self.create_subscription(Int32, settings.floor_topic, self._floor, FLOORS_DEPTH)
        self._thread = threading.Thread(target=self._run_source, daemon=True)
        self._thread.start()

    def send(self, scan: Scan) -> None:
        if self._completer and not self.now_s():
            self.warn("use_sim_time is set and /clock is silent, so ranges cannot be stamped")
            return
        self._take_odometry()
        with self._lock:
            scan = self._completer.completed(scan) if self._completer else scan
            self._health.hearing.note(scan, time.monotonic())
            self._publish(scan)

    def wait_for_backlog(self, at_most: int, stopping: threading.Event) -> None:
        self._scans.wait_for_backlog(at_most, stopping)

    def warn(self, message: str) -> None:
        self._health.warn(message)

    def diagnose(self) -> list[Health]:
        with self._lock:
            return self._health.report(self._completer.robot if self._completer else "")

    def close(self) -> None:
        self._stopping.set()
        self._source.stop()
        self._thread.join()

    def _with_device_name(self, settings: DriverSettings) -> DriverSettings:
        """A robot's own radio is named after its namespace, so that a fleet's names differ."""
        if settings.device or settings.recording or settings.source not in ("iw", "esp32"):
            return settings
        name = self.get_namespace().strip("/") or DEFAULT_DEVICE
        return dataclasses.replace(settings, device=name)

    def _make_source(self) -> Source:
        settings = self._settings
        if settings.recording:
            scans = read_recording(
                settings.recording,
                format=settings.known_format,
                odometry=Path(settings.odometry_file) if settings.odometry_file else None,
                poses=Path(settings.poses_file) if settings.poses_file else None,
                settings=settings,
            )
            playback = Playback(self, scans, settings)
            return Player(self, scans, settings.rate, settings.loop, playback.tick)
        source = open_source(self, settings, self._has_readers)
        if isinstance(source, PhoneBridge):
            has_poses = settings.use_odometry or settings.reference_topic
            if has_poses and not settings.device and not source.on_loopback:
                raise FtmError("any phone could be taken for the robot's: set device to its name")
            self.get_logger().info(f"Listening for phones on {source.host}:{source.port}")
        return source

    def _has_readers(self) -> bool:
        found = self._scans.subscribers >= self._settings.wait_for_subscribers
        return time.monotonic() - self._started_s > (MIN_DISCOVERY_S if found else MAX_DISCOVERY_S)

    def _run_source(self) -> None:
        if self._can_wait:
            count, names = self._settings.wait_for_subscribers, self._settings.wait_for_nodes
            self._health.waiting_for = ", ".join(names) or f"{count} subscriber(s) to its scans"
            self._scans.wait_for_readers(count, names, self._stopping)
            self._health.waiting_for = ""
        while not self._stopping.is_set():
            try:
                self._source.run()
                return
            except Exception as error:
                self.report_fault(error)
                self._stopping.wait(RESTART_S)

    def _publish(self, scan: Scan) -> None:
        try:
            self._scans.publish(scan)
        except FtmError as error:
            self.warn(f"a scan of {scan.device} was dropped: {error}")

    def _take_odometry(self) -> None:
        if not (self._odometry and self._completer):
            return
        with self._lock:
            for stamp_s, pose in map(pose_from_message, self._odometry.waiting()):
                self._health.note_odometry(self.now_s() - stamp_s, is_sane(pose))
                self._completer.joiner.add_odometry(stamp_s, pose)
                if scan := self._completer.idle_scan():
                    self._publish(scan)

    def _reference(self, message: PoseWithCovarianceStamped) -> None:
        assert self._completer
        with self._lock:
            self._completer.joiner.add_reference(*pose_from_message(message))

    def _floor(self, message: Int32) -> None:
        assert self._completer
        with self._lock:
            self._completer.floor = message.data if abs(message.data) <= MAX_FLOOR else None


def main() -> None:
    run(RangingDriver)
