"""The recordings with known truth, in the folder that FTM_CASES names."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.tables.pose_csv import read_poses
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.scan import Scan

INTEL_DEVICE_HEIGHT_M = 1.4


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_intel(self) -> bool:
        return self.name.startswith("intel")

    @property
    def is_real(self) -> bool:
        """Only a simulated case can come with its devices' true calibrations."""
        return not (self.folder / "calibration.csv").exists()

    @property
    def has_odometry(self) -> bool:
        return (self.folder / "odom.csv").exists()

    @property
    def truth(self) -> ApMap:
        return read_map(self.folder / "aps.csv")

    @property
    def true_tracks(self) -> dict[str, PoseSeries]:
        return read_poses(self.folder / "truth.csv")

    @property
    def anchors(self) -> ApMap:
        path = self.folder / "anchors.csv"
        return read_map(path) if path.exists() else ApMap()

    def scans(self, odometry: bool = False, true_poses: bool = False) -> list[Scan]:
        height = {"device_height": INTEL_DEVICE_HEIGHT_M} if self.is_intel else {}
        return read_recording(
            [self.folder / "ranges.csv"],
            odometry=self.folder / "odom.csv" if odometry else None,
            poses=self.folder / "truth.csv" if true_poses else None,
            settings=DeviceSettings(**height),
        )


def available() -> list[Case]:
    if not os.environ.get("FTM_CASES"):
        print("Real recordings are skipped: set FTM_CASES to their folder.")
        return []
    recordings = sorted(Path(os.environ["FTM_CASES"]).glob("*/ranges.csv"))
    return [Case(path.parent) for path in recordings]
