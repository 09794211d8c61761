"""AMCL's interface: standing in for it, seeding it, and noticing when the two disagree."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.publisher import Publisher
from std_srvs.srv import Trigger

from ftm_localization.errors import FtmError
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.parameters import read_parameter
from ftm_localization.ros.pose_messages import estimate_from_message, pose_to_message
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import LATCHED
from ftm_localization.settings import Setting

INITIAL_POSE_TOPIC = "initialpose"
AMCL_TOPIC = "amcl_pose"
# AMCL publishes only after some travel, and the two maps never match exactly.
SLACK_M = 0.5
CHI2_999 = 13.8  # two degrees of freedom
# A burst of multipath passes in a second or two. A wrong aisle does not.
DISAGREEING_CHECKS = 3
# How well a pose is given by hand, as rviz has it.
INITIAL_SIGMAS = (0.5, 0.5, math.pi / 12)


def read_initial_pose(node: FtmNode) -> tuple[float, float, float, Floats]:
    """AMCL's `initial_pose` parameters. The height is taken, and not used."""
    axes = (
        Setting(f"initial_pose.{axis}", 0.0, "See set_initial_pose.", "", -1e9, 1e9)
        for axis in ("x", "y", "z", "yaw")
    )
    x, y, _, yaw = (axis.checked(read_parameter(node, axis)) for axis in axes)
    return x, y, yaw, np.diag(INITIAL_SIGMAS) ** 2


class AmclInterface:
    """`trusted_pose` gives the localizer's present pose while its state is ok, else None."""

    def __init__(
        self, node: FtmNode, frame_id: str, trusted_pose: Callable[[], Pose | None]
    ) -> None:
        self._node, self._frame_id, self._trusted_pose = node, frame_id, trusted_pose
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, INITIAL_POSE_TOPIC, 1)
        self._seed: PoseWithCovarianceStamped | None = None
        self._amcl: tuple[float, float, float, Floats] | None = None
        self._topic = node.resolve_topic_name(AMCL_TOPIC)
        self._disagreements = 0
        self._apart_m = math.nan
        self._poses: Publisher | None = None
        node.create_subscription(PoseWithCovarianceStamped, AMCL_TOPIC, self._receive, 1)
        node.serve(Trigger, "~/seed_initial_pose", lambda _: self._send_seed())

    def stand_in(self, wanted: bool) -> None:
        """Start or stop publishing as AMCL does. No latched pose is left behind."""
        if wanted and self._poses is None:
            self._poses = self._node.create_publisher(
                PoseWithCovarianceStamped, AMCL_TOPIC, LATCHED
            )
            self._amcl = None
        elif self._poses and not wanted:
            self._node.destroy_publisher(self._poses)
            self._poses = None

    def send(self, pose: Pose) -> None:
        if self._poses:
            self._poses.publish(pose_to_message(pose, self._frame_id))

    def is_own_seed(self, message: PoseWithCovarianceStamped) -> bool:
        return bool(message == self._seed)

    def compare(self) -> None:
        if self._amcl and not self._node.count_publishers(self._topic):
            self._amcl = None
        pose = self._trusted_pose()
        if self._amcl is None or pose is None:
            self._disagreements, self._apart_m = 0, math.nan
            return
        x, y, _, covariance = self._amcl
        apart_m = np.array([x - pose.x, y - pose.y])
        spread_m2 = (covariance + pose.covariance)[:2, :2] + SLACK_M**2 * np.eye(2)
        disagrees = apart_m @ np.linalg.solve(spread_m2, apart_m) > CHI2_999
        self._disagreements = self._disagreements + 1 if disagrees else 0
        self._apart_m = math.hypot(*apart_m)

    def health(self) -> Health | None:
        if self._amcl is None:
            return None
        values = {"apart (m)": f"{self._apart_m:.1f}"}
        if self._disagreements >= DISAGREEING_CHECKS:
            message = (
                f"{self._topic} is {self._apart_m:.1f} m from where the ranges put the robot. "
                f"If AMCL is lost, call {self._node.get_fully_qualified_name()}/seed_initial_pose. "
                "If they never agree, learn the map again with reference poses."
            )
            return Health("amcl", Level.WARN, message, values)
        unsure = math.isnan(self._apart_m)
        message = "Too unsure to compare." if unsure else f"No lasting conflict with {self._topic}."
        return Health("amcl", Level.OK, message, values)

    def _receive(self, message: PoseWithCovarianceStamped) -> None:
        if self._poses:
            return
        try:
            self._amcl = estimate_from_message(message, self._frame_id)
        except FtmError as error:
            raise FtmError(f"{self._topic} is not compared: {error}") from None

    def _send_seed(self) -> str:
        pose = self._trusted_pose()
        if pose is None:
            raise FtmError("the state is not ok, so there is no pose to vouch for: drive a little")
        # AMCL refuses a negative element from Lyrical on. This diagonal holds the whole ellipse.
        across_m2 = abs(pose.covariance[0, 1])
        variances = pose.covariance.diagonal() + np.array([across_m2, across_m2, 0.0])
        self._seed = pose_to_message(replace(pose, covariance=np.diag(variances)), self._frame_id)
        self._seeds.publish(self._seed)
        yaw_sigma = math.degrees(math.sqrt(pose.covariance[2, 2]))
        return f"sent ({pose.x:.1f}, {pose.y:.1f}), with the heading known to ±{yaw_sigma:.0f}°"
