"""One solve of the joint method, from evidence to map."""

from __future__ import annotations

from ftm_localization.learning.joint.export import to_map
from ftm_localization.learning.joint.fitting import fit
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.snapshot import Snapshot, Solution


def learn_joint(snapshot: Snapshot) -> Solution:
    roster = Roster.of(snapshot.evidence, snapshot.known, snapshot.history)
    frame, fitted = fit(snapshot, roster)
    ap_map = to_map(snapshot, roster, frame, fitted)
    return Solution(
        snapshot.generation, ap_map, snapshot.history, fitted.belief if fitted else None
    )
