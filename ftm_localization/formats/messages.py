"""Scans and maps to and from ROS messages, be they rclpy's or those that rosbags decodes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from operator import attrgetter, itemgetter
from typing import Any, Protocol

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import check_counts, device_name, floor_number
from ftm_localization.formats.maps.fields import AP_FIELDS, DEVICE_FIELDS, Field
from ftm_localization.formats.maps.map_checks import checked_map, status_named
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.scan import RANGE_DTYPE, Scan
from ftm_localization.model.screening import is_sane

NANOSECONDS = 1_000_000_000
_LATEST_STAMP_S = 2**31 - 1
# The columns of a scan's ranges that a message holds as they are.
_SAME_FIELDS = tuple(RANGE_DTYPE.fields or ())[2:]
_same_fields = attrgetter(*_SAME_FIELDS)


class Make(Protocol):
    """Builds a message of a type such as "ftm_msgs/msg/Range" from all its fields."""

    def __call__(self, type_name: str, /, **fields: Any) -> Any: ...


def stamp_seconds(stamp: Any) -> float:
    return float((stamp.sec * NANOSECONDS + stamp.nanosec) / NANOSECONDS)


def stamp_message(stamp_s: float, make: Make) -> Any:
    if not abs(stamp_s) < _LATEST_STAMP_S:
        raise InputError(f"a ROS stamp cannot hold the time {stamp_s:g} s")
    whole_s = math.floor(stamp_s)
    carry_s, nanosec = divmod(round((stamp_s - whole_s) * NANOSECONDS), NANOSECONDS)
    return make("builtin_interfaces/msg/Time", sec=whole_s + carry_s, nanosec=nanosec)


def _header(stamp_s: float, frame_id: str, make: Make) -> Any:
    return make("std_msgs/msg/Header", stamp=stamp_message(stamp_s, make), frame_id=frame_id)


def floor_fields(floor: int | None) -> dict[str, Any]:
    return {"has_floor": floor is not None, "floor": int(floor or 0)}


def pose_from_message(message: Any) -> tuple[float, tuple[float, float, float]]:
    """The stamp, and x, y and yaw, of an Odometry, PoseWithCovarianceStamped or PoseStamped."""
    pose = getattr(message.pose, "pose", message.pose)
    w, x, y, z = pose.orientation.w, pose.orientation.x, pose.orientation.y, pose.orientation.z
    # This form holds for a quaternion of any length but 0, which is no rotation at all.
    along, across = w * w + x * x - y * y - z * z, 2 * (w * z + x * y)
    yaw = math.atan2(across, along) if 0 < math.hypot(along, across) < math.inf else math.nan
    return stamp_seconds(message.header.stamp), (pose.position.x, pose.position.y, yaw)


def scan_from_message(message: Any) -> Scan:
    check_counts(aps=len(message.ranges))
    rows = [
        (stamp_seconds(entry.stamp), bssid_number(entry.bssid), *_same_fields(entry))
        for entry in message.ranges
    ]
    rows.sort(key=itemgetter(0))
    odometry = (message.odom_x, message.odom_y, message.odom_yaw)
    offset_m = (message.antenna_x, message.antenna_y)
    return Scan(
        device_name(message.device),
        stamp_seconds(message.header.stamp),
        np.array(rows, RANGE_DTYPE),
        message.run_id,
        message.sequence,
        odometry if is_sane(odometry) else None,
        message.odom_segment,
        offset_m if is_sane(offset_m) else (0.0, 0.0),
        message.antenna_height if is_sane((message.antenna_height,)) else math.nan,
        floor_number(message.floor) if message.has_floor else None,
        message.pressure_hpa if 0 < message.pressure_hpa < math.inf else math.nan,
    )


def scan_to_message(scan: Scan, make: Make) -> Any:
    ranges = [
        make(
            "ftm_msgs/msg/Range",
            stamp=stamp_message(stamp_s, make),
            bssid=bssid_text(bssid),
            **dict(zip(_SAME_FIELDS, others)),
        )
        for stamp_s, bssid, *others in scan.ranges.tolist()
    ]
    odom_x, odom_y, odom_yaw = _floats(scan.odometry, 3)
    return make(
        "ftm_msgs/msg/RangeScan",
        header=_header(scan.stamp_s, "", make),
        device=scan.device,
        run_id=scan.run_id,
        sequence=int(scan.sequence),
        antenna_x=float(scan.antenna_offset_m[0]),
        antenna_y=float(scan.antenna_offset_m[1]),
        antenna_height=float(scan.height_m),
        odom_x=odom_x,
        odom_y=odom_y,
        odom_yaw=odom_yaw,
        odom_segment=int(scan.odometry_segment),
        ranges=ranges,
        pressure_hpa=float(scan.pressure_hpa),
        **floor_fields(scan.floor),
    )


def map_from_message(message: Any) -> ApMap:
    """Read a map, refusing one that nothing could be located on."""
    model = message.error_model
    shares, delays = _tuple(model.shares), max(len(model.delay_m), 1)
    return checked_map(
        ApMap(
            access_points=tuple(map(_ap_from_message, message.access_points)),
            devices=tuple(
                Device(
                    device.id,
                    Calibration(_tuple(device.calibration), _tuple(device.interval_m)),
                    **_from_fields(device, DEVICE_FIELDS),
                )
                for device in message.devices
            ),
            error_model=ErrorModel(
                _tuple(model.distance_m),
                _tuple(model.sigma_m),
                _tuple(model.delay_m),
                tuple(shares[start : start + delays] for start in range(0, len(shares), delays)),
                model.deviation_power,
                model.typical_deviation_m,
            )
            if len(model.distance_m)
            else ErrorModel(),
            frame_id=message.header.frame_id,
            map_id=message.map_id,
            revision=message.revision,
            stamp_s=stamp_seconds(message.header.stamp),
            warnings=tuple(message.warnings),
        )
    )


def _ap_from_message(ap: Any) -> AccessPoint:
    return AccessPoint(
        bssid=bssid_text(bssid_number(ap.bssid)),
        status=status_named(ap.status),
        position=_known((ap.x, ap.y)),
        survey=_known(ap.survey[:2]),
        survey_z=_known_one(ap.survey[2]),
        **_from_fields(ap, AP_FIELDS),
    )


def map_to_message(ap_map: ApMap, make: Make) -> Any:
    model = ap_map.error_model
    return make(
        "ftm_msgs/msg/ApMap",
        header=_header(ap_map.stamp_s, ap_map.frame_id, make),
        map_id=ap_map.map_id,
        revision=int(ap_map.revision),
        access_points=[_ap_to_message(ap, make) for ap in ap_map.access_points],
        devices=[
            make(
                "ftm_msgs/msg/Device",
                id=device.id,
                calibration=_floats(device.calibration.coefficients),
                interval_m=_floats(device.calibration.interval_m),
                **_to_fields(device, DEVICE_FIELDS),
            )
            for device in ap_map.devices
        ],
        error_model=make(
            "ftm_msgs/msg/ErrorModel",
            distance_m=_floats(model.distance_m),
            sigma_m=_floats(model.sigma_m),
            delay_m=_floats(model.delay_m),
            shares=_floats(share for row in model.shares for share in row),
            deviation_power=float(model.deviation_power),
            typical_deviation_m=float(model.typical_deviation_m),
        ),
        warnings=list(ap_map.warnings),
    )


def _ap_to_message(ap: AccessPoint, make: Make) -> Any:
    x, y = _floats(ap.position, 2)
    return make(
        "ftm_msgs/msg/AccessPoint",
        bssid=ap.bssid,
        status=ap.status.value,
        x=x,
        y=y,
        survey=_floats(ap.survey, 2) + _floats([ap.survey_z]),
        **_to_fields(ap, AP_FIELDS),
    )


def _to_fields(model: AccessPoint | Device, fields: Iterable[Field]) -> dict[str, Any]:
    """Where a float is unknown it is NaN, and a whole number has a flag for that."""
    values: dict[str, Any] = {}
    for name, kind, length, _ in fields:
        value = getattr(model, name)
        if kind is int:
            values |= {f"has_{name}": value is not None, name: int(value or 0)}
        elif kind is tuple:
            values[name] = _floats(value, length)
        else:
            values[name] = math.nan if value is None else kind(value)
    return values


def _from_fields(message: Any, fields: Iterable[Field]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, kind, _, default in fields:
        value = getattr(message, name)
        if kind is int:
            value = value if getattr(message, f"has_{name}") else None
        elif kind is tuple:
            value = _known(value)
        elif kind is float and math.isnan(value) and (default is None or math.isnan(default)):
            value = default
        values[name] = value
    return values


def _floats(values: Iterable[float | None] | None, count: int = 0) -> list[float]:
    """Python's own floats, as rclpy garbles any other number, with NaN for what is unknown."""
    if values is None:
        return [math.nan] * count
    return [math.nan if value is None else float(value) for value in values]


def _tuple(values: Iterable[float]) -> Any:
    return tuple(map(float, values))


def _known(values: Iterable[float]) -> Any:
    numbers = _tuple(values)
    return None if any(map(math.isnan, numbers)) else numbers


def _known_one(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
