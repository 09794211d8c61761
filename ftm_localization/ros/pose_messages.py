"""Planar poses to and from geometry messages."""

from __future__ import annotations

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped

from ftm_localization.errors import FtmError
from ftm_localization.formats.messages import pose_from_message, stamp_message
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, quaternion_zw
from ftm_localization.model.screening import is_sane
from ftm_localization.ros.factory import make

# Where the covariance of x, y and yaw lies in a message's flat 6 x 6 one.
_PLANAR = np.array([0, 1, 5])[:, None] * 6 + np.array([0, 1, 5])


def pose_to_message(pose: Pose, frame_id: str) -> PoseWithCovarianceStamped:
    message = PoseWithCovarianceStamped()
    _set_header(message.header, pose.stamp_s, frame_id)
    place = message.pose.pose
    _set_pose(place.position, place.orientation, (pose.x, pose.y, pose.yaw))
    message.pose.covariance[_PLANAR] = pose.covariance
    return message


def estimate_from_message(
    message: PoseWithCovarianceStamped, frame_id: str
) -> tuple[float, float, float, Floats]:
    """x, y, yaw and their covariance. A pose in another frame, or that is no pose, is an error."""
    given_frame_id = message.header.frame_id.lstrip("/")
    if given_frame_id != frame_id:
        raise FtmError(f"it is in frame {given_frame_id[:60]!r}, and must be in {frame_id!r}")
    _, (x, y, yaw) = pose_from_message(message)
    covariance = np.array(message.pose.covariance)[_PLANAR]
    if not is_sane((x, y, yaw, *covariance.flat)):
        raise FtmError("its position, quaternion or covariance is not a usable number")
    covariance = (covariance + covariance.T) / 2
    if np.linalg.eigvalsh(covariance)[0] < -1e-9:
        raise FtmError("its covariance has a negative variance")
    return x, y, yaw, covariance


def transform_to_message(
    stamp_s: float, parent: str, child: str, planar: tuple[float, float, float]
) -> TransformStamped:
    message = TransformStamped()
    _set_header(message.header, stamp_s, parent)
    message.child_frame_id = child
    _set_pose(message.transform.translation, message.transform.rotation, planar)
    return message


def _set_header(header: Any, stamp_s: float, frame_id: str) -> None:
    header.stamp, header.frame_id = stamp_message(stamp_s, make), frame_id


def _set_pose(position: Any, orientation: Any, planar: tuple[float, float, float]) -> None:
    x, y, yaw = planar
    position.x, position.y = float(x), float(y)
    orientation.z, orientation.w = quaternion_zw(yaw)
