"""The factor that holds |u|, the odometry's scale at a node, near its device's constant one."""

from __future__ import annotations

import numpy as np

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.graph.sparsity import Factors
from ftm_localization.learning.graph.state import (
    AP_SIZE,
    DEVICE_SIZE,
    NODE_SIZE,
    ODOMETRY_SCALE,
    State,
)
from ftm_localization.model.arrays import Floats

SCALE_SIGMA = 0.02


def scale_factors(graph: FactorGraph) -> Factors:
    first = AP_SIZE * graph.ap_count + DEVICE_SIZE * graph.nodes.device[graph.driven]
    return Factors(graph.driven, first[None] + ODOMETRY_SCALE)


class ScaleFit:
    def __init__(self, graph: FactorGraph, state: State) -> None:
        self._rotation = state.track[graph.driven, 1]
        scale = 1 + state.devices[graph.nodes.device[graph.driven], ODOMETRY_SCALE]
        self._residual = (scale - abs(self._rotation)) / SCALE_SIGMA
        self.cost = float(0.5 * self._residual @ self._residual)

    def rows(self) -> Floats:
        rows, angle_rad = np.zeros((NODE_SIZE + 2, len(self._residual))), np.angle(self._rotation)
        rows[2], rows[3] = np.cos(angle_rad) / SCALE_SIGMA, np.sin(angle_rad) / SCALE_SIGMA
        rows[NODE_SIZE], rows[-1] = -1 / SCALE_SIGMA, self._residual
        return rows
