"""Errors of maps and tracks against known truth."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import Pose, PoseSeries


@dataclass(frozen=True)
class Alignment:
    """A rotation and shift from the map's frame to the truth's, as complex numbers."""

    turn: complex = 1.0
    shift: complex = 0.0

    def __call__(self, points: Floats) -> Floats:
        moved = self.turn * (points @ [1, 1j]) + self.shift
        return np.stack([moved.real, moved.imag], axis=-1)

    def inverse(self) -> Alignment:
        return Alignment(1 / self.turn, -self.shift / self.turn)

    @classmethod
    def between(cls, ap_map: ApMap, truth: ApMap) -> Alignment:
        """The best rigid fit of the APs, for a map that was learned with no anchors."""
        pairs = _paired(ap_map, truth)
        if len(pairs) < 2:
            raise FtmError("aligning needs at least two APs that the map and the truth both place")
        found, true = (np.array([(a.position, b.position) for a, b in pairs]) @ [1, 1j]).T
        turn = np.exp(1j * np.angle(np.vdot(found - found.mean(), true - true.mean())))
        return cls(turn, true.mean() - turn * found.mean())


@dataclass(frozen=True, eq=False)
class Comparison:
    """A map and its tracks against whatever truth there is."""

    true_aps: ApMap
    true_tracks: Mapping[str, PoseSeries]
    alignment: Alignment
    ap_error_m: dict[str, float]
    unplaced: int  # true APs with no position in the map, and so with no error
    pose_error_m: Floats

    @classmethod
    def of(
        cls,
        ap_map: ApMap,
        tracks: Mapping[str, PoseSeries],
        true_aps: ApMap,
        true_tracks: Mapping[str, PoseSeries],
        align: bool = False,
    ) -> Comparison:
        alignment = Alignment.between(ap_map, true_aps) if align else Alignment()
        return cls(
            true_aps,
            true_tracks,
            alignment,
            ap_errors(ap_map, true_aps, align),
            len(true_aps.access_points) - len(_paired(ap_map, true_aps)),
            track_errors(tracks, true_tracks, alignment),
        )

    @property
    def errors_m(self) -> dict[str, Floats]:
        """Those of the learned APs and of the poses, where there are any."""
        errors = {"learned APs": np.array([*self.ap_error_m.values()]), "poses": self.pose_error_m}
        return {name: error_m for name, error_m in errors.items() if len(error_m)}

    def lines(self) -> list[str]:
        lines = [f"Error of {len(e)} {name}: {summary(e)}." for name, e in self.errors_m.items()]
        if self.true_aps.access_points and not self.ap_error_m:
            lines.insert(0, "The map has no learned AP that the truth also lists.")
        if self.unplaced:
            lines.append(f"True APs that the map does not place: {self.unplaced}.")
        return lines


def ap_errors(ap_map: ApMap, truth: ApMap, align: bool = False) -> dict[str, float]:
    """The error in metres of each AP that the map placed by learning, so not of its anchors."""
    alignment = Alignment.between(ap_map, truth) if align else Alignment()
    return {
        ap.bssid: float(np.linalg.norm(alignment(np.array(ap.position)) - np.array(true.position)))
        for ap, true in _paired(ap_map, truth)
        if ap.status != ApStatus.ANCHOR
    }


def pose_errors(poses: Iterable[Pose], truth: Mapping[str, PoseSeries]) -> Floats:
    """The error in metres of each pose that the true tracks cover, a device after another."""
    return track_errors(tracks_of(poses), truth)


def track_errors(
    tracks: Mapping[str, PoseSeries],
    truth: Mapping[str, PoseSeries],
    alignment: Alignment = Alignment(),
) -> Floats:
    """As `pose_errors`. A lone track is compared with a lone true track, whatever their names."""
    if len(tracks) == len(truth) == 1:
        truth = dict(zip(tracks, truth.values()))
    errors = [np.empty(0)]
    for device, track in tracks.items():
        if device in truth and len(truth[device].stamp_s):
            true = truth[device]
            covered = (track.stamp_s >= true.stamp_s[0]) & (track.stamp_s <= true.stamp_s[-1])
            offset = alignment(track.pose[covered, :2]) - positions_at(true, track.stamp_s[covered])
            errors.append(np.hypot(*offset.T))
    error_m = np.concatenate(errors)
    return np.asarray(error_m[np.isfinite(error_m)])


def positions_at(track: PoseSeries, stamp_s: Floats) -> Floats:
    return np.column_stack([np.interp(stamp_s, track.stamp_s, track.pose[:, k]) for k in (0, 1)])


def tracks_of(poses: Iterable[Pose]) -> dict[str, PoseSeries]:
    rows = defaultdict(list)
    for pose in poses:
        rows[pose.device].append((pose.stamp_s, pose.x, pose.y, pose.yaw))
    tables = {device: np.array(table) for device, table in rows.items()}
    return {device: PoseSeries(table[:, 0], table[:, 1:]) for device, table in tables.items()}


def summary(error_m: Floats) -> str:
    median_m, high_m = np.percentile(error_m, (50, 95))
    return (
        f"mean {error_m.mean():.2f} m, median {median_m:.2f} m, "
        f"95% within {high_m:.2f} m, worst {error_m.max():.2f} m"
    )


def _paired(ap_map: ApMap, truth: ApMap) -> list[tuple[AccessPoint, AccessPoint]]:
    true = {ap.bssid: ap for ap in truth.access_points if ap.position}
    return [(ap, true[ap.bssid]) for ap in ap_map.access_points if ap.position and ap.bssid in true]
