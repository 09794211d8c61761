"""The settings of `ap_learner`, beside those of the learner itself."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.settings import Settings, setting


@dataclass(frozen=True)
class LearnerNodeSettings(Settings):
    anchors: str = setting(
        "", "The surveyed APs, as CSV or YAML. This file is only read.", is_path=True
    )
    map: str = setting(
        "",
        "The YAML file that the map is saved to, and resumed from if it exists. "
        "Empty for a file under $ROS_HOME/ftm_localization.",
        is_path=True,
    )
    scan_topics: tuple[str, ...] = setting(("ftm/scan",), "The topics that scans are taken from.")
    best_effort: bool = setting(False, "Take scans with best-effort delivery.")
    global_frame_id: str = setting("map", "The frame of the map.")
    stop_timeout: float = setting(
        30.0,
        "The most time that the last, full solve may take when the node is stopped. 0 skips it.",
        unit="s",
        low=0.0,
        high=3600.0,
    )
    save_period: float = setting(
        60.0,
        "The most time that new evidence stays unsaved.",
        unit="s",
        low=0.1,
        high=86400.0,
    )
