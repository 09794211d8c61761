"""All that the learner needs to resume besides the map, and its form as plain arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.lib.recfunctions import rename_fields

from ftm_localization.errors import InputError
from ftm_localization.learning.evidence import EVIDENCE_RANGE_DTYPE, KEYFRAME_DTYPE, Evidence
from ftm_localization.learning.faults import Fault, Faults, Kind
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_number

NO_EVIDENCE = Evidence((), (), np.zeros(0, KEYFRAME_DTYPE), np.zeros(0, EVIDENCE_RANGE_DTYPE))
_SINCE_FORMAT_3 = ("floor", "altitude_m", "rssi_dbm")


@dataclass(frozen=True, eq=False)
class Memory:
    evidence: Evidence = NO_EVIDENCE
    known: Mapping[str, AccessPoint] = field(default_factory=dict)
    faults: Faults = Faults()
    # For each device and run, the last sequence number and stamp.
    runs: Mapping[str, Mapping[str, tuple[int, float]]] = field(default_factory=dict)

    def to_arrays(self) -> dict[str, Records]:
        notes = {
            "bssids": self.evidence.bssids,
            "devices": self.evidence.devices,
            "known": {bssid: asdict(ap) for bssid, ap in self.known.items()},
            "faults": [asdict(fault) for fault in self.faults],
            "runs": self.runs,
        }
        return {
            "keyframes": self.evidence.keyframes,
            "ranges": self.evidence.ranges,
            "notes": np.frombuffer(json.dumps(notes).encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Records]) -> Memory:
        try:
            notes = json.loads(arrays["notes"].tobytes())
            if "faults" not in notes:
                arrays, notes = _from_format_1(arrays, notes)
            keyframes = _in_present_form(arrays["keyframes"], KEYFRAME_DTYPE)
            ranges = _in_present_form(arrays["ranges"], EVIDENCE_RANGE_DTYPE)
            evidence = Evidence(tuple(notes["bssids"]), tuple(notes["devices"]), keyframes, ranges)
            _check(evidence)
            known = {
                bssid: AccessPoint(
                    **{**_tupled(fields), "bssid": bssid, "status": ApStatus(fields["status"])}
                )
                for bssid, fields in notes["known"].items()
            }
            runs = {device: _tupled(runs) for device, runs in notes["runs"].items()}
            faults = (
                Fault(**{**_tupled(fields), "kind": Kind(fields["kind"])})
                for fields in notes["faults"]
            )
            return cls(evidence, known, Faults().plus(*faults), runs)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the learner's evidence is damaged ({error!r})") from error


def _in_present_form(stored: Records, dtype: np.dtype[np.void]) -> Records:
    """What an earlier format did not hold is unknown."""
    table = np.zeros(len(stored), dtype)
    for name in dtype.names or ():
        if name in _SINCE_FORMAT_3 and name not in (stored.dtype.names or ()):
            table[name] = np.nan
        else:
            np.copyto(table[name], stored[name], casting="equiv")
    return table


def _from_format_1(
    arrays: Mapping[str, Records], notes: dict[str, Any]
) -> tuple[dict[str, Records], dict[str, Any]]:
    """Format 1 has a table for each kind of fault, and other names for the same arrays."""
    faults = [
        Fault(Kind.WRONG_SURVEY, bssid, swapped_with=notes.get("swapped", {}).get(bssid, ""))
        for bssid in notes["suspect"]
    ]
    for bssid, moves in notes["moves"].items():
        faults += [
            Fault(
                Kind.MOVE,
                bssid,
                move["keyframe_id"],
                surveyed=move["surveyed"],
                origin=move["origin"],
            )
            for move in map(_tupled, moves)
        ]
    for table, kind in (
        ("carried", Kind.HOTSPOT),
        ("distrusted", Kind.BAD_DEVICE),
        ("misreferenced", Kind.BAD_REFERENCE),
    ):
        faults += [
            Fault(kind, name, *span) for name, spans in notes[table].items() for span in spans
        ]
    keyframes = rename_fields(arrays["keyframes"], {"stretch": "segment"})
    migrated = {"keyframes": keyframes, "ranges": arrays["sightings"]}
    return migrated, {**notes, "faults": list(map(asdict, faults))}


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }


def _check(evidence: Evidence) -> None:
    keyframes, ranges = evidence.keyframes, evidence.ranges
    distinct = {bssid_number(bssid) for bssid in evidence.bssids}
    for index, size in (
        (ranges["keyframe"], len(keyframes)),
        (ranges["ap"], len(distinct)),
        (keyframes["device"], len(evidence.devices)),
    ):
        if ((index < 0) | (index >= size)).any():
            raise ValueError("an index is out of range")
    if (np.diff(ranges["keyframe"]) < 0).any() or not np.isfinite(ranges["range_m"]).all():
        raise ValueError("the ranges are out of order or not finite")
