"""Settings declared once: ROS parameters, command options and the reference derive from here."""

from __future__ import annotations

import dataclasses
import math
import os
from dataclasses import dataclass
from typing import Any, TypeVar

from ftm_localization.errors import FtmError

Value = TypeVar("Value")


@dataclass(frozen=True)
class Setting:
    """One setting. Its type is that of its default: bool, int, float, str or a tuple of str."""

    name: str
    default: Any
    description: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    is_path: bool = False

    @property
    def bounds(self) -> str:
        """The numbers allowed, in words and with their unit."""
        low, high = f"{self.low:.10g}", f"{self.high:.10g}"
        span = f"{low} to {high}" if math.isfinite(self.high) else f"{low} up"
        return f"{span if math.isfinite(self.low) else ''} {self.unit}".strip()

    def checked(self, value: Any) -> Any:
        """Return the value in the setting's type, or raise an error that says what is allowed."""
        kind = type(self.default)
        if (kind, type(value)) in ((float, int), (tuple, list)):
            value = kind(value)
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            expected = "list" if kind is tuple else kind.__name__
            raise FtmError(f"{self.name} must be of type {expected}, not {value!r}")
        if self.choices and value not in self.choices:
            raise FtmError(f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}")
        if kind in (int, float) and not self.low <= value <= self.high:
            unset = math.isnan(value) and math.isnan(self.default)
            if not unset:
                raise FtmError(f"{self.name} must be from {self.bounds}, not {value!r}")
        if self.is_path:  # a shell leaves the ~ of map:=~/site.yaml as it is
            expand = os.path.expanduser
            return tuple(map(expand, value)) if kind is tuple else expand(value)
        return value


def setting(
    default: Value,
    description: str,
    *,
    unit: str = "",
    low: float = -math.inf,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    is_path: bool = False,
) -> Value:
    """Declare a field of a `Settings` dataclass. A NaN default means "not given"."""
    declared = Setting("", default, description, unit, low, high, choices, is_path)
    return dataclasses.field(default=default, metadata={"setting": declared})


@dataclass(frozen=True)
class Settings:
    """Base of the frozen dataclasses whose fields are all made by `setting`."""

    def __post_init__(self) -> None:
        for declared in self.declared():
            object.__setattr__(self, declared.name, declared.checked(getattr(self, declared.name)))

    @classmethod
    def declared(cls) -> list[Setting]:
        return [
            dataclasses.replace(field.metadata["setting"], name=field.name)
            for field in dataclasses.fields(cls)
        ]
