"""What a conclusion must explain before it is believed, as a log-likelihood."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ftm_localization.learning.joint.estimate import OFFSET, Estimate
from ftm_localization.learning.joint.priors import Priors
from ftm_localization.learning.joint.roster import Identity
from ftm_localization.model.arrays import Points

# Neighbouring places share their errors, so a move that never happened often gains half of this.
MOVE_COST = 13.0
# An AP whose move falls this little short is no longer called located.
NEAR_MISS = MOVE_COST / 3
# Where one AP has taken another's place, it is little surprise if the two were exchanged.
EXCHANGE_COST, SAME_PLACE_M = 3.0, 6.0
# An AP that reads differently from the same places, with no move, is behind a new wall.
CHANGE_COST = 13.0
# For each wrong survey.
MISTAKE_COST = 26.0
# Two swapped rows are one mistake, if a less likely one than a slip of the finger.
SWAP_MISTAKES = 1.2
# An anchor that reads this far off is as rare as a wrong survey, and is charged as one.
ODD_OFFSET_M = 1.5


def odd_offsets(estimate: Estimate, priors: Priors) -> int:
    return int((abs(estimate.aps[priors.given, OFFSET]) > ODD_OFFSET_M).sum())


def mistakes(wrong: int, swapped: int) -> float:
    """How many it takes to get so many surveys wrong, of which some are swapped in pairs."""
    return wrong - swapped * (1 - SWAP_MISTAKES / 2)


def moves_cost(identities: Sequence[Identity], places: Points) -> float:
    index = {identity: at for at, identity in enumerate(identities)}
    moved = [(bssid, count) for bssid, count in identities if count]
    names = np.array([bssid for bssid, _ in moved])
    old, new = (places[[index[b, count - back] for b, count in moved]] for back in (1, 0))
    takes = (abs(new[:, None] - old) < SAME_PLACE_M) & (names[:, None] != names)
    follows = np.tril(takes & takes.T).any(axis=1)
    return float(np.where(follows, EXCHANGE_COST, MOVE_COST).sum())
