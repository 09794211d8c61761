"""Things that happen during a run. Times count from its start."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Kidnap:
    """A device is put down elsewhere, and its odometry notices nothing."""

    at_s: float
    device: str
    to: tuple[float, float] | None = None  # with none, a random place well away


@dataclass(frozen=True)
class MoveAp:
    at_s: float
    bssid: str
    to: tuple[float, float]


@dataclass(frozen=True)
class RemoveAp:
    at_s: float
    bssid: str


@dataclass(frozen=True)
class Hotspot:
    """An AP that someone carries about the site throughout."""

    bssid: str = "02:00:00:00:ff:01"


@dataclass(frozen=True)
class RefillRacks:
    """The multipath changes everywhere, and no AP moves."""

    at_s: float


@dataclass(frozen=True)
class Outage:
    """No device hears anything for a while. Their scans go on, empty."""

    at_s: float
    duration_s: float


Event = Kidnap | MoveAp | RemoveAp | Hotspot | RefillRacks | Outage
