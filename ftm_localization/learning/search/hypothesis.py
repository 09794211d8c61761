"""One explanation of the evidence: an assignment of faults, and the state that goes with it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.learning.graph.factor_graph import Nodes
from ftm_localization.learning.graph.state import State
from ftm_localization.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The state has a row for each AP where it stands now, and then one for each move's origin."""

    nodes: Nodes  # that the state's track is on
    state: State
    faults: Faults
    score: float = math.nan  # minus its log posterior, up to a constant, once it has been refined

    @property
    def ap_count(self) -> int:
        return len(self.state.aps) - len(self.faults.of(Kind.MOVE))

    @property
    def origins(self) -> dict[Fault, Floats]:
        """The row of the AP before each move."""
        return dict(zip(self.faults.of(Kind.MOVE), self.state.aps[self.ap_count :]))

    def with_state(self, state: State) -> Hypothesis:
        return Hypothesis(self.nodes, state, self.faults)

    def with_faults(self, faults: Faults, origins: Mapping[Fault, Floats] = {}) -> Hypothesis:
        """`origins` has a row for each move that is new."""
        rows = {**self.origins, **origins}
        earlier = [rows[move] for move in faults.of(Kind.MOVE)]
        aps = np.vstack([self.state.aps[: self.ap_count], *earlier])
        return Hypothesis(self.nodes, replace(self.state, aps=aps), faults)

    def on(self, nodes: Nodes) -> Hypothesis:
        track = nodes.interpolated(self.nodes, self.state.track)[0]
        return Hypothesis(nodes, self.state.with_track(track), self.faults)
