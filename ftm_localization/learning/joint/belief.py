"""What one solve hands to the next, so that it need not start cold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftm_localization.learning.joint.effort import Effort
from ftm_localization.learning.joint.estimate import Estimate
from ftm_localization.learning.joint.noise import Noise
from ftm_localization.learning.joint.rivals import Rivals
from ftm_localization.learning.joint.roster import Identity
from ftm_localization.model.arrays import Ints, Mask


@dataclass(frozen=True, eq=False)
class Belief:
    origin: complex
    identities: tuple[Identity, ...]
    keyframe_id: Ints
    estimate: Estimate  # with a knot for each keyframe
    noise: Noise
    placed: Mask  # (A,)
    present: Mask  # (D,)
    rivals: Rivals
    effort: Effort

    def for_aps(
        self, values: NDArray[Any], identities: Sequence[Identity], missing: Any
    ) -> NDArray[Any]:
        """Rearrange values of this belief's APs for another roster."""
        index = {identity: at for at, identity in enumerate(self.identities)}
        padded = np.concatenate([values, np.full_like(values[:1], missing)])
        return np.asarray(padded[[index.get(identity, -1) for identity in identities]])
