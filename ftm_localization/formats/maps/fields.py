"""The fields that map files and messages hold just as the model declares them.

A field added to `AccessPoint` or `Device`, and to its message, needs no further code.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from ftm_localization.model.ap_map import AccessPoint
from ftm_localization.model.calibration import Device


class Field(NamedTuple):
    name: str
    kind: type  # str, bool, int, float, or tuple for a fixed number of floats
    length: int  # of a tuple
    default: Any


def _plain_fields(model: type, leave_out: Collection[str]) -> Iterator[Field]:
    hints = get_type_hints(model)
    for field in dataclasses.fields(model):
        hint = hints[field.name]
        hint = get_args(hint)[0] if isinstance(hint, UnionType) else hint  # without its None
        if field.name not in leave_out:
            yield Field(field.name, get_origin(hint) or hint, len(get_args(hint)), field.default)


AP_FIELDS = tuple(_plain_fields(AccessPoint, {"bssid", "status", "position", "survey", "survey_z"}))
DEVICE_FIELDS = tuple(_plain_fields(Device, {"id", "calibration"}))
