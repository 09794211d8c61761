"""What goes into a solve and what comes out. Both can be sent to another process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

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
    floors: Mapping[int | None, FloorSolution] = field(default_factory=dict)  # of the solve before


@dataclass(frozen=True, eq=False)
class Solution:
    generation: int
    ap_map: ApMap
    faults: Faults
    warm_start: WarmStart | None = None
    floors: Mapping[int | None, FloorSolution] = field(default_factory=dict)  # of a building


@dataclass(frozen=True, eq=False)
class FloorSolution:
    """One floor of a building, which stands until that floor has news."""

    solution: Solution
    own: frozenset[str]  # its BSSIDs
    borrowed: frozenset[str]  # those of other floors that gave it its frame
    devices: frozenset[str]  # that have been on it
    newest_id: int  # of its keyframes
    size: int  # the number of its ranges
    final: bool
