"""Reading YAML within limits, and without YAML 1.1's guesses at what a value means."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from typing import Any

import yaml

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_YAML_CHARS, MAX_YAML_DEPTH, MAX_YAML_VALUES
from ftm_localization.formats.text import NOT_UTF8

_NUMBER = re.compile(r"[-+]?(?:\d{1,18}|(\d+\.\d*|\.\d+|\d+)([eE][-+]?\d+)?)")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS_FOR_NUMBERS = {".nan": math.nan, ".inf": math.inf, "-.inf": -math.inf}


class Entry(dict[str, Any]):
    """A mapping, with keys in lower case, that knows its line."""

    line = 0


def load_yaml(text: str, text_keys: Collection[str]) -> Any:
    """Read one document. Values under `text_keys` stay text even if they look like numbers."""
    if len(text) > MAX_YAML_CHARS:
        raise InputError(f"is larger than the limit of {MAX_YAML_CHARS >> 20} MiB for YAML")
    if "\0" in text:
        raise InputError(f"is damaged, or {NOT_UTF8}")
    try:
        return _Builder(yaml.parse(text, yaml.CBaseLoader), text_keys).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", line=line) from None
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from None


class _Builder:
    def __init__(self, events: Iterator[yaml.Event], text_keys: Collection[str]) -> None:
        self._events, self._text_keys = events, text_keys
        self._named: dict[str, tuple[Any, int]] = {}  # what each alias stands for, and its size
        self._values = 0

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                if document is not None:
                    raise InputError("holds a second YAML document", line=_line(event))
                document = self._value(event, 0)
        return document

    def _value(self, event: Any, depth: int, as_text: bool = False) -> Any:
        before = self._values
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _plain(event.value, as_text)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._named:
                raise InputError(f"*{event.anchor} stands for nothing", line=_line(event))
            value, size = self._named[event.anchor]
            self._values += size
        elif depth >= MAX_YAML_DEPTH:
            raise InputError(f"nested past the limit of {MAX_YAML_DEPTH} levels", line=_line(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1, as_text) for item in self._members()]
        else:
            value = self._mapping(_line(event), depth + 1)
        if self._values > MAX_YAML_VALUES:
            cause = f"more than the limit of {MAX_YAML_VALUES} values, with its aliases expanded"
            raise InputError(cause, line=_line(event))
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._named[event.anchor] = value, self._values - before
        return value

    def _members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, line: int, depth: int) -> Entry:
        entry = Entry()
        entry.line = line
        for event in self._members():
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError("a key must be plain text", line=_line(event))
            key = event.value.strip().lower()
            if key in entry:
                raise InputError(f"the key {key[:40]!r} is given twice", line=_line(event))
            entry[key] = self._value(next(self._events), depth, key in self._text_keys)
        merged = entry.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                entry.update({key: value for key, value in defaults.items() if key not in entry})
        return entry


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain(text: str, as_text: bool) -> Any:
    if as_text:
        return None if text in ("", "~", "null") else text
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    word = text.lower()
    return _WORDS.get(word, _WORDS_FOR_NUMBERS.get(word, text))
