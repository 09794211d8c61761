"""Proposals for corridors, which can twist over at any place and still bend onto their anchors."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.learning.search.reflection import (
    FOLD_SLACK,
    MIRROR_SLACK,
    Misfit,
    closeness_of,
    is_broad,
    is_guided,
    onto_anchors,
    reflected,
)
from ftm_localization.learning.search.score import Scorer
from ftm_localization.model.geometry import Similarity

# A corridor twists back within so many APs of an anchor. A short twist fits only once it has been
# bent, so each of those is refined, and so many of the longer ones that fit best.
MAX_TWISTED, SHORT_TWIST, LONG_TWISTS = 20, 4, 2
# So many cuts through the whole site are refined. A cut's axis reaches so many APs each way.
CUTS, AXIS_APS = 3, 3


def other_side(
    scorer: Scorer, parent: Hypothesis, anchor: int, *reach: int
) -> Iterator[Hypothesis]:
    """The corridor passes the anchor on its other side, and twists back some APs further on."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, at = objective.graph, state.ap_positions
    closeness, antenna = closeness_of(scorer, objective, state), graph.antenna(state.track)
    nearest = sorted((anchor, *reach), key=lambda ap: abs(at[ap] - at[anchor]))
    misfit, twists = Misfit(objective, state), []
    for size in range(1, min(len(reach), MAX_TWISTED) + 1):
        group = np.isin(range(len(at)), nearest[:size])
        rows, nodes = group[graph.ranges.ap], group[graph.nearest_ap]
        if not rows.any() or (size > 1 and is_broad(graph, state, nodes)):
            break
        mirror = Similarity.across_axis(antenna[rows], closeness[rows])
        flipped = reflected(state, mirror, group, nodes & ~graph.nodes.guided)
        twists.append((misfit.of(flipped), flipped))
    long = sorted(twists[SHORT_TWIST:], key=lambda twist: twist[0])
    for cost, flipped in twists[:SHORT_TWIST] + long[:LONG_TWISTS]:
        if cost < MIRROR_SLACK:
            yield parent.with_state(onto_anchors(flipped, objective))


def other_hand(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """The mirror image of the whole site, which a long one can bend onto its anchors."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph = objective.graph
    anchors = state.ap_positions[graph.heard & objective.priors.given]
    if len(anchors) >= 2 and not is_guided(graph, np.ones(len(state.track), bool)):
        bent = onto_anchors(state.transformed(Similarity.across_axis(anchors)), objective)
        if Misfit(objective, state).of(bent) < FOLD_SLACK:
            yield parent.with_state(bent)


def untwisted(scorer: Scorer, parent: Hypothesis) -> Iterator[Hypothesis]:
    """All on one side of a cut through a corridor is mirrored, and the site laid out anew."""
    objective, state = scorer.objective(parent.faults), parent.state
    graph, at = objective.graph, state.ap_positions
    heard, anchors = np.flatnonzero(graph.heard), graph.heard & objective.priors.given
    if anchors.sum() < 2 or is_guided(graph, np.ones(len(state.track), bool)):
        return
    end = at[heard[abs(at[heard] - at[heard].mean()).argmax()]]
    rank = np.argsort(np.argsort(np.where(graph.heard, abs(at - end), np.inf)))
    node_rank, misfit, twists = rank[graph.nearest_ap], Misfit(objective, state), []
    for cut in range(1, len(heard)):
        around = abs(node_rank + 0.5 - cut) < AXIS_APS
        if around.any() and not is_broad(graph, state, around):
            mirror = Similarity.across_axis(state.track[around, 0])
            flipped = reflected(state, mirror, rank < cut, node_rank < cut)
            twists.append((misfit.of(flipped), flipped))
    surveys = objective.priors.position[anchors]
    for cost, flipped in sorted(twists, key=lambda twist: twist[0])[:CUTS]:
        if cost < MIRROR_SLACK:
            fit = Similarity.both_hands(flipped.ap_positions[anchors], surveys)[0]
            yield parent.with_state(onto_anchors(flipped.transformed(fit), objective))
