"""The settings of the paper's method."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.settings import Settings, setting


@dataclass(frozen=True)
class PaperSettings(Settings):
    paper_iterations: int = setting(1000, "Gradient steps in one solve.", low=1, high=1_000_000)
