"""The paper's cost as a function of AP positions and calibrations (its equations 2 to 9)."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ftm_localization.learning.paper.positioning import POSITIONING, Windows
from ftm_localization.learning.paper.settings import PaperSettings
from ftm_localization.learning.paper.steps import Steps
from ftm_localization.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Parameters:
    """M candidate maps, which are worked on side by side."""

    ap: Tensor  # (M, APs, 2)
    coefficients: Tensor  # (M, devices, degree + 1), the constant first


@dataclass(frozen=True, eq=False)
class Objective:
    steps: Steps
    ap_z_m: Floats  # (APs,) NaN counts as level with the device
    settings: PaperSettings

    def windows(self, parameters: Parameters, chosen: Ints, nearest: int) -> Windows:
        """The W chosen windows under each of the M maps, as one batch of M * W."""
        steps, maps = self.steps, len(parameters.ap)
        ap = steps.ap[chosen, :nearest]
        raw_m = torch.as_tensor(steps.raw_m[chosen, :nearest])
        coefficients = parameters.coefficients[:, steps.device[chosen[:, 0]], None, None]
        powers = raw_m[..., None] ** torch.arange(coefficients.shape[-1])
        rise_m = torch.as_tensor(self.ap_z_m[ap] - steps.height_m[chosen, None]).nan_to_num()
        weight = torch.as_tensor(steps.weight[chosen, :nearest] * (chosen >= 0)[..., None])
        return Windows(
            parameters.ap[:, ap].flatten(0, 1),
            rise_m.square().repeat(maps, 1, 1),
            (coefficients * powers).sum(-1).clamp(min=0).flatten(0, 1),
            weight.repeat(maps, 1, 1),
            torch.as_tensor(steps.interval_s[chosen]).repeat(maps, 1),
        )

    def positions(self, windows: Windows) -> Tensor:
        return POSITIONING[self.settings.paper_positioning](windows)

    def costs(self, parameters: Parameters, chosen: Ints, nearest: int) -> Tensor:
        """The unified cost of each window under each map, (M, W)."""
        windows = self.windows(parameters, chosen, nearest)
        position = self.positions(windows)
        real = windows.weight[..., 0] > 0
        geometric = (windows.weight * windows.residual_m(position).square()).sum((1, 2))
        step_m = position.diff(dim=1)
        velocity_change = (step_m / windows.interval_s[:, 1:, None]).diff(dim=1)
        cost = (
            self.settings.paper_geometric_weight * geometric
            + self.settings.paper_position_weight * _squares(step_m, real[:, 1:])
            + self.settings.paper_velocity_weight * _squares(velocity_change, real[:, 2:])
        )
        return cost.reshape(len(parameters.ap), len(chosen))


def _squares(vectors: Tensor, counted: Tensor) -> Tensor:
    return (vectors.square().sum(-1) * counted).sum(1)
