"""Gradient descent on random windows (the paper's equations 10 and 11)."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ftm_localization.learning.paper.objective import Objective, Parameters
from ftm_localization.model.arrays import Mask

EPOCH = 20  # iterations between two evaluations of the cost on the whole recording
MAX_EVALUATED_WINDOWS = 200
# Steps are scaled so that each coefficient moves a range of this length equally.
TYPICAL_RANGE_M = 10.0
# A faster calibration lowers the cost by shrinking all ranges, before the APs have spread out.
CALIBRATION_RATE = 2e-3
FINAL_RATE_SHARE = 0.02
# Gradients fall a thousandfold from the start, so Adam must soon forget their early size.
ADAM_DECAYS = (0.9, 0.95)
# While the APs sort themselves out, the nearest few alone often lead into a wrong minimum.
ALL_APS_SHARE = 0.3

# Is told the iteration, the parameters, and their cost for each map and device.
Observer = Callable[[int, Parameters, Tensor], None]


def train(
    objective: Objective,
    start: Parameters,
    unknown: Mask,
    iterations: int,
    observer: Observer | None = None,
) -> tuple[Parameters, Tensor]:
    """For each starting map, the parameters of the lowest cost that it reached, and that cost."""
    steps, settings = objective.steps, objective.settings
    rng = np.random.default_rng(len(steps.device))
    evaluated = rng.permutation(steps.all_windows(settings.paper_window_steps))
    evaluated = evaluated[:MAX_EVALUATED_WINDOWS]
    _, devices, terms = start.coefficients.shape
    of_device = torch.eye(devices, dtype=start.ap.dtype)[steps.device[evaluated[:, 0]]]

    ap_unit = settings.paper_learning_rate * torch.as_tensor(unknown)[:, None]
    coefficient_unit = CALIBRATION_RATE * TYPICAL_RANGE_M ** (1.0 - torch.arange(terms))
    if settings.paper_calibration == "offset":
        coefficient_unit[1:] = 0.0
    ap_change = torch.zeros_like(start.ap, requires_grad=True)
    coefficient_change = torch.zeros_like(start.coefficients, requires_grad=True)
    optimizer = torch.optim.Adam([ap_change, coefficient_change], betas=ADAM_DECAYS)

    best = Parameters(start.ap.clone(), start.coefficients.clone())
    lowest = torch.full((len(start.ap),), math.inf, dtype=start.ap.dtype)
    for iteration in range(iterations + 1):
        current = Parameters(
            start.ap + ap_unit * ap_change,
            start.coefficients + coefficient_unit * coefficient_change,
        )
        if iteration % EPOCH == 0 or iteration == iterations:
            with torch.no_grad():
                costs = objective.costs(current, evaluated, settings.paper_nearest_aps) @ of_device
                lower = costs.sum(1) < lowest
                lowest[lower] = costs.sum(1)[lower]
                best.ap[lower] = current.ap[lower]
                best.coefficients[lower] = current.coefficients[lower]
                if observer:
                    observer(iteration, current, costs)
        if iteration < iterations:
            done = iteration / iterations
            nearest = steps.ap.shape[1] if done < ALL_APS_SHARE else settings.paper_nearest_aps
            chosen = steps.random_windows(settings.paper_window_steps, settings.paper_windows, rng)
            optimizer.zero_grad()
            torch.autograd.backward(objective.costs(current, chosen, nearest).sum())
            optimizer.param_groups[0]["lr"] = max(FINAL_RATE_SHARE, 1 - done)
            optimizer.step()
    return best, lowest
