"""What a user can say about a recording and the device that made it."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import TypeVar

from ftm_localization.formats.limits import MAX_FLOOR, device_name, floor_number
from ftm_localization.formats.ranges.rows import Origin
from ftm_localization.model.scan import DEFAULT_DEVICE, Scan
from ftm_localization.settings import Settings, setting

FORMATS = ("csv", "phone", "iw", "esp", "wifirttscan", "wifirttscanx", "intel", "bag")
NO_TOPIC = "none"
Ranged = TypeVar("Ranged", Scan, Origin)


@dataclass(frozen=True)
class DeviceSettings(Settings):
    device: str = setting(
        "",
        "The name for ranges that carry none. Among several devices, the one that odometry, "
        "height and antenna belong to.",
    )
    device_height: float = setting(
        math.nan, "The antenna's height above the floor.", unit="m", low=-100.0, high=1000.0
    )
    device_floor: float = setting(
        math.nan, "The floor that the device is on, if it is known.", low=-MAX_FLOOR, high=MAX_FLOOR
    )
    antenna_x: float = setting(
        0.0, "How far the antenna is ahead of the base.", unit="m", low=-20.0, high=20.0
    )
    antenna_y: float = setting(
        0.0, "How far the antenna is to the left of the base.", unit="m", low=-20.0, high=20.0
    )
    bag_odom_topic: str = setting(
        "", f"A bag's odometry topic, or {NO_TOPIC}. By default `odom`, or the only one."
    )
    bag_poses_topic: str = setting(
        "",
        f"A bag's topic of reference poses, or {NO_TOPIC}. By default `amcl_pose`, unless there "
        "are anchors.",
    )
    columns: str = setting(
        "",
        "Which column of a ranges table is which, and in what unit, where its header does not "
        "say: `time=Zeit:ms,bssid=Sender,range:cm`.",
    )
    odom_columns: str = setting("", "The same for a table of odometry: `x:mm,y:mm,yaw=Kurs:deg`.")
    pose_columns: str = setting("", "The same for a table of reference poses.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "device", self.device.strip() and device_name(self.device))
        floor_number(self.device_floor)

    def on_floor(self, scan: Scan) -> Scan:
        """Give `device_floor` to a scan that states none, unless it is of another device."""
        if math.isnan(self.device_floor) or self.device not in ("", scan.device):
            return scan
        return (
            scan
            if scan.floor is not None
            else dataclasses.replace(scan, floor=int(self.device_floor))
        )

    def applied(self, scan: Ranged) -> Ranged:
        """Give a scan the name, height and antenna that are set here.

        Without `device` they fill in what any scan lacks. With it they hold for that device alone,
        whatever its scans say.
        """
        device = self.device or scan.device
        if scan.device not in (device, DEFAULT_DEVICE):
            return scan
        height_m, offset_m = scan.height_m, scan.antenna_offset_m
        if not math.isnan(self.device_height) and (self.device or math.isnan(height_m)):
            height_m = self.device_height
        if (self.antenna_x or self.antenna_y) and (self.device or not any(offset_m)):
            offset_m = (self.antenna_x, self.antenna_y)
        if (device, height_m, offset_m) == (scan.device, scan.height_m, scan.antenna_offset_m):
            return scan
        return dataclasses.replace(
            scan, device=device, height_m=height_m, antenna_offset_m=offset_m
        )
