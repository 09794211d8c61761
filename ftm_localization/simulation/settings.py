"""The settings of `ftm simulate`."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.settings import Settings, setting

SHAPES = ("corridor", "L", "hall", "campus")


@dataclass(frozen=True)
class SimulationSettings(Settings):
    shape: str = setting("hall", "The building's shape.", choices=SHAPES)
    floors: int = setting(
        1, "How many floors it has, joined by stairs, a lift and an atrium.", low=1, high=20
    )
    aps: int = setting(10, "How many APs each floor has. Its size follows.", low=1, high=1000)
    anchors: int = setting(4, "How many of each floor's APs are surveyed.", low=0, high=1000)
    phones: int = setting(1, "How many people walk about with a phone.", low=0, high=100)
    robots: int = setting(0, "How many robots drive about, with odometry.", low=0, high=100)
    duration: float = setting(300.0, "The recording's length.", unit="s", low=1.0, high=86400.0)
    barometers: bool = setting(False, "Whether the phones report air pressure.")
    clutter: float = setting(
        1.0, "The strength of multipath: 0 is open space, 1 a cluttered office.", low=0.0, high=5.0
    )
    seed: int = setting(0, "Chooses the site, the routes and the noise.", low=0, high=2**31)
