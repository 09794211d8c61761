"""Publishes transforms from the map frame, and watches how they fit into the robot's tree."""

from __future__ import annotations

import math
import time

from geometry_msgs.msg import TransformStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from ftm_localization.ros.data_clock import MAX_SKEW_S
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.pose_messages import transform_to_message
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import PolledSubscription

TF_TOPIC = "/tf"
TF_DEPTH = 100  # as in tf2_ros
# A robot's /tf carries hundreds of messages a second, too many to wake for. The newest few,
# looked at once a second, soon show a rival.
SAMPLE_QOS = QoSProfile(depth=30, reliability=ReliabilityPolicy.BEST_EFFORT)
RIVAL_SHOWN_S = 10.0
# A frame that is in none of this many looks at other transforms is not in the tree.
LOOKS_FOR_FRAME = 5


class TfOutput:
    def __init__(self, node: FtmNode, parent: str, odom_frame_id: str | None) -> None:
        self._parent, self._odom_frame_id = parent, odom_frame_id
        self.enabled = False
        self._roots: list[str] = []  # of the tree that others publish
        self._looks_without_odom = 0
        self._publisher = node.create_publisher(TFMessage, TF_TOPIC, TF_DEPTH)
        self._samples = PolledSubscription(node, TFMessage, TF_TOPIC, SAMPLE_QOS)
        self._stamp_s: dict[str, float] = {}  # the last of each child frame
        self._sent: set[tuple[str, int, int]] = set()  # since the last look, and the one before
        self._sent_before: set[tuple[str, int, int]] = set()
        self._rival, self._rival_s = "", -math.inf

    def send(self, child: str, planar: tuple[float, float, float], stamp_s: float) -> None:
        """tf2 refuses a repeated stamp, so one goes back only where time itself has jumped back."""
        last_s = self._stamp_s.get(child, -math.inf)
        if not self.enabled or stamp_s <= 0 or last_s - MAX_SKEW_S < stamp_s <= last_s:
            return
        transform = transform_to_message(stamp_s, self._parent, child, planar)
        self._publisher.publish(TFMessage(transforms=[transform]))
        self._stamp_s[child] = stamp_s
        self._sent.add(_identity(transform))

    def forget(self, child: str) -> None:
        self._stamp_s.pop(child, None)

    def look_at_tree(self) -> None:
        own, self._sent_before, self._sent = self._sent | self._sent_before, self._sent, set()
        parent_of = {
            transform.child_frame_id: transform.header.frame_id.lstrip("/")
            for message in self._samples.waiting()
            for transform in message.transforms
            if _identity(transform) not in own
        }
        for child in parent_of.keys() & {child for child, _, _ in own}:
            self._rival, self._rival_s = f"{parent_of[child]} -> {child}", time.monotonic()
        roots = set(parent_of.values()) - parent_of.keys() - {self._parent}
        if self._odom_frame_id in parent_of.values():
            self._looks_without_odom = 0
        elif roots and self._odom_frame_id:
            self._roots, self._looks_without_odom = sorted(roots), self._looks_without_odom + 1

    def health(self) -> Health | None:
        if not self.enabled:
            return None
        if time.monotonic() - self._rival_s < RIVAL_SHOWN_S:
            message = (
                f"Another node also publishes {self._rival}, so the pose will jump between the "
                "two. Set tf_broadcast to false in one of them, or give each robot its own frames."
            )
            return Health("tf", Level.WARN, message)
        if self._looks_without_odom >= LOOKS_FOR_FRAME:
            message = (
                f"No transform on /tf starts from {self._odom_frame_id}, so the robot is not "
                f"joined to {self._parent}. They start from {', '.join(self._roots[:3])[:200]}: "
                "set odom_frame_id to the frame of the odometry."
            )
            return Health("tf", Level.ERROR, message)
        return Health("tf", Level.OK, "No other publisher of its frames is seen.")


def _identity(transform: TransformStamped) -> tuple[str, int, int]:
    return transform.child_frame_id, transform.header.stamp.sec, transform.header.stamp.nanosec
