"""Markers and the path, which are built only while someone watches."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Collection

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from visualization_msgs.msg import MarkerArray

from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose
from ftm_localization.ros.markers import device_markers, map_markers
from ftm_localization.ros.pose_messages import pose_to_message
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import LATCHED
from ftm_localization.tracking.tracker import Tracker

DEVICES_PERIOD_S = 0.25
PATH_STEP_M = 0.5
PATH_POSES = 1000


class RvizOutput:
    def __init__(self, node: FtmNode, frame_id: str) -> None:
        self._map_markers = node.create_publisher(MarkerArray, "ftm/markers", LATCHED)
        self._device_markers = node.create_publisher(MarkerArray, "ftm/device_markers", 1)
        self._paths = node.create_publisher(Path, "ftm/path", LATCHED)
        self._frame_id = frame_id
        self._drawn: ApMap | None = None
        self._devices_drawn_s = -math.inf
        self._path: deque[PoseStamped] = deque(maxlen=PATH_POSES)
        self._path_end: tuple[float, float] | None = None
        self._path_changed = False
        self._path_floor: int | None = None

    @property
    def devices_due(self) -> bool:
        due = time.monotonic() - self._devices_drawn_s >= DEVICES_PERIOD_S
        return due and self._device_markers.get_subscription_count() > 0

    def extend_path(self, pose: Pose) -> None:
        if pose.floor != self._path_floor:  # the path is flat, so it shows one floor
            self._path_floor = pose.floor
            self.clear_path()
        if self._path_end is None or math.dist(self._path_end, (pose.x, pose.y)) >= PATH_STEP_M:
            message = pose_to_message(pose, self._frame_id)
            self._path.append(PoseStamped(header=message.header, pose=message.pose.pose))
            self._path_end, self._path_changed = (pose.x, pose.y), True

    def clear_path(self) -> None:
        self._path.clear()
        self._path_end, self._path_changed = None, True

    def draw_map_and_path(self, ap_map: ApMap) -> None:
        if ap_map is not self._drawn and self._map_markers.get_subscription_count():
            self._drawn = ap_map
            self._map_markers.publish(map_markers(ap_map))
        if self._path_changed and self._paths.get_subscription_count():
            self._path_changed = False
            path = Path(poses=list(self._path))
            path.header.frame_id = self._frame_id
            self._paths.publish(path)

    def draw_devices(self, poses: Collection[Pose], ap_map: ApMap, ranging: Tracker | None) -> None:
        """Draw every device, and the range circles of one."""
        radii_m = ranging.ranges if ranging else {}
        self._device_markers.publish(device_markers(poses, ap_map, radii_m))
        self._devices_drawn_s = time.monotonic()
