"""All that the learner needs to resume besides the map, and its form as plain arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.learning.evidence import KEYFRAME_DTYPE, SIGHTING_DTYPE, Evidence
from ftm_localization.learning.history import History, Move
from ftm_localization.model.ap_map import AccessPoint, ApStatus
from ftm_localization.model.arrays import Records
from ftm_localization.model.bssid import bssid_number

NO_EVIDENCE = Evidence((), (), np.zeros(0, KEYFRAME_DTYPE), np.zeros(0, SIGHTING_DTYPE))
_KNOWN_FIELDS = ("status", "position", "z", "covariance", "name", "survey", "survey_z", "previous")
_SPAN_FIELDS = ("carried", "distrusted", "misreferenced")
_ANCHOR_FIELDS = ("suspect", "conflict")


@dataclass(frozen=True, eq=False)
class Memory:
    evidence: Evidence = NO_EVIDENCE
    known: Mapping[str, AccessPoint] = field(default_factory=dict)
    history: History = History()
    # For each device and run, the last sequence number and stamp.
    runs: Mapping[str, Mapping[str, tuple[int, float]]] = field(default_factory=dict)

    def to_arrays(self) -> dict[str, Records]:
        notes = {
            "bssids": self.evidence.bssids,
            "devices": self.evidence.devices,
            "known": {
                bssid: {name: getattr(ap, name) for name in _KNOWN_FIELDS}
                for bssid, ap in self.known.items()
            },
            "moves": {
                bssid: list(map(asdict, moves)) for bssid, moves in self.history.moves.items()
            },
            **{name: getattr(self.history, name) for name in _SPAN_FIELDS},
            **{name: sorted(getattr(self.history, name)) for name in _ANCHOR_FIELDS},
            "swapped": self.history.swapped,
            "runs": self.runs,
        }
        return {
            "keyframes": self.evidence.keyframes,
            "sightings": self.evidence.sightings,
            "notes": np.frombuffer(json.dumps(notes).encode(), np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Records]) -> Memory:
        try:
            notes = json.loads(arrays["notes"].tobytes())
            keyframes = arrays["keyframes"].astype(KEYFRAME_DTYPE, casting="equiv")
            sightings = arrays["sightings"].astype(SIGHTING_DTYPE, casting="equiv")
            evidence = Evidence(
                tuple(notes["bssids"]), tuple(notes["devices"]), keyframes, sightings
            )
            _check(evidence)
            known = {
                bssid: AccessPoint(
                    bssid, **{**_tupled(fields), "status": ApStatus(fields["status"])}
                )
                for bssid, fields in notes["known"].items()
            }
            runs = {device: _tupled(runs) for device, runs in notes["runs"].items()}
            return cls(evidence, known, _history(notes), runs)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"the learner's evidence is damaged ({error!r})") from error


def _history(notes: dict[str, Any]) -> History:
    conclusions: dict[str, Any] = {name: frozenset(notes[name]) for name in _ANCHOR_FIELDS}
    for name in _SPAN_FIELDS:
        conclusions[name] = {
            key: tuple((int(first), int(end)) for first, end in spans)
            for key, spans in notes[name].items()
        }
    moves = {
        bssid: tuple(Move(**_tupled(move)) for move in moves)
        for bssid, moves in notes["moves"].items()
    }
    return History(moves, swapped=dict(notes.get("swapped", {})), **conclusions)


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()
    }


def _check(evidence: Evidence) -> None:
    keyframes, sightings = evidence.keyframes, evidence.sightings
    distinct = {bssid_number(bssid) for bssid in evidence.bssids}
    for index, size in (
        (sightings["keyframe"], len(keyframes)),
        (sightings["ap"], len(distinct)),
        (keyframes["device"], len(evidence.devices)),
    ):
        if ((index < 0) | (index >= size)).any():
            raise ValueError("an index is out of range")
    if (np.diff(sightings["keyframe"]) < 0).any() or not np.isfinite(sightings["range_m"]).all():
        raise ValueError("the ranges are out of order or not finite")
