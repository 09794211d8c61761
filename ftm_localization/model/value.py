"""Equality for records in which NaN stands for "unknown"."""

from __future__ import annotations


class Value:
    """A base for frozen dataclasses with `eq=False`, in which two unknown fields are equal."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _key(self) == _key(other)

    def __hash__(self) -> int:
        return hash(_key(self))


def _key(record: object) -> tuple[object, ...]:
    return tuple(field if field == field else None for field in vars(record).values())
