"""What one solve hands to the next, so that it need not start cold."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.model.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class Coverage:
    """How far the searches so far have dealt with the evidence."""

    # (2, A) the first keyframe that is news to each AP's layout, and to its faults.
    unsearched_id: Ints = field(default_factory=lambda: np.zeros((2, 0), int))
    unrestarted_id: int = 0  # the same for the whole site
    # (A,) the APs that have had a close rival. A rival that is only carried along falls behind for
    # want of care, so it takes a new search to clear them.
    doubted: Mask = field(default_factory=lambda: np.zeros(0, bool))

    def extended(self, ap_count: int) -> Coverage:
        """With the APs that have come since."""
        more = (0, ap_count - len(self.doubted))
        unsearched_id = np.pad(self.unsearched_id, ((0, 0), more))
        return Coverage(unsearched_id, self.unrestarted_id, np.pad(self.doubted, more))


@dataclass(frozen=True, eq=False)
class WarmStart:
    origin: complex
    leader: Hypothesis  # on fine nodes
    rivals: tuple[tuple[Hypothesis, float], ...]  # each with its gap
    noise: Noise
    heard: Mask  # (A,) the APs that it has placed
    present: Mask  # (D,) the devices that it has calibrated
    coverage: Coverage
    newest_id: int  # of its keyframes
