"""What the report opens with: how good the survey is, and what to do next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ftm_localization.cli.findings import Finding, findings
from ftm_localization.cli.quality import Residuals, sure_aps
from ftm_localization.evaluation import Comparison
from ftm_localization.model.advice import Trouble, ap_trouble, next_stop, sigma_m, site_advice
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.pose import Pose, TrackingState

MIN_OK_SHARE, MIN_INSIDE_SHARE = 0.8, 0.5


@dataclass(frozen=True)
class Tracking:
    """How live tracking went, by the tracker's own account."""

    ok_share: float  # of the scans
    error_m: float | None  # the median of what its `ok` poses claim, as an RMS error

    @classmethod
    def of(cls, poses: Sequence[Pose], scans: int) -> Tracking:
        ok = [pose.covariance for pose in poses if pose.state == TrackingState.OK]
        error_m = float(np.sqrt(np.median([c[0, 0] + c[1, 1] for c in ok]))) if ok else None
        return cls(len(ok) / scans, error_m)


@dataclass(frozen=True)
class Verdict:
    is_usable: bool
    placed: int
    unheard: int  # of those, and so not checked by this recording
    expected: int  # every AP known or heard, but for carried ones
    learned_sigma_m: list[float]
    site_notes: list[str]
    findings: list[Finding]
    next_step: str | None

    @classmethod
    def of(
        cls, ap_map: ApMap, residuals: Residuals, tracking: Tracking, truth: Comparison
    ) -> Verdict:
        misfits, troubles = _misfits(ap_map, residuals), findings(ap_map)
        sure = [ap for ap in sure_aps(ap_map) if ap not in misfits.particulars]
        heard, sure_heard = residuals.by_ap.keys(), sum(ap.bssid in residuals.by_ap for ap in sure)
        strangers = len(heard - ap_map.by_bssid.keys())
        first_notes = site_advice(ap_map)
        if tracking.error_m is None:
            first_notes.append(
                "No device could be located. That takes a walk among three placed APs, and this "
                f"map places {sure_heard} of the {len(heard)} in the recording."
            )
        last_notes = list(_remarks(strangers, tracking, truth))
        # A wrong place misleads, where a missing one only does not help.
        wrong = [f for f in (troubles.pop(Trouble.SUSPECT, None), misfits) if f and f.particulars]
        unsettled = [finding for finding in troubles.values() if not finding.is_harmless]
        steps = [*first_notes, *wrong, next_stop(ap_map), *unsettled, *last_notes]
        return cls(
            is_usable=tracking.error_m is not None and len(sure) >= 3,
            placed=len(sure),
            unheard=len(sure) - sure_heard,
            expected=strangers + sum(not ap.mobile for ap in ap_map.access_points),
            learned_sigma_m=sorted(
                sigma_m(ap) for ap in sure if ap.covariance and ap.status == ApStatus.LOCATED
            ),
            site_notes=first_notes + last_notes,
            findings=[*wrong, *troubles.values()],
            next_step=next((str(step) for step in steps if step), None),
        )


def _remarks(strangers: int, tracking: Tracking, truth: Comparison) -> Iterator[str]:
    for name, figures in (("learned APs", truth.ap_figures()), ("poses", truth.pose_figures())):
        inside = figures["inside_95"] if figures else None
        if inside is not None and inside < MIN_INSIDE_SHARE:
            yield (
                f"The truth is inside the 95% ellipse of only {inside:.0%} of the {name}. Check "
                "the anchors, and that the truth is in the map's frame, or give --align."
            )
            break
    if strangers:
        yield f"APs heard that the map lacks: {strangers}. ftm learn can place them."
    if 0 < tracking.ok_share < MIN_OK_SHARE:
        yield (
            f"Tracking was ok for only {tracking.ok_share:.0%} of the scans. Add APs, or survey "
            "more, where the map of expected accuracy is dark or blank."
        )


def _misfits(ap_map: ApMap, residuals: Residuals) -> Finding:
    return Finding(
        "Does not fit this recording",
        "Pass close by it and learn again: it may have been moved, or heard only through walls.",
        {
            ap: f"The ranges to {ap.label} do not fit its place in the map."
            for ap in ap_map.access_points
            if residuals.misfits(ap.bssid) and not ap_trouble(ap)
        },
    )
