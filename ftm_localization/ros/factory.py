"""rclpy messages by type name, for the conversions that serve bags as well."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any

_NUMBER_TYPE = re.compile(r"(sequence<)?(float|double|boolean|u?int\d+)\b(\[)?")
_CASTS: dict[str, Callable[[Any], Any]] = {"float": float, "double": float, "boolean": bool}


def make(type_name: str, /, **fields: Any) -> Any:
    """Build a message such as `ftm_msgs/msg/Range`.

    Numbers are cast, because rclpy sends an int or a numpy scalar in a float field as garbage.
    """
    kind, casts = _message_type(type_name)
    for name, value in fields.items():
        if name in casts:
            fields[name] = casts[name](value)
    return kind(**fields)


@cache
def _message_type(type_name: str) -> tuple[Any, dict[str, Callable[[Any], Any]]]:
    module, _, name = type_name.replace("/", ".").rpartition(".")
    kind = getattr(importlib.import_module(module), name)
    casts = {}
    for field, field_type in kind.get_fields_and_field_types().items():
        if number := _NUMBER_TYPE.match(field_type):
            cast = _CASTS.get(number[2], int)
            casts[field] = _each(cast) if number[1] or number[3] else cast
    return kind, casts


def _each(cast: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: list(map(cast, values))
