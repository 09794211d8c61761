"""One solve of the joint method: build the factor graph, search it, and make the map."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from ftm_localization.learning.export.continuity import continued
from ftm_localization.learning.export.site_model import with_site_model
from ftm_localization.learning.export.status import solved_aps, survey_conflict, with_origins
from ftm_localization.learning.export.vanished import vanished
from ftm_localization.learning.export.warnings import site_warnings
from ftm_localization.learning.faults import ABOUT_APS, Fault, Faults, Kind
from ftm_localization.learning.graph.building import MAX_SITE_M, graph_of
from ftm_localization.learning.graph.gauge import Fixed, Gauge, into_conventional_frame
from ftm_localization.learning.graph.glitches import without_glitches
from ftm_localization.learning.graph.objective import Evaluation
from ftm_localization.learning.graph.uncertainty import Uncertainty
from ftm_localization.learning.search.inference import Inference, infer
from ftm_localization.learning.search.landmarks import Landmarks, as_points
from ftm_localization.learning.snapshot import Snapshot, Solution
from ftm_localization.learning.warm_start import WarmStart
from ftm_localization.learning.window_store import WINDOW_KEYFRAMES
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Floats, Points
from ftm_localization.model.geometry import Similarity

# An AP with fewer ranges is left out.
MIN_RANGES = 8


def learn_joint(snapshot: Snapshot) -> Solution:
    evidence, warm = without_glitches(snapshot.evidence), snapshot.warm_start
    origin = _origin(snapshot)
    warm = warm if warm and warm.origin == origin else None
    full = graph_of(evidence, origin)
    counts = np.bincount(full.ranges.ap, minlength=full.ap_count)
    full = full.with_ranges(counts[full.ranges.ap] >= MIN_RANGES)
    landmarks = Landmarks(evidence, snapshot.known, origin, full.scale)
    faults, dormant = _faults(snapshot)
    mapped, sureness = _mapped(snapshot, faults, origin)
    gauge = Gauge.of(full, landmarks.given, mapped)
    aps = {ap.bssid: ap for ap in landmarks.known}
    usable = gauge.nodes[full.ranges.node] & ~landmarks.void_ranges(full, faults)
    if not usable.any():
        aps = continued(aps, snapshot.current, snapshot.faults, full.scale)
        warnings = tuple(site_warnings(snapshot, aps, gauge, full.heard, set()))
        ap_map = replace(snapshot.current, access_points=tuple(aps.values()), warnings=warnings)
        return Solution(snapshot.generation, ap_map, snapshot.faults)

    heard, full = full.heard, full.part(gauge.nodes)[0]
    found = infer(full, landmarks, faults, snapshot.settings, warm, snapshot.final)
    faults, best = found.leader.hypothesis.faults, found.leader.best
    graph = best.objective.graph
    origins = np.zeros(graph.ap_count - len(mapped))
    mapped, sureness = np.append(mapped, origins + np.nan), np.append(sureness, origins)
    own = Gauge.of(graph, best.objective.priors.position, mapped)
    if own.free.any() and not (own.fixed == Fixed.FULLY).any():
        found = _transformed(found, _into_frame(best, mapped, sureness, origin))
    uncertainty = Uncertainty.of(found.leader.best, found.leader.noise, own.free)
    conflict = survey_conflict(found)
    faults = with_origins(found).plus(*dormant)
    may_wait = np.isnan(mapped) & (not snapshot.final)
    aps = continued(
        {**aps, **solved_aps(found, own, uncertainty, conflict, may_wait)},
        snapshot.current,
        faults,
        full.scale,
    )
    track = found.leader.hypothesis.on(full.nodes).state.track[:, 0] + origin
    gone = vanished(list(aps.values()), evidence, full.nodes.keyframe_id, track)
    aps = {bssid: replace(ap, vanished=bssid in gone) for bssid, ap in aps.items()}
    warnings = tuple(site_warnings(replace(snapshot, faults=faults), aps, gauge, heard, conflict))
    ap_map = replace(snapshot.current, access_points=tuple(aps.values()), warnings=warnings)
    ap_map = with_site_model(ap_map, evidence, landmarks, found.leader, uncertainty)
    pool = found.pool
    warm = WarmStart(
        origin,
        found.leader.hypothesis,
        tuple(compress(zip(pool.members, pool.gaps.tolist()), pool.decisive)),
        found.leader.noise,
        full.heard,
        full.present,
        found.coverage,
        int(full.nodes.keyframe_id.max()),
    )
    return Solution(snapshot.generation, ap_map, faults, warm)


def _faults(snapshot: Snapshot) -> tuple[Faults, list[Fault]]:
    """The faults of the APs and devices in the evidence, and those of others, which just stay."""
    faults, evidence = snapshot.faults, snapshot.evidence
    for bssid, ap in snapshot.known.items():
        if ap.mobile and not faults.of(Kind.HOTSPOT, bssid):
            faults = faults.plus(Fault(Kind.HOTSPOT, bssid))
    dormant = [
        fault
        for fault in faults
        if fault.subject not in (evidence.bssids if fault.kind in ABOUT_APS else evidence.devices)
    ]
    return faults.minus(*dormant), dormant


def _mapped(snapshot: Snapshot, faults: Faults, origin: complex) -> tuple[Points, Floats]:
    """Where the map so far has each located AP, or NaN, and its inverse variance."""
    aps = [snapshot.current.by_bssid.get(b, AccessPoint(b)) for b in snapshot.evidence.bssids]
    sure = [ap.covariance if ap.status == ApStatus.LOCATED else None for ap in aps]
    positions = as_points(
        [ap.position if covariance else None for ap, covariance in zip(aps, sure)]
    )
    return positions - origin, np.array([1 / (c[0] + c[2]) if c else 0.0 for c in sure])


def _into_frame(best: Evaluation, mapped: Points, sureness: Floats, origin: complex) -> Similarity:
    """A single anchor still gives the frame its position."""
    graph, priors = best.objective.graph, best.objective.priors
    fit = into_conventional_frame(graph, best.state, mapped, sureness, origin)
    anchors = priors.given & graph.heard
    if not anchors.any():
        return fit
    shift = np.mean((priors.position - fit(best.state.ap_positions))[anchors])
    return replace(fit, shift=complex(fit.shift + shift))


def _transformed(found: Inference, transform: Similarity) -> Inference:
    leader = found.leader
    hypothesis = leader.hypothesis.with_state(leader.best.state.transformed(transform))
    found.pool.transform(transform)
    return replace(found, leader=replace(leader, hypothesis=hypothesis))


def _origin(snapshot: Snapshot) -> complex:
    """A point on the site. It stays put, unless reference poses begin far away, as in UTM."""
    keyframes = snapshot.evidence.keyframes
    given = as_points([ap.position for ap in snapshot.known.values()])
    mapped = as_points([ap.position for ap in snapshot.current.access_points])
    references = keyframes["reference"] @ [1, 1j]
    references = references[np.isfinite(references)]
    if len(references) >= WINDOW_KEYFRAMES and not np.isfinite(given).any():
        mapped = references
    for points in (given, mapped, references, keyframes["odometry"][:, :2] @ [1, 1j]):
        known = np.sort(points[np.isfinite(points)])
        if len(known):
            middle, warm = complex(known[len(known) // 2]), snapshot.warm_start
            return warm.origin if warm and abs(middle - warm.origin) < MAX_SITE_M else middle
    return 0j
