"""From a fit to the history that explains the evidence best."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ftm_localization.learning.history import ALWAYS, History, lasts
from ftm_localization.learning.joint.site_model import SURE
from ftm_localization.learning.upkeep import devices, moves, references, surveys
from ftm_localization.learning.upkeep.account import Account, Finding
from ftm_localization.learning.upkeep.companions import companions
from ftm_localization.learning.upkeep.misfit import LEAST_MISFITS

# These bound the work of one solve. What is left waits for the next.
MOST_ROUNDS, MOST_SUSPECTS = 4, 2
# New evidence earns trials, so their load stays level however badly a site's ranges fit.
KEYFRAMES_PER_TRIAL, MOST_TRIALS, COLD_TRIALS = 25, 12, 6
LEAST_RANGES = 80
# A conclusion is questioned again after this many keyframes.
APPEAL_KEYFRAMES = 60
NEAR_MISS = 0.75 * moves.DECISIVE_GAIN


class Review:
    """Costly trials are made only for misfits that have not been looked into yet."""

    def __init__(self, account: Account) -> None:
        self._account, self._examined = account, dict(account.history.examined)
        self._asked: set[str] = set()
        self._nearly_moved = self._weakly_accused = False
        self._next_id = int(account.snapshot.evidence.keyframes["id"].max()) + 1
        before, now = account.snapshot.belief, account.fitted.belief
        self._whole = before is None or account.snapshot.final
        self._restarted = self._whole
        self._searched = np.ones(len(now.identities), bool)
        if before:
            self._restarted |= before.effort.sketched_places != now.effort.sketched_places
            searched = before.for_aps(before.effort.searched_places, now.identities, 0.0)
            self._searched = searched != now.effort.searched_places
        given = account.fitted.hypothesis.priors.given | account.roster.released
        self._anchors_due = self._restarted or bool((self._searched & given).any())

    def outcome(self) -> Account:
        before = self._account.history
        self._hear_appeals()
        for _ in range(MOST_ROUNDS):
            self._asked.clear()
            self._nearly_moved = False
            best = max(self._findings(), key=lambda finding: finding.gain, default=None)
            if best is None:
                break
            self._account = best.account.searched()
            self._hear_appeals()
        if self._whole and self._account.history != before:
            self._account = self._account.searched(final=True)
        self._examined.update(dict.fromkeys(self._asked, self._next_id))
        history = replace(self._account.history, examined=self._examined)
        return replace(self._account, snapshot=replace(self._account.snapshot, history=history))

    @property
    def in_doubt(self) -> bool:
        """Whether the outcome may hide a move, or blame an anchor for one."""
        return self._nearly_moved or self._weakly_accused or self._account.wrecked

    def _findings(self) -> Iterator[Finding]:
        account, misfit = self._account, self._account.misfit
        cold = (
            self._restarted
            and account.wrecked
            and (self._whole or self._trials_left >= COLD_TRIALS)
        )
        # These faults make every AP look wrong, so they are ruled out first.
        finding = self._companion() or self._other_frame() or self._bad_references()
        finding = finding or self._bad_device(cold)
        if finding:
            yield finding
            return
        explained = displaced = False
        for ap in self._suspects():
            if not self._affords(COLD_TRIALS if cold else 1):
                break
            self._asked.add(self._question(ap))
            onlooker = moves.set_aside(account, ap, cold)
            if onlooker is None:
                continue
            displaced |= surveys.displaced(account, ap, onlooker)
            finding = moves.moved_or_carried(account, ap, onlooker)
            self._nearly_moved |= bool(finding and finding.gain > -NEAR_MISS)
            if finding and finding.gain > 0:
                yield finding
                if explained := finding.account.misfit.share <= misfit.share / 4:
                    break
        if self._anchors_due or displaced:
            thorough = self._restarted and not explained
            affordable = partial(self._affords, COLD_TRIALS)
            if finding := surveys.contradicted(account, thorough, displaced, affordable):
                self._weakly_accused |= finding.gain < surveys.MISTAKE_COST
                yield finding

    def _other_frame(self) -> Finding | None:
        misfitting = self._account.misfit.unsound.any() or self._account.wrecked
        due = self._whole or (self._anchors_due and misfitting)
        return surveys.in_other_frame(self._account) if due else None

    def _companion(self) -> Finding | None:
        account = self._account
        for ap in companions(account.fitted.full.ranges) if self._searched.any() else ():
            bssid = account.roster.identities[ap][0]
            history = account.history.with_carried(bssid, ALWAYS).acquitted()
            if other := account.under(history, None):
                return Finding(other, np.inf)
        return None

    def _bad_references(self) -> Finding | None:
        doubtful, misfit = references.doubted(self._account), self._account.misfit
        if (doubtful & (misfit.keyframe_id >= self._since("references"))).sum() < LEAST_MISFITS:
            return None
        self._asked.add("references")
        return references.misreferenced(self._account, doubtful)

    def _suspects(self) -> list[int]:
        """The APs with the most new misfits, of those heard for long enough to have had a place."""
        misfit, current = self._account.misfit, self._account.snapshot.current.by_bssid
        bssids, ap = self._account.roster.evidence.bssids, misfit.problem.ranges.ap
        since = np.array([self._since(self._question(each)) for each in range(len(bssids))])
        news = misfit.news(misfit.blamed, ap, since)
        # Long ranges are mostly walls, so they get only spare trials, against a place thought sure.
        if self._whole or self._trials_left > MOST_TRIALS / 2:
            sure = [self._whole or (b in current and current[b].status in SURE) for b in bssids]
            news += misfit.news(misfit.shadowed, ap, since) * sure / 2
        news *= self._whole | (np.bincount(ap, minlength=len(bssids)) >= LEAST_RANGES)
        return [int(each) for each in np.argsort(-news)[:MOST_SUSPECTS] if news[each]]

    def _question(self, ap: int) -> str:
        return f"ap {self._account.roster.evidence.bssids[ap]}"

    @property
    def _trials_left(self) -> float:
        return min((self._next_id - self._since("trials")) / KEYFRAMES_PER_TRIAL, MOST_TRIALS)

    def _affords(self, trials: int) -> bool:
        left = self._trials_left - trials
        if left >= 0 and not self._whole:
            self._examined["trials"] = self._next_id - round(left * KEYFRAMES_PER_TRIAL)
        return left >= 0 or self._whole

    def _bad_device(self, cold: bool) -> Finding | None:
        account, misfit = self._account, self._account.misfit
        names, findings = account.roster.evidence.devices, []
        if account.fitted.full.present.sum() < 2:
            return devices.reversed_verdict(account) if self._restarted else None
        since = np.array([self._since(f"device {name}") for name in names])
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
            if lasts(spans) and self._appeal_due(f"carried {bssid}"):
                self._adopt(moves.rested(self._account, bssid))
        for name, spans in history.distrusted.items():
            if lasts(spans) and self._appeal_due(f"distrusted {name}"):
                self._adopt(devices.mended(self._account, name))

    def _adopt(self, history: History) -> None:
        account = self._account
        if history != account.history:
            places = account.fitted.belief.estimate.ap_places
            # An AP whose move is withdrawn has stood at its later place all along.
            merged = {
                (bssid, count - 1): complex(place)
                for (bssid, count), place in zip(account.roster.identities, places)
                if count > len(history.moves.get(bssid, ()))
            }
            start = account.start(places=merged) if merged else account.fitted.belief
            other = account.under(history, start) or account
            self._account = other.searched() if merged else other

    def _appeal_due(self, question: str) -> bool:
        due = self._next_id >= self._since(question) + APPEAL_KEYFRAMES
        if due:
            self._examined[question] = self._next_id
        return due

    def _since(self, question: str) -> int:
        return 0 if self._whole else self._examined.get(question, 0)
