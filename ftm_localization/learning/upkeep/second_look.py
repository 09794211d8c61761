"""One more search after a cold fit, whose own search had only rough weights and speeds to go by."""

from __future__ import annotations

from ftm_localization.learning.joint.export import DECISIVE_GAP
from ftm_localization.learning.joint.rivals import DISTINCT_M
from ftm_localization.learning.upkeep.account import Account
from ftm_localization.learning.upkeep.comparison import lead_over

MOST_LOOKS = 3


def looked_over(account: Account) -> Account:
    """A search can also fold a layout, so another one is taken only if its detours allow it."""
    if not account.small or account.fitted.full.knots.mostly_guided():
        return account
    for _ in range(MOST_LOOKS):
        # An AP with a close rival is known to be in doubt, and is the costliest to search.
        sure = account.fitted.belief.rivals.gap >= DECISIVE_GAP
        other = account.searched_around(sure & ~account.fitted.hypothesis.priors.given)
        before, after = (each.fitted.belief.estimate.ap_places for each in (account, other))
        elsewhere = (abs(after - before) > DISTINCT_M)[account.fitted.full.heard].any()
        if not elsewhere or lead_over(other, account) < -DECISIVE_GAP:
            break
        account = other
    return account
