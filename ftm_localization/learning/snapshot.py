"""What goes into a solve and what comes out. Both can be sent to another process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.faults import Faults
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.warm_start import WarmStart
from ftm_localization.model.ap_map import AccessPoint, ApMap


@dataclass(frozen=True, eq=False)
class Snapshot:
    generation: int  # changes when the user intervenes, which outdates a solve under way
    settings: LearnerSettings
    evidence: Evidence
    known: Mapping[str, AccessPoint]  # surveys, guesses, and APs of a map whose evidence is gone
    current: ApMap
    faults: Faults
    warm_start: WarmStart | None
    final: bool  # whether to search in full


@dataclass(frozen=True, eq=False)
class Solution:
    generation: int
    ap_map: ApMap
    faults: Faults
    warm_start: WarmStart | None = None
