"""The learner's settings."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.learning.paper.settings import PaperSettings
from ftm_localization.model.motion import OdometrySettings
from ftm_localization.settings import setting


@dataclass(frozen=True)
class LearnerSettings(PaperSettings, OdometrySettings):
    method: str = setting(
        "joint",
        "How the map is learned: the joint solver, or the paper's method (needs torch).",
        choices=("joint", "paper"),
    )
    keyframe_period: float = setting(
        1.0, "Ranges within this time are merged into one keyframe.", unit="s", low=0.05, high=2.0
    )
    solve_period: float = setting(
        10.0, "The least recording time between two solves.", unit="s", low=0.1, high=3600.0
    )
    ranges_per_ap: int = setting(
        1500,
        "Merged ranges kept for each AP heard, and half as many for those beyond the first 60.",
        low=100,
        high=100_000,
    )
    include_bssids: tuple[str, ...] = setting(
        (),
        "Learn only these APs and those of the anchors: BSSIDs, or prefixes such as `24:a4:3c` or "
        "`hall*`.",
    )
    exclude_bssids: tuple[str, ...] = setting((), "Leave these APs out, given in the same way.")
    threads: int = setting(1, "The most BLAS threads that a solve may use.", low=1, high=256)
