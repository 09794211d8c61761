"""Faults to put into recordings and surveys, and a learner run that shows every map."""

import math
from dataclasses import replace

import numpy as np

from ftm_localization.learning.solve import solve
from ftm_localization.model.ap_map import ApMap, anchor
from ftm_localization.model.bssid import bssid_number


def edited(scans, edit, start=0.0, end=1.0):
    """`edit` changes a copy of each scan's ranges, within these shares of the recording."""
    first, last = round(start * len(scans)), round(end * len(scans))
    changed = []
    for scan in scans[first:last]:
        ranges = scan.ranges.copy()
        result = edit(ranges)
        changed.append(replace(scan, ranges=ranges if result is None else result))
    return [*scans[:first], *changed, *scans[last:]]


def moved_halfway(scans, bssid, onto, swap):
    """From halfway on the AP answers from the other's place, which swaps or falls silent."""

    def edit(ranges):
        own, other = (ranges["bssid"] == bssid_number(name) for name in (bssid, onto))
        ranges["bssid"][other], ranges["bssid"][own] = bssid_number(bssid), bssid_number(onto)
        return ranges if swap else ranges[~own]

    return edited(scans, edit, start=0.5)


def resurveyed(anchors, places):
    """The anchors, with other places for those given by BSSID."""
    return ApMap(
        tuple(
            anchor(ap.bssid, *places.get(ap.bssid, ap.position), ap.z)
            for ap in anchors.access_points
        )
    )


def swapped(anchors, one, other):
    return resurveyed(anchors, {one.bssid: other.position, other.bssid: one.position})


def mistyped(anchors, ap, by_m):
    return resurveyed(anchors, {ap.bssid: tuple(np.add(ap.position, by_m).tolist())})


def maps_online(learner, scans):
    """Feed the learner, and give the map after each solve that falls due."""
    for scan in scans:
        learner.add(scan)
        if learner.due:
            learner.commit(solve(learner.snapshot()))
            yield learner.map


def flushed(learner):
    learner.commit(solve(learner.snapshot(final=True)))
    return learner.map


def having(ap_map, *statuses):
    return {ap.bssid for ap in ap_map.access_points if ap.status in statuses}


def alarms(ap_map):
    """The APs called moved, mobile, vanished or suspect, and the distrusted devices."""
    return {
        ap.bssid
        for ap in ap_map.access_points
        if ap.previous or ap.mobile or ap.vanished or ap.status in ("moved", "suspect")
    } | {device.id for device in ap_map.devices if not device.trusted}


def error_m(ap_map, bssid, place):
    ap = ap_map.by_bssid.get(bssid)
    return math.dist(ap.position, place) if ap and ap.position else math.inf


def mean_error_m(ap_map, aps):
    return float(np.mean([error_m(ap_map, ap.bssid, ap.position) for ap in aps]))
