"""The floor stage: from the evidence to a floor for each keyframe and AP that it is sure of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.floors.ap_floors import ApFloors
from ftm_localization.learning.floors.attenuation import Attenuation
from ftm_localization.learning.floors.climbs import Climbs
from ftm_localization.learning.floors.clustering import clustered
from ftm_localization.learning.floors.numbering import numbered, storey_m
from ftm_localization.learning.floors.partition import NONE, Partition
from ftm_localization.learning.floors.slabs import floors_among, lie_over, named_floors
from ftm_localization.learning.floors.soundings import Soundings
from ftm_localization.learning.floors.splits import split_up
from ftm_localization.learning.floors.stays import block_floors
from ftm_localization.model.ap_map import SURE, AccessPoint, ApMap
from ftm_localization.model.arrays import Floats, Ints, Mask
from ftm_localization.model.floors import SURE_OF_FLOOR

ROUNDS = 4
# An atrium makes an AP as loud on the next floor as on its own, more often than the model allows.
# So signal strength has to be surer than other evidence to put an AP on one of several floors.
SURE_BY_LEVEL = 0.995


@dataclass(frozen=True, eq=False)
class Assignment:
    numbers: tuple[int | None, ...]  # of the floors. None where it is the only one, or unknown
    of_keyframe: Ints  # (K,) index into `numbers`, or NONE
    of_ap: Ints  # (A,)
    elsewhere: Mask  # (A,) likelier on an unvisited floor than not
    heard: Mask  # (A,)
    storey_m: float

    @property
    def is_flat(self) -> bool:
        """Whether all the evidence is of one floor."""
        everything = np.append(self.of_keyframe, self.of_ap[self.heard])
        return len(self.numbers) == 1 and not everything.any()

    def is_off(self, floor: int) -> Mask:
        """(A,) the APs that are on another floor, and not just unsure."""
        return np.asarray(self.elsewhere | ((self.of_ap != floor) & (self.of_ap != NONE)))


def assign_floors(
    evidence: Evidence, known: Mapping[str, AccessPoint], before: ApMap
) -> Assignment:
    """`before` is the map so far, whose numbers are kept where nothing else names a floor."""
    soundings = Soundings.of(evidence)
    climbs = Climbs.of(soundings)
    given = np.array([known.get(b, AccessPoint(b)).floor for b in evidence.bssids], float)
    partition = floors_among(soundings, climbs, given, clustered(soundings, climbs, given))
    for _ in range(ROUNDS):
        if partition.count <= 1:
            partition = _as_one_floor(soundings)
        numbers = named_floors(soundings, given, partition)[0]
        fit = Attenuation.fitted(soundings, partition)
        aps = ApFloors.of(soundings, partition, fit, _given_groups(given, numbers))
        likeliest = aps.probability.argmax(axis=1)
        of_ap = np.where(soundings.heard & (likeliest < partition.count), likeliest, NONE)
        by_level = (partition.count > 1) & soundings.has_level.any()
        sure = aps.probability.max(axis=1) > (SURE_BY_LEVEL if by_level else SURE_OF_FLOOR)
        beyond = soundings.heard & (of_ap == NONE)
        is_shown = aps.any_elsewhere > SURE_OF_FLOOR and lie_over(soundings, beyond)
        if partition.count == 1 and not (is_shown or np.isfinite(given[beyond]).any()):
            sure, of_ap = sure | np.isnan(given), np.where(soundings.heard, 0, NONE)
            settled = Partition(1, partition.of_block, of_ap)
            break
        of_block = block_floors(soundings, climbs, fit, aps, numbers)
        settled = Partition(partition.count, of_block, of_ap)
        partition = floors_among(soundings, climbs, given, split_up(soundings, settled, fit))

    earlier = [before.by_bssid.get(bssid) for bssid in evidence.bssids]
    numbers = _numbers(soundings, climbs, settled, given, earlier)
    # A floor that the user gave stands until the ranges are sure of another.
    stands = np.isfinite(given) & ~(sure & (of_ap != NONE)) & soundings.heard
    is_on = given[:, None] == numbers
    as_given = np.where(is_on.any(axis=1), is_on.argmax(axis=1), NONE)
    of_ap = np.where(stands, as_given, np.where(sure, of_ap, NONE))
    return Assignment(
        tuple(None if np.isnan(number) else int(number) for number in numbers),
        settled.of_block[soundings.block_of_keyframe],
        of_ap,
        soundings.heard & (of_ap == NONE) & (likeliest == len(numbers)),
        soundings.heard,
        storey_m(climbs, settled, numbers),
    )


def _as_one_floor(soundings: Soundings) -> Partition:
    own = soundings.ever_strongest if soundings.has_level.any() else soundings.heard
    return Partition(1, np.zeros(soundings.block_count, int), np.where(own, 0, NONE))


def _given_groups(given: Floats, numbers: Floats) -> Floats:
    """(A, F + 1) is 1 at the floor that is given for an AP, which may be unnamed or unvisited."""
    visited = given[:, None] == numbers
    others = (np.isfinite(given) & ~visited.any(axis=1))[:, None]
    return np.asarray(np.c_[visited | (others & np.isnan(numbers)), others], float)


def _numbers(
    soundings: Soundings,
    climbs: Climbs,
    partition: Partition,
    given: Floats,
    before: list[AccessPoint | None],
) -> Floats:
    numbers, firm = named_floors(soundings, given, partition)
    # Of two floors with one number, only one that is firm keeps it.
    shared = (numbers[:, None] == numbers).sum(axis=1) > 1
    numbers[shared & ~firm] = np.nan
    if np.isnan(numbers).all():
        # The floor that holds the map so far keeps its number. At first, that is where it began.
        placed = np.array([ap is not None and ap.status in SURE for ap in before])
        first = np.append(partition.of_block[partition.of_block != NONE], 0)[0]
        holding = (
            partition.sizes(partition.of_ap[placed]) + (np.arange(partition.count) == first) / 2
        )
        earlier = np.array([ap and ap.floor for ap in before], float)
        number = partition.majority(partition.of_ap, earlier)[0][holding.argmax()]
        if partition.count == 1:
            return np.array([number])
        numbers[holding.argmax()] = np.nan_to_num(number)
    return numbered(soundings, climbs, partition, numbers)
