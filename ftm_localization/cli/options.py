"""Command-line options made from declared settings."""

from __future__ import annotations

import argparse
import math
from typing import Any, TypeVar

from ftm_localization.settings import Setting, Settings

SomeSettings = TypeVar("SomeSettings", bound=Settings)


def add_settings(parser: argparse.ArgumentParser, kind: type[Settings]) -> None:
    """Add an option for each setting, under a heading such as "tracker settings"."""
    title = kind.__name__.replace("Settings", " settings").lower()
    # Two kinds of settings may share some, which are then listed with the later one.
    group = parser.add_argument_group(title, conflict_handler="resolve")
    for declared in kind.declared():
        parsing: dict[str, Any]
        if isinstance(declared.default, bool):
            parsing = {"action": argparse.BooleanOptionalAction}
        elif isinstance(declared.default, tuple):
            parsing = {"nargs": "*", "metavar": "TEXT"}
        elif declared.choices:
            parsing = {"choices": declared.choices}
        else:
            unit = declared.unit or ("text" if isinstance(declared.default, str) else "n")
            parsing = {"type": type(declared.default), "metavar": unit.upper().replace(" ", "_")}
        explanation = f"{declared.description} Default: {default_text(declared)}."
        group.add_argument(option_name(declared), help=explanation.replace("%", "%%"), **parsing)


def settings_from(args: argparse.Namespace, kind: type[SomeSettings]) -> SomeSettings:
    given = {declared.name: getattr(args, declared.name) for declared in kind.declared()}
    return kind(**{name: value for name, value in given.items() if value is not None})


def option_name(declared: Setting) -> str:
    return "--" + declared.name.replace("_", "-")


def default_text(declared: Setting) -> str:
    default = declared.default
    if isinstance(default, bool):
        return str(default).lower()
    if isinstance(default, float) and math.isnan(default):
        return "none"
    return (", ".join(default) if isinstance(default, tuple) else str(default)) or "none"
