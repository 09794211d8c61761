"""The settings of the paper's method."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.settings import Settings, setting


@dataclass(frozen=True)
class PaperSettings(Settings):
    paper_positioning: str = setting(
        "ekf",
        "The paper's method: the positioning that it differentiates through.",
        choices=("ekf", "wls", "ls"),
    )
    paper_calibration: str = setting(
        "polynomial",
        "The paper's method: the form of each device's calibration.",
        choices=("polynomial", "offset"),
    )
    paper_degree: int = setting(2, "The paper's method: the polynomial's degree.", low=1, high=4)
    paper_nearest_aps: int = setting(
        5, "The paper's method: how many of the nearest APs fix a position.", low=3, high=64
    )
    paper_geometric_weight: float = setting(
        1.0, "The paper's method: the weight of the geometric cost.", low=0.0, high=1000.0
    )
    paper_position_weight: float = setting(
        0.1, "The paper's method: the weight of the position cost.", low=0.0, high=1000.0
    )
    paper_velocity_weight: float = setting(
        0.1, "The paper's method: the weight of the velocity cost.", low=0.0, high=1000.0
    )
    paper_window_steps: int = setting(
        30, "The paper's method: consecutive keyframes in one random window.", low=3, high=1000
    )
    paper_windows: int = setting(
        4, "The paper's method: windows of each device in one step. It had 1.", low=1, high=100
    )
    paper_starts: int = setting(
        4, "The paper's method: starting maps trained side by side. It had 1.", low=1, high=64
    )
    paper_learning_rate: float = setting(
        1.0, "The paper's method: the first step size for APs.", unit="m", low=0.001, high=10.0
    )
    paper_iterations: int = setting(
        1000, "The paper's method: gradient steps in a full solve.", low=1, high=1_000_000
    )
    paper_warm_iterations: int = setting(
        60, "The paper's method: gradient steps in an online update.", low=1, high=1_000_000
    )
