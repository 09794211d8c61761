"""Gathers what templates/report.html shows."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ftm_localization.cli import plots
from ftm_localization.cli import report_charts as charts
from ftm_localization.cli import report_maps as maps
from ftm_localization.cli.map_summary import ap_cells, status_counts
from ftm_localization.cli.quality import Residuals, residuals
from ftm_localization.cli.report_verdict import Tracking, Verdict
from ftm_localization.cli.templating import render
from ftm_localization.evaluation import Comparison, tracks_of
from ftm_localization.formats.floor_plan import FloorPlan
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.pose import Pose
from ftm_localization.model.scan import Scan

CALENDAR_STAMPS_S = (1e9, 4e9)  # other stamps count from a boot or from the recording's start
MAX_CHARTED_DEVICES = 5


@dataclass(frozen=True)
class Track:
    """Every device's poses, and their errors against whatever truth there is."""

    poses: Sequence[Pose]
    truth: Comparison


def report_page(
    title: str,
    scans: Sequence[Scan],
    ap_map: ApMap,
    live: Track,
    smoothed: Track,
    plans: Sequence[FloorPlan] = (),
) -> str:
    ap_map = _labelled(ap_map)
    floors = {(pose.device, pose.stamp_s): pose.floor for pose in smoothed.poses}
    if len(ap_map.floors) > 1:
        scans = [replace(s, floor=floors.get((s.device, s.stamp_s), s.floor)) for s in scans]
    fit = residuals(scans, ap_map, tracks_of(smoothed.poses))
    tracking = Tracking.of(live.poses, len(scans))
    verdict = Verdict.of(ap_map, fit, tracking, live.truth)
    sheet = maps.sheet_for(ap_map, smoothed.poses, plans)
    device_rows = _device_rows(scans, ap_map, live.poses)
    start_s = scans[0].stamp_s
    is_dated = CALENDAR_STAMPS_S[0] < start_s < CALENDAR_STAMPS_S[1]
    return render(
        "report.html",
        title=title,
        today=date.today(),
        recorded=date.fromtimestamp(start_s) if is_dated else None,
        ap_map=ap_map,
        ranges=len(fit.bssid),
        verdict=verdict,
        tracking=tracking,
        sheet=sheet,
        plans=[maps.plan_view(sheet, plan) for plan in plans],
        floors=maps.floor_views(sheet, ap_map, smoothed.poses, fit, plans, smoothed.truth),
        has_floorless_poses=any(pose.floor is None for pose in smoothed.poses),
        ap_rows=_ap_rows(ap_map, fit, verdict, live.truth),
        device_rows=device_rows,
        device_colours={row["name"]: plots.device_colour(k) for k, row in enumerate(device_rows)},
        calibration_chart=charts.calibration_chart(ap_map) if ap_map.devices else None,
        truth=_truth_section(live.truth, smoothed.truth),
        maps=maps,
        plots=plots,
        status_counts=status_counts,
    )


def _labelled(ap_map: ApMap) -> ApMap:
    """Name each AP as the drawings label it, so that the advice calls it the same."""
    labels = plots.short_labels(ap_map)
    aps = tuple(replace(ap, name=labels[ap.bssid]) for ap in ap_map.access_points)
    return replace(ap_map, access_points=aps)


def _ap_rows(
    ap_map: ApMap, fit: Residuals, verdict: Verdict, truth: Comparison
) -> list[dict[str, Any]]:
    """Those with a finding come first."""
    notes = {ap: note for finding in verdict.findings for ap, note in finding.particulars.items()}
    strangers = [AccessPoint(bssid) for bssid in fit.by_ap if bssid not in ap_map.by_bssid]
    return [
        {
            "ap": ap,
            "place": ap_cells(ap)[2:],
            "note": notes.get(ap, ""),
            "ranges": len(fit.by_ap.get(ap.bssid, ())),
            "quantiles_m": fit.quantiles_m(ap.bssid, (5, 25, 50, 75, 95)),
            "error_m": truth.ap_error_m.get(ap.bssid),
        }
        for ap in dict.fromkeys([*notes, *ap_map.access_points, *strangers])
    ]


def _device_rows(
    scans: Sequence[Scan], ap_map: ApMap, poses: Sequence[Pose]
) -> list[dict[str, Any]]:
    counts, own_poses = Counter(scan.device for scan in scans), defaultdict(list)
    for pose in poses:
        own_poses[pose.device].append(pose)
    return [
        {
            "name": name,
            "scans": counts[name],
            "tracking": Tracking.of(own_poses[name], counts[name]) if counts[name] else None,
            "calibration": name in ap_map.by_device and ap_map.by_device[name].calibration,
        }
        for name in dict.fromkeys([*ap_map.by_device, *counts])
    ]


def _truth_section(live: Comparison, smoothed: Comparison) -> dict[str, Any]:
    over_time = {
        device: charts.error_over_time_chart({"live": errors, "smoothed": smoothed.tracks[device]})
        for device, errors in list(live.tracks.items())[:MAX_CHARTED_DEVICES]
    }
    errors_m = {
        "live poses": live.pose_error_m,
        "smoothed poses": smoothed.pose_error_m,
        "learned APs": live.learned_ap_error_m,
    }
    errors_m = {name: error_m for name, error_m in errors_m.items() if len(error_m)}
    return {
        "aps": live.ap_figures(),
        "live": live.pose_figures(),
        "smoothed": smoothed.pose_figures(),
        "unplaced": live.unplaced,
        "over_time": over_time,
        "distribution": charts.distribution_chart(errors_m) if errors_m else None,
    }
