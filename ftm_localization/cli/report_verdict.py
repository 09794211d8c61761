"""What the report opens with: how good the survey is, and what to do next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ftm_localization.cli.findings import Finding, findings
from ftm_localization.cli.quality import Residuals, sure_aps
from ftm_localization.model.advice import Trouble, ap_trouble, next_stop, sigma_m, site_advice
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.pose import Pose, TrackingState

MIN_OK_SHARE = 0.8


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
    expected: int  # every AP known or heard, but for carried ones
    learned_sigma_m: list[float]
    site_notes: list[str]
    findings: list[Finding]
    next_step: str | None

    @classmethod
    def of(cls, ap_map: ApMap, residuals: Residuals, tracking: Tracking) -> Verdict:
        misfits = _misfits(ap_map, residuals)
        sure = [ap for ap in sure_aps(ap_map) if ap not in misfits.particulars]
        strangers = len(residuals.by_ap.keys() - ap_map.by_bssid.keys())
        notes, troubles = site_advice(ap_map), findings(ap_map)
        if tracking.error_m is None and not notes:
            notes.append("No device could be located. Check that the recording is of this site.")
        # A wrong place misleads, where a missing one only does not help.
        wrong = [f for f in (troubles.pop(Trouble.SUSPECT, None), misfits) if f and f.particulars]
        steps = [*notes, *wrong, next_stop(ap_map)]
        steps += [finding for finding in troubles.values() if not finding.is_harmless]
        later = []
        if strangers:
            later.append(f"APs heard that the map lacks: {strangers}. ftm learn can place them.")
        if 0 < tracking.ok_share < MIN_OK_SHARE:
            later.append(
                f"Tracking was ok for only {tracking.ok_share:.0%} of the scans. Add APs, or "
                "survey more, where the map of expected accuracy is dark or blank."
            )
        return cls(
            is_usable=tracking.error_m is not None and len(sure) >= 3,
            placed=len(sure),
            expected=strangers + sum(not ap.mobile for ap in ap_map.access_points),
            learned_sigma_m=sorted(
                sigma_m(ap) for ap in sure if ap.covariance and ap.status == ApStatus.LOCATED
            ),
            site_notes=notes + later,
            findings=[*wrong, *troubles.values()],
            next_step=next((str(step) for step in (*steps, *later) if step), None),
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
