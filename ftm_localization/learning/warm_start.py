"""What one solve hands to the next, so that it need not start cold."""

from __future__ import annotations

from dataclasses import dataclass

from ftm_localization.learning.graph.noise import Noise
from ftm_localization.learning.search.hypothesis import Hypothesis
from ftm_localization.model.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class WarmStart:
    origin: complex
    leader: Hypothesis  # on fine nodes
    rivals: tuple[Hypothesis, ...]
    noise: Noise
    heard: Mask  # (A,) the APs that it has placed
    present: Mask  # (D,) the devices that it has calibrated
    unsearched_id: (
        Ints  # (2, A) the first keyframe that is news to each AP's layout, and its faults
    )
    unrestarted_id: int  # the same for the whole site
