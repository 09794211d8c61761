"""One map from those of the floors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.polynomial import polynomial

from ftm_localization.learning import inherited_layer
from ftm_localization.learning.faults import ABOUT_APS, Faults
from ftm_localization.learning.floors.assignment import Assignment
from ftm_localization.learning.floors.borrowing import widened
from ftm_localization.learning.floors.partition import NONE
from ftm_localization.learning.snapshot import FloorSolution, Snapshot, Solution
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.calibration import DISTORTION_TERMS, Calibration, Device

Floors = Mapping[int | None, FloorSolution]

CURVE_POINTS = 20
# Keeps a floor that claims to know an offset exactly from silencing the others.
MIN_OFFSET_SIGMA_M = 0.01


def with_floor(ap_map: ApMap, snapshot: Snapshot, assignment: Assignment) -> ApMap:
    """The map of a site whose evidence is all of one floor, with that floor's number."""
    (number,), heard = assignment.numbers, set(np.array(snapshot.evidence.bssids)[assignment.heard])
    before = snapshot.current.by_bssid
    aps = tuple(
        replace(ap, floor=number if ap.bssid in heard else before.get(ap.bssid, ap).floor)
        for ap in ap_map.access_points
    )
    warnings = (*ap_map.warnings, *_misnumbered(snapshot, aps))
    return replace(ap_map, access_points=aps, warnings=warnings)


def joined(snapshot: Snapshot, assignment: Assignment, floors: Floors) -> Solution:
    aps = {**snapshot.current.by_bssid, **_unsolved_aps(snapshot, assignment)}
    for number, floor in floors.items():
        for bssid in floor.own & floor.solution.ap_map.by_bssid.keys():
            ap = floor.solution.ap_map.by_bssid[bssid]
            is_new = floor.borrowed and ap != snapshot.current.by_bssid.get(bssid) and not ap.survey
            placed = ap.position and bssid not in snapshot.known
            unheard = bssid not in snapshot.evidence.bssids and not placed
            aps[bssid] = replace(
                widened(ap) if is_new else ap, floor=ap.floor if unheard else number
            )
    by_size = sorted(floors.values(), key=lambda floor: -floor.size)
    entries = np.concatenate([inherited_layer.entries_of(None), *map(_layer_entries, by_size)])
    ap_map = replace(
        snapshot.current,
        access_points=tuple(aps.values()),
        devices=_devices(snapshot.current, by_size),
        error_model=(by_size[0].solution.ap_map if by_size else snapshot.current).error_model,
        multipath=inherited_layer.blended(None, entries),
        warnings=(
            *_warnings(snapshot, assignment, floors),
            *_misnumbered(snapshot, tuple(aps.values())),
        ),
    )
    return Solution(snapshot.generation, ap_map, _faults(snapshot, floors), floors=floors)


def _unsolved_aps(snapshot: Snapshot, assignment: Assignment) -> dict[str, AccessPoint]:
    """Each AP that is heard, with no more than was given of it, until a floor's solve places it."""
    aps = {}
    for index in np.flatnonzero(assignment.heard).tolist():
        bssid, floor = snapshot.evidence.bssids[index], assignment.of_ap[index]
        ap = snapshot.known.get(bssid, AccessPoint(bssid))
        if floor != NONE:
            ap = replace(ap, floor=assignment.numbers[floor])
        elif assignment.elsewhere[index] and not (ap.position and ap.floor is not None):
            ap = AccessPoint(
                bssid, ApStatus.ELSEWHERE, name=ap.name, survey=ap.survey, floor=ap.floor
            )
        aps[bssid] = ap
    return aps


def _faults(snapshot: Snapshot, floors: Floors) -> Faults:
    """What each floor holds against its own APs and against devices. Those of other APs stay."""
    solved = {bssid for floor in floors.values() for bssid in floor.own}
    faults = [f for f in snapshot.faults if f.kind in ABOUT_APS and f.subject not in solved]
    for floor in floors.values():
        faults += [
            f for f in floor.solution.faults if f.kind not in ABOUT_APS or f.subject in floor.own
        ]
    return Faults().plus(*faults)


def _layer_entries(floor: FloorSolution) -> Records:
    """An AP is used only on its own floor, so one layer by BSSID holds those of all floors."""
    entries = inherited_layer.entries_of(floor.solution.ap_map.multipath)
    own = np.array([bssid_number(bssid) for bssid in floor.own], np.uint64)
    return np.asarray(entries[np.isin(entries["bssid"], own)])


def _devices(before: ApMap, floors: Sequence[FloorSolution]) -> tuple[Device, ...]:
    fits: dict[str, list[Device]] = {device.id: [] for device in before.devices}
    for floor in floors:
        for device in floor.solution.ap_map.devices:
            if device.id in floor.devices:
                fits.setdefault(device.id, []).append(device)
    return tuple(_pooled(own) if own else before.by_device[name] for name, own in fits.items())


def _pooled(fits: Sequence[Device]) -> Device:
    """One calibration from those of several floors, each weighted by its precision."""
    if len(fits) == 1:
        return fits[0]
    weight = np.array([max(fit.offset_sigma_m, MIN_OFFSET_SIGMA_M) ** -2 for fit in fits])
    raw_m = np.array([np.linspace(*fit.calibration.interval_m, CURVE_POINTS) for fit in fits])
    true_m = np.array([fit.calibration.true_range(own) for fit, own in zip(fits, raw_m)])
    coefficients = polynomial.polyfit(
        raw_m.ravel(), true_m.ravel(), DISTORTION_TERMS - 1, w=np.repeat(weight**0.5, CURVE_POINTS)
    )
    calibration = Calibration(
        tuple(coefficients.tolist()), (float(raw_m.min()), float(raw_m.max()))
    )
    trusted = all(fit.trusted for fit in fits)
    return replace(fits[int(weight.argmax())], calibration=calibration, trusted=trusted)


def _warnings(snapshot: Snapshot, assignment: Assignment, floors: Floors) -> Iterator[str]:
    several = len(assignment.numbers) > 1
    for number, floor in floors.items():
        for warning in floor.solution.ap_map.warnings:
            yield f"Floor {number}: {warning}" if several else warning
    unsure = assignment.heard & (assignment.of_ap == NONE) & ~assignment.elsewhere
    if unsure.any() and np.isnan(snapshot.evidence.ranges["rssi_dbm"]).all():
        yield (
            "The ranges come with no signal strength, which is what tells floors apart. Record "
            "rssi_dbm, or give every AP its floor in the anchors and the device its own."
        )
    if None in assignment.numbers and None not in floors:
        yield (
            "A floor has been visited, and nothing tells which, so its APs are not placed. "
            "Give one of them its floor in the anchors, or carry a barometer there."
        )
    for number in sorted({n for n in assignment.numbers if n is not None} - floors.keys()):
        yield (
            f"Floor {number}: Nothing ties it to the frame of the other floors, so its APs are not "
            "placed. Survey three of them, or map the floor next to it."
        )


def _misnumbered(snapshot: Snapshot, aps: Sequence[AccessPoint]) -> Iterator[str]:
    for ap in aps:
        given = snapshot.known.get(ap.bssid, ap).floor
        if given is not None and ap.floor not in (given, None):
            yield (
                f"{ap.label} is given as on floor {given}, and its signal puts it on floor "
                f"{ap.floor}, where the map now has it. Check its floor in the anchors."
            )
