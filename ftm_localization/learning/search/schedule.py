"""What an online solve searches. Effort follows the news, so its load stays level."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.learning.graph.factor_graph import FactorGraph
from ftm_localization.learning.search.pool import Pool
from ftm_localization.learning.search.proposals import Proposal, Subject, worst_runs
from ftm_localization.learning.warm_start import Coverage
from ftm_localization.model.arrays import Floats, Ints, Mask

# Layouts are searched again once this share of the evidence that bears on them is new, and at least
# this many effective ranges for each AP.
NEW_SHARE, MIN_NEW_RANGES = 0.5, 6.0
# A doubt is put to a new search once its rivals trail by this margin, and this share is new.
RETRIAL_MARGIN, RETRIAL_SHARE = 0.5, 0.2
# Faults are proposed once the new ranges misfit by this much.
NEW_MISFIT = 1.5
# What is void is questioned again after this many effective ranges.
NEW_VOID_RANGES = 20.0


@dataclass(frozen=True, eq=False)
class Schedule:
    """What is due in one solve. One close rival is enough to keep an AP in doubt."""

    restart: bool
    layouts: Mask  # (A,)
    retrials: Mask  # (A,) of those, the ones that the search may clear of a doubt
    ap_faults: Mask  # (A,)
    device_faults: Mask  # (D,)
    outdated: Mask  # (A,) mostly new evidence, and too little of it to search yet

    @classmethod
    def everything(cls, ap_count: int, device_count: int) -> Schedule:
        aps = np.ones(ap_count, bool)
        return cls(True, aps, aps, aps, np.ones(device_count, bool), ~aps)

    @classmethod
    def of(cls, pool: Pool, coverage: Coverage) -> Schedule:
        scorer = pool.scorer
        graph, ranges = scorer.graph, scorer.graph.ranges
        count = scorer.sound.weight * scorer.temperature
        fresh = count[ranges.keyframe_id >= coverage.unrestarted_id].sum()
        if fresh > max(NEW_SHARE * count.sum(), MIN_NEW_RANGES * graph.heard.sum()):
            whole, clear = cls.everything(graph.ap_count, graph.device_count), pool.margins > 0
            return replace(whole, layouts=clear, retrials=clear)

        def counted(rows: Mask, group: Ints, size: int) -> Floats:
            return np.asarray(np.bincount(group, count * rows, size))

        unsearched, unquestioned = ranges.keyframe_id >= coverage.unsearched_id[:, ranges.ap]
        new = counted(unsearched, ranges.ap, graph.ap_count)
        total = np.bincount(ranges.ap, count, graph.ap_count)
        grown = new > NEW_SHARE * total
        layouts = grown & (new > 2 * MIN_NEW_RANGES)
        retrials = coverage.doubted & (pool.margins > RETRIAL_MARGIN)
        retrials &= new > np.maximum(RETRIAL_SHARE * total, MIN_NEW_RANGES)
        misfits = scorer.misfits(pool.leader) * unquestioned
        void = scorer.landmarks.void_ranges(graph, pool.leader.faults) & unquestioned
        by_ap = worst_runs(scorer, misfits, ranges.ap, graph.ap_count)
        aps = (by_ap > NEW_MISFIT) | (counted(void, ranges.ap, graph.ap_count) > NEW_VOID_RANGES)
        # A track bends to hide most of a move, so the likeliest suspect is always tried.
        aps[by_ap.argmax()] |= by_ap.max() > 0
        devices = worst_runs(scorer, misfits, ranges.device, graph.device_count) > NEW_MISFIT
        by_device = counted(void, ranges.device, graph.device_count)
        devices |= by_device > NEW_VOID_RANGES * graph.heard.sum()
        due = (layouts & ~coverage.doubted) | retrials
        return cls(False, due, retrials, aps | due, devices, grown & ~layouts)

    def covering(
        self, before: Coverage, graph: FactorGraph, void: Mask, untried: Mask, contested: Mask
    ) -> Coverage:
        """After its search, which left some APs untried and some with a close rival."""
        ranges, next_id = graph.ranges, int(graph.nodes.keyframe_id.max()) + 1
        unsearched_id = before.unsearched_id.copy()
        unsearched_id[[self.layouts, self.ap_faults] & ~untried] = next_id
        unsearched_id[0, untried] = 0
        unsearched_id[1, ranges.ap[self.device_faults[ranges.device] & void]] = next_id
        return Coverage(
            unsearched_id,
            next_id if self.restart else before.unrestarted_id,
            contested | (before.doubted & ~self.retrials),
        )

    def is_due(self, proposal: Proposal) -> bool:
        due = {
            Subject.REGION: self.retrials,
            Subject.LAYOUT: self.layouts,
            Subject.AP: self.ap_faults,
            Subject.DEVICE: self.device_faults,
        }.get(proposal.subject)
        if due is None or not proposal.arguments:
            return self.restart
        return any(due[index] for index in proposal.arguments if index < len(due))
