"""Reading YAML within limits, and without YAML 1.1's guesses at what a value means."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection
from typing import Any, ClassVar

import yaml

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_YAML_CHARS, MAX_YAML_DEPTH, MAX_YAML_VALUES
from ftm_localization.formats.text import NOT_UTF8

_NUMBER = re.compile(r"[-+]?(?:\d{1,18}|(\d+\.\d*|\.\d+|\d+)([eE][-+]?\d+)?)")
_MERGE = "tag:yaml.org,2002:merge"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS_FOR_NUMBERS = {".nan": math.nan, ".inf": math.inf, "-.inf": -math.inf}


class Entry(dict[str, Any]):
    """A mapping, with keys in lower case, that knows its line."""

    line = 0


class _Loader(yaml.CSafeLoader):
    """Knows merge keys, and leaves every other plain value to `_plain`."""

    yaml_implicit_resolvers: ClassVar = {"<": [(_MERGE, re.compile("<<$"))]}  # type: ignore[misc]

    def __init__(self, text: str, text_keys: Collection[str]) -> None:
        super().__init__(text)
        self._text_keys = text_keys
        self._entries: dict[yaml.Node, Entry] = {}  # an alias leads to a node again

    def value(self, node: yaml.Node, as_text: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _plain(node.value, as_text)
        if isinstance(node, yaml.MappingNode):
            if node not in self._entries:
                self._entries[node] = self._entry(node)
            return self._entries[node]
        return [self.value(item, as_text) for item in node.value]

    def _entry(self, node: yaml.MappingNode) -> Entry:
        for key, count in Counter(_key(key) for key, _ in node.value).items():
            if count > 1:
                raise InputError(f"the key {key[:40]!r} is given twice", line=_line(node))
        self.flatten_mapping(node)
        pairs = [(_key(key), value) for key, value in node.value]
        entry = Entry((key, self.value(value, key in self._text_keys)) for key, value in pairs)
        entry.line = _line(node)
        return entry


def load_yaml(text: str, text_keys: Collection[str]) -> Any:
    """Read one document. Values under `text_keys` stay text even if they look like numbers."""
    if len(text) > MAX_YAML_CHARS:
        raise InputError(f"is larger than the limit of {MAX_YAML_CHARS >> 20} MiB for YAML")
    if "\0" in text:
        raise InputError(f"is damaged, or {NOT_UTF8}")
    try:
        _check_limits(text)
        loader = _Loader(text, text_keys)
        root = loader.get_single_node()
        return root and loader.value(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", line=line) from None
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from None


def _check_limits(text: str) -> None:
    """Go through the text's events first: libyaml would build any depth, and aliases any size."""
    values = 0
    sizes: dict[str | None, int] = {}  # of what each alias stands for
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and values before it
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise InputError(f"*{event.anchor} stands for nothing", line=_line(event))
            values += sizes[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            values, sizes[event.anchor] = values + 1, 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if len(opened) > MAX_YAML_DEPTH:
            raise InputError(f"nested past the limit of {MAX_YAML_DEPTH} levels", line=_line(event))
        if values > MAX_YAML_VALUES:
            cause = f"more than the limit of {MAX_YAML_VALUES} values, with its aliases expanded"
            raise InputError(cause, line=_line(event))


def _key(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError("a key must be plain text", line=_line(node))
    return str(node.value).strip().lower()


def _line(marked: Any) -> int:
    return int(marked.start_mark.line) + 1


def _plain(text: str, as_text: bool) -> Any:
    if as_text:
        return None if text in ("", "~", "null") else text
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    word = text.lower()
    return _WORDS.get(word, _WORDS_FOR_NUMBERS.get(word, text))
