"""From a fit to the history that explains the evidence best."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ftm_localization.learning.history import ALWAYS, History, lasts
from ftm_localization.learning.upkeep import audit, carried, devices, moves, references, surveys
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.docket import MOST_TRIALS, Docket
from ftm_localization.learning.upkeep.misfit import GROWTH, LEAST_MISFITS
from ftm_localization.learning.upkeep.onlooker import set_aside
from ftm_localization.learning.upkeep.rarity import NEAR_MISS
from ftm_localization.learning.upkeep.second_look import looked_over
from ftm_localization.model.ap_map import SURE

# These bound the work of one solve. What is left waits for the next.
MOST_ROUNDS, MOST_SUSPECTS = 4, 2
COLD_TRIALS = 6
LEAST_RANGES = 80
# So many new keyframes with an odd range call for an audit.
AUDIT_KEYFRAMES = 40
# Moves that only make up for a wrong survey gain less than this, as a log-likelihood.
BEYOND_DOUBT = 80.0


class Review:
    """Costly trials are made only for misfits that have not been looked into yet."""

    def __init__(self, account: Account) -> None:
        before, now = account.snapshot.belief, account.fitted.belief
        self._account, self._first, self._whole = account, before is None, account.whole
        next_id = int(account.snapshot.evidence.keyframes["id"].max()) + 1
        self._docket = Docket(account.history.examined, next_id, self._whole)
        self._asked: set[str] = set()
        self._audited = False
        self._restarted = self._whole
        self._searched = np.ones(len(now.identities), bool)
        if before:
            self._restarted |= before.effort.sketched_places != now.effort.sketched_places
            searched = before.for_aps(before.effort.searched_places, now.identities, 0.0)
            self._searched = searched != now.effort.searched_places
        given = account.fitted.hypothesis.priors.given | account.roster.released
        self._anchors_due = self._restarted or bool((self._searched & given).any())
        self._anchors_settled = False
        self._revisited = self._whole or self._docket.appeal_due("revisits")
        self._changed = self._newly_changed() if self._revisited else set()

    def outcome(self) -> tuple[Account, set[str]]:
        """Also the APs that may have been moved."""
        searched_under = self._account.history
        self._hear_appeals()
        for _ in range(MOST_ROUNDS):
            self._asked.clear()
            best = max(self._findings(), key=lambda f: (f.conclusive, f.gain), default=None)
            if best is None:
                break
            self._accept(best)
            searched_under = best.account.history if best.in_full else searched_under
            self._hear_appeals()
        if self._whole and self._account.history != searched_under:
            self._account = self._account.searched(final=True)
        if self._first:
            self._account = looked_over(self._account)
        if self._revisited:
            self._docket.doubt(*self._account.changes)
        for question in self._asked:
            self._docket.close(question)
        history = replace(self._account.history, examined=self._docket.examined)
        return self._account.concluding(history), self._docket.doubted | moves.unsettled(
            self._account
        )

    def _newly_changed(self) -> set[str]:
        return {
            bssid
            for bssid, change in self._account.changes.items()
            if self._docket.growth_due(f"change {bssid}", change.when[0])
        }

    def _accept(self, finding: Finding) -> None:
        before, history = self._account.history, finding.account.history
        self._account = finding.account
        retried = finding.in_full and bool(history.suspect) and not finding.account.wrecked
        # A better layout under the same conclusions may still be bent to a wrong survey.
        self._anchors_settled = (finding.conclusive or retried) and history != before
        self._docket.doubt_only(finding.doubted)
        if not finding.in_full:
            self._account = self._account.searched()
            for bssid in history.moves:
                if self._account.history.latest(bssid) > before.latest(bssid):
                    self._account = moves.exchanged(self._account, bssid)
        elif self._account.history.suspect != before.suspect:
            # In a map that was bent to a wrong survey, a fixed AP may have looked carried.
            for bssid in before.carried:
                self._docket.reopen(f"ap {bssid}")
            self._adopt(carried.pardoned(self._account))

    def _findings(self) -> Iterator[Finding]:
        cold = self._restarted and self._account.wrecked and self._docket.has_trials(COLD_TRIALS)
        # These faults make every AP look wrong, so they are ruled out first.
        finding = self._companion() or self._other_frame() or self._bad_references()
        if finding := finding or self._bad_device(cold):
            yield finding
            return
        if finding := self._audit():
            yield finding
            if finding.conclusive and finding.gain > BEYOND_DOUBT:
                return
        if cold and (finding := self._wrong_anchors()):
            yield finding
            if finding.conclusive:
                return
        findings, displaced = self._single_aps(cold)
        yield from findings
        explained = any(self._explains(each) and each.gain > BEYOND_DOUBT for each in findings)
        if not cold and (finding := self._wrong_anchors(displaced, explained)):
            yield finding

    def _single_aps(self, cold: bool) -> tuple[list[Finding], bool]:
        """Also whether one of them is not where it was given."""
        account, findings, displaced = self._account, list[Finding](), False
        for ap in self._suspects():
            if any(map(self._explains, findings)):
                break
            if not self._docket.spend(COLD_TRIALS if cold else 1):
                break
            bssid = account.roster.identities[ap][0]
            self._asked.add(f"ap {bssid}")
            if onlooker := set_aside(account, ap, cold):
                displaced |= surveys.displaced(account, ap, onlooker)
                finding = carried.restless(onlooker, bssid) or moves.moved(account, ap, onlooker)
                if finding and finding.gain > 0:
                    findings.append(finding)
                elif finding and finding.gain > -NEAR_MISS:
                    self._docket.doubt(bssid)
        return findings, displaced

    def _explains(self, finding: Finding) -> bool:
        mended = finding.account.misfit.share <= self._account.misfit.share / 4
        return mended and finding.account.sound

    def _audit(self) -> Finding | None:
        """Once in a review, when enough odd ranges have come in since the last audit."""
        misfit = self._account.misfit
        odd_ids = misfit.keyframe_id[misfit.odd_keyframes]
        new = (odd_ids >= self._docket.since("audit")).sum()
        due = self._whole or new >= max(AUDIT_KEYFRAMES, GROWTH * (len(odd_ids) - new))
        if self._audited or not (due or self._changed):
            return None
        self._audited = True
        self._docket.close("audit")
        finding = audit.audited(self._account)
        self._docket.doubt(*finding.doubted)
        return finding if finding.gain > 0 else None

    def _wrong_anchors(self, displaced: bool = False, explained: bool = False) -> Finding | None:
        if self._anchors_settled or not (self._anchors_due or displaced):
            return None
        thorough = self._restarted and not explained
        affordable = partial(self._docket.spend, COLD_TRIALS)
        finding = surveys.contradicted(self._account, thorough, displaced, affordable)
        if finding is None:
            return None
        self._docket.doubt(*finding.doubted)
        return None if finding.account is self._account else finding

    def _other_frame(self) -> Finding | None:
        misfitting = self._account.misfit.unsound.any() or self._account.wrecked
        due = self._whole or (self._anchors_due and misfitting)
        return surveys.in_other_frame(self._account) if due else None

    def _companion(self) -> Finding | None:
        account = self._account
        for ap in carried.companions(account.fitted.full.ranges) if self._searched.any() else ():
            known = account.roster.known[ap]
            history = account.history.with_carried(known.bssid, ALWAYS).acquitted()
            if not known.survey and (other := account.under(history, None)):
                return Finding(other, np.inf)
        return None

    def _bad_references(self) -> Finding | None:
        doubtful, misfit = references.doubted(self._account), self._account.misfit
        news = doubtful & (misfit.keyframe_id >= self._docket.since("references"))
        if news.sum() < LEAST_MISFITS:
            return None
        self._asked.add("references")
        return references.misreferenced(self._account, doubtful)

    def _suspects(self) -> list[int]:
        """The APs with the most new misfits, of those heard for long enough to have had a place."""
        misfit, current = self._account.misfit, self._account.snapshot.current.by_bssid
        bssids, ap = self._account.roster.evidence.bssids, misfit.problem.ranges.ap
        since = np.array([self._docket.since(f"ap {bssid}") for bssid in bssids])
        news = misfit.news(misfit.blamed, ap, since)
        # Long ranges are mostly walls, so they get only spare trials, against a place thought sure.
        if self._docket.has_trials(MOST_TRIALS / 2):
            sure = [self._whole or (b in current and current[b].status in SURE) for b in bssids]
            news += misfit.news(misfit.shadowed, ap, since) * sure / 2
        changed = [bssid for bssid in self._changed if bssid in self._account.changes]
        news += LEAST_MISFITS * np.isin(bssids, changed)
        news *= np.isin(np.arange(len(bssids)), self._account.roster.current)
        news *= self._whole | (np.bincount(ap, minlength=len(bssids)) >= LEAST_RANGES)
        return [int(each) for each in np.argsort(-news)[:MOST_SUSPECTS] if news[each]]

    def _bad_device(self, cold: bool) -> Finding | None:
        account, misfit = self._account, self._account.misfit
        names, findings = account.roster.evidence.devices, []
        if account.fitted.full.present.sum() < 2:
            return devices.reversed_verdict(account) if self._restarted else None
        since = np.array([self._docket.since(f"device {name}") for name in names])
        news = misfit.news(misfit.odd, misfit.problem.ranges.device, since)
        runs = {int(each): devices.worst_run(account, int(each)) for each in np.flatnonzero(news)}
        for device in sorted(runs, key=lambda each: -len(runs[each]))[:MOST_SUSPECTS]:
            if len(runs[device]):
                self._asked.add(f"device {names[device]}")
                findings.append(devices.distrusted(account, device, runs[device], cold))
        return max(filter(None, findings), key=lambda finding: finding.gain, default=None)

    def _hear_appeals(self) -> None:
        """Withdraw or amend the conclusions that later evidence speaks against."""
        history = self._account.history
        self._adopt(references.reconciled(self._account) if self._restarted else history)
        for bssid in history.moves:
            if self._searched.any() or self._whole:
                self._adopt(moves.revised(self._account, bssid))
        for bssid, spans in history.carried.items():
            if lasts(spans) and self._docket.appeal_due(f"carried {bssid}"):
                self._adopt(carried.rested(self._account, bssid))
        for name, spans in history.distrusted.items():
            if lasts(spans) and self._docket.appeal_due(f"distrusted {name}"):
                self._adopt(devices.mended(self._account, name))

    def _adopt(self, history: History) -> None:
        self._account = self._account.amended(history)
