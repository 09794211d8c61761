"""What goes into a solve and what comes out. Both can be sent to another process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.history import History
from ftm_localization.learning.joint.belief import Belief
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.ap_map import AccessPoint, ApMap


@dataclass(frozen=True, eq=False)
class Snapshot:
    generation: int  # changes when the user intervenes, which outdates a solve under way
    settings: LearnerSettings
    evidence: Evidence
    known: Mapping[str, AccessPoint]  # surveys, guesses, and APs of a map whose evidence is gone
    current: ApMap
    history: History
    belief: Belief | None
    final: bool  # whether to search in full


@dataclass(frozen=True, eq=False)
class Solution:
    generation: int
    ap_map: ApMap
    history: History
    belief: Belief | None = None
