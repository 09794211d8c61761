"""The tracker's settings."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.model.motion import OdometrySettings
from ftm_localization.settings import setting


@dataclass(frozen=True)
class TrackerSettings(OdometrySettings):
    walking_speed: float = setting(
        0.7,
        "The typical speed of a device without odometry. The filter adapts from here.",
        unit="m/s",
        low=0.01,
        high=20.0,
    )
    range_timeout: float = setting(
        5.0,
        "The state is degraded after this long with no usable range.",
        unit="s",
        low=0.1,
        high=3600.0,
    )
    degraded_sigma: float = setting(
        2.5,
        "The state is degraded while the position's standard deviation is above this.",
        unit="m",
        low=0.1,
        high=100.0,
    )
    degraded_yaw_sigma: float = setting(
        0.5,
        "With odometry, the state is degraded while the yaw's standard deviation is above this.",
        unit="rad",
        low=0.01,
        high=10.0,
    )
    max_devices: int = setting(
        500, "The most devices that are followed at once.", low=1, high=100_000
    )
    device_timeout: float = setting(
        60.0,
        "A device that is silent for this long is no longer followed.",
        unit="s",
        low=1.0,
        high=86_400.0,
    )
