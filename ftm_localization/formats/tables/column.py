"""A column: the titles that it goes by, and the units that a title or a user may give it."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ftm_localization.errors import FtmError

Units = Mapping[str, float]  # for each spelling, how many of it make one of our own unit


def _units(spellings: Mapping[str, float]) -> Units:
    return {word: count for words, count in spellings.items() for word in words.split()}


LENGTH = _units(
    {
        "m meter meters metre metres": 1,
        "cm": 100,
        "mm": 1000,
        "ft feet": 1 / 0.3048,
        "in inch inches": 1 / 0.0254,
    }
)
DURATION = _units(
    {
        "s sec secs seconds": 1,
        "ms msec millis milliseconds": 1e3,
        "us \N{GREEK SMALL LETTER MU}s usec micros microseconds": 1e6,
        "ns nsec nanos nanoseconds": 1e9,
        "min minutes": 1 / 60,
        "days": 1 / 86_400,
    }
)
ANGLE = _units({"rad radians": 1, "deg degrees": 180 / math.pi})
PRESSURE = _units({"hpa mbar": 1, "pa": 100, "kpa": 0.1})
_CHOICE = re.compile(r"\s*(\w+)\s*(?:=(.+?))?(?::\s*(\w+))?\s*")


def title_key(title: str) -> str:
    """A title without its case, spaces and punctuation."""
    text = unicodedata.normalize("NFKC", title).lower().replace("°", "deg")
    return re.sub(r"[\W_]", "", text)


@dataclass(frozen=True)
class Column:
    name: str
    aliases: tuple[str, ...] = ()  # without a unit, the likeliest first
    units: Units = field(default_factory=dict)
    required: bool = False  # in the header
    finite: bool = False  # in every row
    read: Callable[[str], float] | None = None  # for cells that are not plain numbers
    title: str = ""  # the one that the user says it has
    divisor: float | None = None  # from its unit to ours, where the user or its title gives one

    @cached_property
    def keys(self) -> dict[str, float | None]:
        """The keys of its titles, the likeliest first, each with the unit that it states."""
        titles = (self.name, *self.aliases)
        keys: dict[str, float | None] = {}
        for stem in map(title_key, titles):
            keys.setdefault(stem, None)
            for unit, divisor in self.units.items():
                keys |= dict.fromkeys((stem + unit, f"{stem}in{unit}"), divisor)
        return {title_key(self.title): self.unit_in(self.title)} if self.title else keys

    def unit_in(self, title: str) -> float | None:
        """The unit that the last of a title's several words names, as in `Weite (cm)`."""
        words = re.findall(r"[^\W_]+|°", title)
        return self.units.get(title_key(words[-1])) if words[1:] else None

    def found_as(self, key: str) -> Column:
        return replace(self, divisor=self.divisor or self.keys[key])


def chosen(columns: Sequence[Column], choices: str) -> list[Column]:
    """Apply what a user says of a table, such as `time=Zeit:ms,bssid=Sender,range:cm`."""
    by_name = {column.name: column for column in columns}
    for choice in filter(str.strip, choices.split(",")):
        if not (parts := _CHOICE.fullmatch(choice)):
            raise FtmError(f"{choice!r} is not NAME=TITLE, NAME:UNIT or NAME=TITLE:UNIT")
        name, title, unit = parts.groups("")
        column = next((by_name[c.name] for c in columns if title_key(name) in c.keys), None)
        if column is None:
            raise FtmError(f"{name!r} is none of the columns {', '.join(by_name)}")
        if unit and title_key(unit) not in column.units:
            known = ", ".join(column.units) or "none"
            raise FtmError(f"{unit!r} is no unit of {column.name}, which can have: {known}")
        divisor = column.units.get(title_key(unit), column.divisor)
        by_name[column.name] = replace(
            column, title=title.strip() or column.title, divisor=divisor, required=True
        )
    return list(by_name.values())
