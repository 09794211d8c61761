"""What the driver publishes beside a recording's scans: its clock and its progress."""

from __future__ import annotations

from collections.abc import Sequence

from rclpy.task import Future
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float32
from std_srvs.srv import Trigger

from ftm_localization.formats.messages import stamp_message
from ftm_localization.model.scan import Scan
from ftm_localization.ros.driver_settings import DriverSettings
from ftm_localization.ros.factory import make
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import FLUSH_SERVICE, LATCHED, PROGRESS_TOPIC


class Playback:
    def __init__(self, node: FtmNode, scans: Sequence[Scan], settings: DriverSettings) -> None:
        # Times that no stamp can hold, such as milliseconds, are refused before anything plays.
        stamp_message(max(abs(scan.stamp_s) for scan in scans), make)
        self._node = node
        self._clock = node.create_publisher(Clock, "/clock", 10)
        self._progress = node.create_publisher(Float32, PROGRESS_TOPIC, LATCHED)
        self._flush = node.create_client(Trigger, FLUSH_SERVICE) if settings.flush_at_end else None
        self._exits, self._flush_is_asked = settings.exit_at_end, False
        self._percent = -1

    def tick(self, time_s: float, share: float) -> None:
        # rclpy raises on a time before 0.
        self._clock.publish(Clock(clock=stamp_message(max(time_s, 0.0), make)))
        if (percent := int(100 * share)) != self._percent:
            self._percent = percent
            self._progress.publish(Float32(data=percent / 100))
            if share == 1:
                self._node.get_logger().info("The recording has ended.")
        if share == 1:
            self._node.post(self._end)

    def _end(self) -> None:
        if self._flush is None:
            self._node.finished |= self._exits
        elif not self._flush_is_asked and self._flush.service_is_ready():
            self._flush.call_async(Trigger.Request()).add_done_callback(self._report)
            self._flush_is_asked = True

    def _report(self, answer: Future) -> None:
        self._node.get_logger().info(f"The learner says: {answer.result().message}")
        self._node.finished |= self._exits
