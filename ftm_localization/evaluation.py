"""Errors of maps and tracks against known truth."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ftm_localization.errors import FtmError
from ftm_localization.model.advice import SIGMAS_95
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Floats
from ftm_localization.model.geometry import Similarity
from ftm_localization.model.pose import Pose, PoseSeries

Figures = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TrackErrors:
    """For each of a device's poses that its true track covers."""

    stamp_s: Floats
    error_m: Floats
    heading_error_rad: Floats  # NaN where either has no yaw
    sigmas: Floats  # the Mahalanobis distance of the truth; NaN with no covariance


@dataclass(frozen=True, eq=False)
class Comparison:
    """A map and its tracks against whatever truth there is."""

    true_aps: ApMap
    true_tracks: Mapping[str, PoseSeries]
    onto_map: Similarity  # from the frame of the truth
    ap_error_m: dict[str, float]
    ap_sigmas: Floats
    unplaced: int  # true APs with no position in the map, and so with no error
    tracks: dict[str, TrackErrors]

    @classmethod
    def of(
        cls,
        ap_map: ApMap,
        tracks: Mapping[str, PoseSeries],
        true_aps: ApMap,
        true_tracks: Mapping[str, PoseSeries],
        align: bool = False,
    ) -> Comparison:
        onto_map = _alignment(ap_map, true_aps) if align else Similarity()
        aps, offset_m = _ap_offsets(ap_map, true_aps, onto_map)
        covariance = np.reshape([ap.covariance or (np.nan,) * 3 for ap in aps], (-1, 3))
        return cls(
            true_aps,
            true_tracks,
            onto_map,
            dict(zip((ap.bssid for ap in aps), np.hypot(*offset_m.T).tolist())),
            _sigmas(offset_m, covariance),
            len(true_aps.access_points) - len(_paired(ap_map, true_aps)),
            _track_errors(tracks, true_tracks, onto_map),
        )

    @property
    def learned_ap_error_m(self) -> Floats:
        return np.array([*self.ap_error_m.values()])

    @property
    def pose_error_m(self) -> Floats:
        return _joined(track.error_m for track in self.tracks.values())

    @property
    def errors_m(self) -> dict[str, Floats]:
        """Those of the learned APs and of the poses, where there are any."""
        errors = {"learned APs": self.learned_ap_error_m, "poses": self.pose_error_m}
        return {name: error_m for name, error_m in errors.items() if len(error_m)}

    def in_map_frame(self) -> tuple[ApMap, dict[str, PoseSeries]]:
        """The true APs and tracks, to draw beside the map."""
        aps = tuple(
            replace(ap, position=tuple(_moved(self.onto_map, np.array(ap.position))))
            for ap in self.true_aps.access_points
            if ap.position
        )
        return ApMap(aps), {
            device: replace(track, pose=_moved(self.onto_map, track.pose[:, :2]))
            for device, track in self.true_tracks.items()
        }

    def ap_figures(self) -> Figures | None:
        return _figures(self.learned_ap_error_m, self.ap_sigmas)

    def pose_figures(self, device: str | None = None) -> Figures | None:
        tracks = list(self.tracks.values()) if device is None else [self.tracks[device]]
        figures = _figures(_joined(t.error_m for t in tracks), _joined(t.sigmas for t in tracks))
        heading_deg = np.degrees(_joined(track.heading_error_rad for track in tracks))
        return figures and figures | {"heading_error_deg": _statistics(heading_deg)}

    def figures(self) -> Figures:
        """Everything, in plain values for JSON. What could not be measured is None."""
        return {
            "aps": self.ap_figures(),
            "unplaced_aps": self.unplaced,
            "error_m_by_ap": self.ap_error_m,
            "poses": self.pose_figures(),
            "poses_by_device": {device: self.pose_figures(device) for device in self.tracks},
        }

    def lines(self) -> list[str]:
        lines = []
        if self.true_aps.access_points and not self.ap_error_m:
            lines.append("The map has no learned AP that the truth also lists.")
        for name, figures in (("learned APs", self.ap_figures()), ("poses", self.pose_figures())):
            if not figures:
                continue
            lines.append(f"Error of {figures['count']} {name}: {summary(self.errors_m[name])}.")
            if (share := figures["inside_95"]) is not None:
                lines.append(f"  The truth is inside the 95% ellipse of {share:.0%} of them.")
            if heading := figures.get("heading_error_deg"):
                lines.append(f"  Heading error: {_worded(heading, '{:.1f} deg')}.")
        if self.unplaced:
            lines.append(f"True APs that the map does not place: {self.unplaced}.")
        return lines


def ap_errors(ap_map: ApMap, truth: ApMap, align: bool = False) -> dict[str, float]:
    """The error in metres of each AP that the map placed by learning, so not of its anchors."""
    return Comparison.of(ap_map, {}, truth, {}, align).ap_error_m


def pose_errors(poses: Iterable[Pose], truth: Mapping[str, PoseSeries]) -> Floats:
    """The error in metres of each pose that the true tracks cover, a device after another."""
    return track_errors(tracks_of(poses), truth)


def track_errors(tracks: Mapping[str, PoseSeries], truth: Mapping[str, PoseSeries]) -> Floats:
    """As `pose_errors`. A lone track is compared with a lone true track, whatever their names."""
    return Comparison.of(ApMap(), tracks, ApMap(), truth).pose_error_m


def positions_at(track: PoseSeries, stamp_s: Floats) -> Floats:
    return np.column_stack([np.interp(stamp_s, track.stamp_s, track.pose[:, k]) for k in (0, 1)])


def tracks_of(poses: Iterable[Pose]) -> dict[str, PoseSeries]:
    rows = defaultdict(list)
    for pose in poses:
        (xx, xy, _), (_, yy, _), _ = pose.covariance.tolist()
        rows[pose.device].append((pose.stamp_s, pose.x, pose.y, pose.yaw, xx, xy, yy))
    tables = {device: np.array(table) for device, table in rows.items()}
    return {
        device: PoseSeries(table[:, 0], table[:, 1:4], covariance=table[:, 4:])
        for device, table in tables.items()
    }


def summary(error_m: Floats) -> str:
    return _worded(_statistics(error_m) or {}, "{:.2f} m")


def _alignment(ap_map: ApMap, truth: ApMap) -> Similarity:
    """The best rigid fit of the true APs onto a map that was learned with no anchors."""
    pairs = _paired(ap_map, truth)
    if len(pairs) < 2:
        raise FtmError("aligning needs at least two APs that the map and the truth both place")
    found, true = (np.array([(a.position, b.position) for a, b in pairs]) @ [1, 1j]).T
    return Similarity.fitted(true, found)


def _moved(motion: Similarity, places: Floats) -> Floats:
    moved = motion(np.asarray(places @ [1, 1j], complex))
    return np.stack([moved.real, moved.imag], axis=-1)


def _ap_offsets(
    ap_map: ApMap, truth: ApMap, onto_map: Similarity
) -> tuple[list[AccessPoint], Floats]:
    """The learned APs, and the way from each to its true place, in the map's frame."""
    pairs = [(ap, true) for ap, true in _paired(ap_map, truth) if ap.status != ApStatus.ANCHOR]
    places = np.array([(ap.position, true.position) for ap, true in pairs]).reshape(-1, 2, 2)
    return [ap for ap, _ in pairs], _moved(onto_map, places[:, 1]) - places[:, 0]


def _track_errors(
    tracks: Mapping[str, PoseSeries], truth: Mapping[str, PoseSeries], onto_map: Similarity
) -> dict[str, TrackErrors]:
    if len(tracks) == len(truth) == 1:
        truth = dict(zip(tracks, truth.values()))
    errors = {}
    for device, track in tracks.items():
        if device not in truth or not len(truth[device].stamp_s):
            continue
        true, stamp_s = truth[device], track.stamp_s
        offset_m = _moved(onto_map, positions_at(true, stamp_s)) - track.pose[:, :2]
        error_m = np.hypot(*offset_m.T)
        # Headings are interpolated as unit vectors, which do not wrap round.
        true_heading = np.interp(stamp_s, true.stamp_s, np.exp(1j * true.pose[:, 2]))
        turn = np.exp(1j * track.pose[:, 2]) * onto_map.turned(true_heading).conj()
        unknown = np.full((len(stamp_s), 3), np.nan)
        sigmas = _sigmas(offset_m, unknown if track.covariance is None else track.covariance)
        known = (stamp_s >= true.stamp_s[0]) & (stamp_s <= true.stamp_s[-1]) & np.isfinite(error_m)
        if known.any():
            columns = stamp_s, error_m, np.abs(np.angle(turn)), sigmas
            errors[device] = TrackErrors(*(column[known] for column in columns))
    return errors


def _sigmas(offset_m: Floats, covariance: Floats) -> Floats:
    """The Mahalanobis length of each (x, y) under its (xx, xy, yy)."""
    (x, y), (xx, xy, yy) = offset_m.T, covariance.T
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.sqrt((yy * x**2 - 2 * xy * x * y + xx * y**2) / (xx * yy - xy**2)))


def _figures(error_m: Floats, sigmas: Floats) -> Figures | None:
    if not len(error_m):
        return None
    claimed = sigmas[~np.isnan(sigmas)]
    inside = float(np.mean(claimed <= SIGMAS_95)) if len(claimed) else None
    return {"count": len(error_m), "error_m": _statistics(error_m), "inside_95": inside}


def _statistics(values: Floats) -> dict[str, float] | None:
    if not len(known := values[np.isfinite(values)]):
        return None
    median, high, worst = np.percentile(known, (50, 95, 100)).tolist()
    return {"mean": float(known.mean()), "median": median, "p95": high, "max": worst}


def _worded(statistics: Mapping[str, float], form: str) -> str:
    words = {name: form.format(value) for name, value in statistics.items()}
    return "mean {mean}, median {median}, 95% within {p95}, worst {max}".format_map(words)


def _joined(parts: Iterable[Floats]) -> Floats:
    return np.concatenate([np.empty(0), *parts])


def _paired(ap_map: ApMap, truth: ApMap) -> list[tuple[AccessPoint, AccessPoint]]:
    true = {ap.bssid: ap for ap in truth.access_points if ap.position}
    return [(ap, true[ap.bssid]) for ap in ap_map.access_points if ap.position and ap.bssid in true]
