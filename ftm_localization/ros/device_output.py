"""One device's pose and state topics, and the name that it goes by in ROS."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.publisher import PublisherEventCallbacks  # type: ignore[attr-defined]

from ftm_localization.formats.messages import floor_fields
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.ros.pose_messages import pose_to_message
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import LATCHED
from ftm_msgs.msg import State

MAX_NAME_LENGTH = 40
POSE_DEPTH = 100
REP_105_FRAMES = ("earth", "map", "odom", "base_link", "base_footprint")


def ros_name(device: str, taken_frames: Collection[str] = ()) -> str:
    """A name for topics and frames. One that had to change gets a hash, and so stays distinct."""
    name = "_".join(re.findall("[A-Za-z0-9]+", device))[:MAX_NAME_LENGTH].rstrip("_")
    if not name[:1].isalpha():
        name = f"device_{name}".rstrip("_")
    if name == device and name not in (*REP_105_FRAMES, *taken_frames):
        return name
    return f"{name}_{hashlib.sha256(device.encode()).hexdigest()[:8]}"


class DeviceOutput:
    """Publishes `PREFIX/pose` and `PREFIX/state`."""

    def __init__(self, node: FtmNode, prefix: str, frame_id: str) -> None:
        self._node = node
        # The executor would go through every device's default event handlers for each scan.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        self._poses = node.create_publisher(
            PoseWithCovarianceStamped, f"{prefix}/pose", POSE_DEPTH, event_callbacks=quiet
        )
        self._states = node.create_publisher(
            State, f"{prefix}/state", LATCHED, event_callbacks=quiet
        )
        self._state = State()
        self._state.header.frame_id = frame_id

    def send_pose(self, pose: Pose, ap_map: ApMap) -> None:
        state = self._state
        before = state.state, state.cause, state.floor if state.has_floor else None
        for name, value in floor_fields(pose.floor).items():
            setattr(self._state, name, value)
        # The state goes first, so that no robot acts on a lost pose as on a good one.
        if (pose.state.value, pose.cause, pose.floor) != before:
            self.send_state(pose.device, pose.state, pose.cause, ap_map)
        if self._poses.get_subscription_count():
            self._poses.publish(pose_to_message(pose, self._state.header.frame_id))

    def send_state(self, device: str, state: TrackingState, cause: str, ap_map: ApMap) -> None:
        message = self._state
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.device, message.state, message.cause = device, state.value, cause
        message.map_id, message.map_revision = ap_map.map_id, ap_map.revision
        self._states.publish(message)

    def close(self) -> None:
        self._node.destroy_publisher(self._poses)
        self._node.destroy_publisher(self._states)
