"""Which questions have been looked into and when, so that only new evidence costs new trials."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

# New evidence earns trials, so their load stays level however badly a site's ranges fit.
KEYFRAMES_PER_TRIAL, MOST_TRIALS = 25, 12
# A conclusion is questioned again after this many keyframes.
APPEAL_KEYFRAMES = 60
REASKING_GROWTH = 1.5
# An AP that has really moved gives new misfits by then.
DOUBT_KEYFRAMES = 300
_DOUBT = "doubt "


class Docket:
    """A `whole` review looks into everything, whatever that costs."""

    def __init__(self, examined: Mapping[str, int], next_id: int, whole: bool) -> None:
        self.examined, self._next_id, self._whole = dict(examined), next_id, whole
        if whole:
            self.doubt_only(())

    def since(self, question: str) -> int:
        """The first keyframe id that is news to the question."""
        return 0 if self._whole else self.examined.get(question, 0)

    def close(self, question: str) -> None:
        self.examined[question] = self._next_id

    def reopen(self, question: str) -> None:
        self.examined.pop(question, None)

    def appeal_due(self, question: str) -> bool:
        due = self._next_id >= self.since(question) + APPEAL_KEYFRAMES
        if due:
            self.close(question)
        return due

    def growth_due(self, question: str, first_id: int) -> bool:
        """Whether the keyframes since the first have grown enough to ask about them again."""
        due = self._next_id - first_id > REASKING_GROWTH * (self.since(question) - first_id)
        if due:
            self.close(question)
        return due

    def has_trials(self, count: float) -> bool:
        return self._whole or self._trials_left >= count

    def spend(self, trials: int) -> bool:
        """Whether there were so many left."""
        if not self.has_trials(trials):
            return False
        if not self._whole:
            left = self._trials_left - trials
            self.examined["trials"] = self._next_id - round(left * KEYFRAMES_PER_TRIAL)
        return True

    @property
    def doubted(self) -> set[str]:
        """The APs whose moves have lately fallen just short of being believed."""
        return {
            question.removeprefix(_DOUBT)
            for question, at in self.examined.items()
            if question.startswith(_DOUBT) and self._next_id < at + DOUBT_KEYFRAMES
        }

    def doubt_only(self, bssids: Iterable[str]) -> None:
        self.examined = {q: at for q, at in self.examined.items() if not q.startswith(_DOUBT)}
        self.doubt(*bssids)

    def doubt(self, *bssids: str) -> None:
        for bssid in bssids:
            self.close(_DOUBT + bssid)

    @property
    def _trials_left(self) -> float:
        return min((self._next_id - self.since("trials")) / KEYFRAMES_PER_TRIAL, MOST_TRIALS)
