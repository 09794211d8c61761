"""One solve of the joint method: fit, review the fit, and make the map."""

from __future__ import annotations

from dataclasses import replace

from ftm_localization.learning.history import ALWAYS, History, lasts
from ftm_localization.learning.joint.export import solved_aps
from ftm_localization.learning.joint.fitting import Fitted, fit
from ftm_localization.learning.joint.frame import Frame
from ftm_localization.learning.joint.roster import Roster
from ftm_localization.learning.joint.site_model import with_site_model
from ftm_localization.learning.snapshot import Snapshot, Solution
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.review import Review
from ftm_localization.learning.upkeep.standing import in_standing
from ftm_localization.learning.upkeep.vanished import vanished
from ftm_localization.learning.upkeep.warnings import site_warnings
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.calibration import Device


def learn_joint(snapshot: Snapshot) -> Solution:
    loaded_mobile = {bssid: ALWAYS for bssid, ap in snapshot.known.items() if ap.mobile}
    history = replace(snapshot.history, carried={**loaded_mobile, **snapshot.history.carried})
    snapshot = replace(snapshot, history=history)
    roster = Roster.of(snapshot.evidence, snapshot.known, history)
    frame, fitted = fit(snapshot, roster)
    if fitted is None:
        ap_map = _with_aps(snapshot, roster, frame, None, set())
        return Solution(snapshot.generation, ap_map, history)

    account, doubted = Review(Account(snapshot, roster, frame, fitted)).outcome()
    snapshot, roster, fitted = account.snapshot, account.roster, account.fitted
    misfitting = roster.current[account.unsound[roster.current]]
    unsound = {roster.identities[index][0] for index in misfitting} | doubted
    ap_map = _with_aps(snapshot, roster, account.frame, fitted, unsound)
    ap_map = _with_trust(with_site_model(ap_map, roster, fitted), account.history)
    return Solution(snapshot.generation, ap_map, account.history, fitted.belief)


def _with_trust(ap_map: ApMap, history: History) -> ApMap:
    distrusted = [name for name, spans in history.distrusted.items() if lasts(spans)]
    devices = {**{name: Device(name) for name in distrusted}, **ap_map.by_device}.values()
    return replace(
        ap_map, devices=tuple(replace(each, trusted=each.id not in distrusted) for each in devices)
    )


def _with_aps(
    snapshot: Snapshot, roster: Roster, frame: Frame, fitted: Fitted | None, unsound: set[str]
) -> ApMap:
    aps = in_standing(solved_aps(roster, frame, fitted), snapshot, unsound)
    if fitted:
        gone = vanished(list(aps.values()), snapshot.evidence, fitted.belief)
        aps = {bssid: replace(ap, vanished=bssid in gone) for bssid, ap in aps.items()}
    warnings = tuple(site_warnings(snapshot, roster, frame, aps))
    return replace(snapshot.current, access_points=tuple(aps.values()), warnings=warnings)
