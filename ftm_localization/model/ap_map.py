"""The map: where the APs are, how sure that is, and how each device reads."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from ftm_localization.model.calibration import Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer


class ApStatus(str, Enum):
    ANCHOR = "anchor"  # its survey fits the evidence
    SUSPECT = "suspect"  # its survey does not
    LOCATED = "located"  # placed by learning, within its covariance
    AMBIGUOUS = "ambiguous"  # a second place is nearly as likely
    MOVED = "moved"  # has left its place, and the new one is unsure
    PENDING = "pending"  # the evidence gives it no place yet
    ELSEWHERE = "elsewhere"  # is heard through a slab, from a floor that has not been mapped


SURE = (ApStatus.ANCHOR, ApStatus.SUSPECT, ApStatus.LOCATED)


@dataclass(frozen=True)
class AccessPoint:
    """One BSSID. A calibrated range to it is its distance plus `offset_m` plus the error."""

    bssid: str
    status: ApStatus = ApStatus.PENDING
    position: tuple[float, float] | None = None
    z: float | None = None  # where unknown, the AP counts as level with the device
    covariance: tuple[float, float, float] | None = None  # xx, xy, yy; none in a plain survey
    offset_m: float = 0.0
    name: str = ""
    survey: tuple[float, float] | None = None
    survey_z: float | None = None
    alternative: tuple[float, float] | None = None  # the other place of an ambiguous AP
    previous: tuple[float, float] | None = None  # where it stood before it was moved
    last_heard_s: float | None = None
    vanished: bool = False  # devices pass by it and no longer hear it
    mobile: bool = False  # carried around, like a hotspot, so never placed
    floor: int | None = None  # z is above this floor

    @property
    def label(self) -> str:
        return self.name or self.bssid


def anchor(bssid: str, x: float, y: float, z: float | None = None, name: str = "") -> AccessPoint:
    """An AP as a user surveyed it."""
    return AccessPoint(bssid, ApStatus.ANCHOR, (x, y), z, name=name, survey=(x, y), survey_z=z)


@dataclass(frozen=True)
class ApMap:
    """A learned map, or a plain survey: then it has only anchors, and an empty `map_id`."""

    access_points: tuple[AccessPoint, ...] = ()
    devices: tuple[Device, ...] = ()
    error_model: ErrorModel = ErrorModel()
    multipath: MultipathLayer | None = None
    frame_id: str = "map"
    map_id: str = ""  # names the frame: coordinates under different ids are not comparable
    revision: int = 0  # counts within a map id
    stamp_s: float = 0.0  # of the newest evidence
    warnings: tuple[str, ...] = ()  # about the site as a whole: what is wrong and what to do

    @cached_property
    def by_bssid(self) -> dict[str, AccessPoint]:
        return {ap.bssid: ap for ap in self.access_points}

    @cached_property
    def floors(self) -> list[int]:
        return sorted({ap.floor for ap in self.access_points if ap.floor is not None})

    @cached_property
    def by_device(self) -> dict[str, Device]:
        return {device.id: device for device in self.devices}
