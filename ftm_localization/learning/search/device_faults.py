"""Proposals about one device: its ranges or its reference poses are void, or no longer are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ftm_localization.learning.faults import FOREVER, Fault, Kind
from ftm_localization.learning.graph.objective import annealed
from ftm_localization.learning.graph.series import window_sums
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.placement import retraced
from ftm_localization.learning.search.restarts import cold_state
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.arrays import Floats, Ints, Mask

# A device may have been mended in the last half, quarter or eighth of its void nodes.
MENDED_SHARES = (1.0, 1 / 2, 1 / 4, 1 / 8)
# A device with this share of the evidence can have folded the layout.
FOLDING_SHARE = 0.15
# A track from ranges alone strays by about a metre, so a reference pose is doubtful beyond this,
# as are its neighbours within so many nodes of two such.
ASTRAY_M, NEIGHBOURS = 1.5, 2
MAX_PASSES = 4


def bad_device(scorer: Scorer, parent: Hypothesis, device: int) -> Iterator[Hypothesis]:
    """The device's ranges are void, throughout or from when they began to misfit."""
    name, nodes = scorer.landmarks.devices[device], _nodes_in_order(scorer, device)
    if name in parent.faults.lasting(Kind.BAD_DEVICE):
        return
    saved = np.cumsum(_node_misfits(scorer, parent)[nodes][::-1])[::-1]
    for first_id in sorted(
        {0, int(scorer.graph.nodes.keyframe_id[nodes[saved.argmax()]]) * bool(saved.argmax())}
    ):
        earlier = [f for f in parent.faults.of(Kind.BAD_DEVICE, name) if f.end_id > first_id]
        faults = parent.faults.minus(*earlier).plus(Fault(Kind.BAD_DEVICE, name, first_id))
        objective = scorer.objective(faults)
        # Only other devices can show that a map fits and this one does not.
        if not np.delete(objective.graph.present, device).any():
            continue
        guess = parent.with_faults(faults)
        yield guess
        if objective.weight.sum() < (1 - FOLDING_SHARE) * scorer.sound.weight.sum():
            cold = cold_state(objective, parent.state)
            void = ~objective.graph.present[objective.graph.nodes.device]
            yield guess.with_state(
                cold.with_track(np.where(void[:, None], parent.state.track, cold.track))
            )


def mended_device(scorer: Scorer, parent: Hypothesis, device: int) -> Iterator[Hypothesis]:
    """The inverse: the device's latest void nodes are sound, or all of them."""
    name, nodes = scorer.landmarks.devices[device], _nodes_in_order(scorer, device)
    for fault in parent.faults.of(Kind.BAD_DEVICE, name)[-1:]:
        void = nodes[fault.covers(scorer.graph.nodes.keyframe_id[nodes])]
        for share in MENDED_SHARES if len(void) else ():
            freed = void[int((1 - share) * len(void)) :]
            ended = replace(fault, end_id=int(scorer.graph.nodes.keyframe_id[freed[0]]))
            faults = parent.faults.minus(fault).plus(*([ended] if share < 1 else []))
            state, settled = parent.state, ~np.isin(range(len(parent.state.track)), freed)
            if not scorer.objective(parent.faults).graph.present[device]:
                state = replace(
                    state,
                    devices=state.devices * (np.arange(len(state.devices)) != device)[:, None],
                )
            state = retraced(scorer.objective(faults), state, settled=settled)
            yield Hypothesis(parent.nodes, state, faults)


def bad_references(scorer: Scorer, parent: Hypothesis, device: int) -> Iterator[Hypothesis]:
    """The reference poses are void where a track without them goes elsewhere, or nowhere."""
    name, graph = scorer.landmarks.devices[device], scorer.graph
    nodes = _nodes_in_order(scorer, device)
    nodes = nodes[np.isfinite(graph.nodes.reference[nodes])]
    ids = graph.nodes.keyframe_id[nodes]
    open_faults = [f for f in parent.faults.of(Kind.BAD_REFERENCE, name) if f.covers(ids).any()]
    sound = parent.faults.minus(*open_faults)
    # The map is held, as it may have no other frame than these poses.
    blind = scorer.objective(sound.plus(Fault(Kind.BAD_REFERENCE, name))).freeing(0, 0)
    state, index = parent.state, np.arange(len(nodes))
    first, end = (index - NEIGHBOURS).clip(0), (index + NEIGHBOURS + 1).clip(max=len(nodes))
    tried = set()
    # Wrong poses have bent the map, so more of them show each time that it springs back.
    for _ in range(MAX_PASSES):
        state = annealed(blind, retraced(blind, state, settled=graph.nodes.device != device))
        astray = abs(state.track[nodes, 0] - graph.nodes.reference[nodes]) > ASTRAY_M * graph.scale
        astray = window_sums(astray.astype(float), first, end) > 1
        faults = sound.plus(
            *(Fault(Kind.BAD_REFERENCE, name, *span) for span in _spans(ids, astray))
        )
        objective = scorer.objective(faults)
        framed = objective.motion.reference_precision.any() or objective.priors.given.any()
        if faults in tried or not framed:
            break
        tried.add(faults)
        state = annealed(objective, state)
        yield Hypothesis(parent.nodes, state, faults)
    for fault in open_faults:
        yield parent.with_faults(parent.faults.minus(fault))


def _nodes_in_order(scorer: Scorer, device: int) -> Ints:
    nodes = np.flatnonzero(scorer.graph.nodes.device == device)
    return np.asarray(nodes[np.argsort(scorer.graph.nodes.keyframe_id[nodes])])


def _node_misfits(scorer: Scorer, hypothesis: Hypothesis) -> Floats:
    graph = scorer.graph
    return np.asarray(np.bincount(graph.ranges.node, scorer.misfits(hypothesis), len(graph.gap_s)))


def _spans(ids: Ints, chosen: Mask) -> Iterator[tuple[int, int]]:
    """Each run of the chosen ids, reaching halfway to its neighbours."""
    edges = np.r_[0, (ids[1:] + ids[:-1] + 1) // 2, FOREVER]
    for first, end in np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2):
        yield int(edges[first]), int(edges[end])
