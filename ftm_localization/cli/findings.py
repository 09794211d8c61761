"""The APs that need attention, grouped by what is wrong with them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ftm_localization.model.advice import Trouble, advised_aps, ap_trouble
from ftm_localization.model.ap_map import AccessPoint, ApMap

MAX_SPELLED_OUT = 3


@dataclass(frozen=True)
class Finding:
    """One kind of trouble: each AP that has it with its particulars, and one remedy for all."""

    heading: str
    remedy: str
    particulars: dict[AccessPoint, str]
    is_harmless: bool = False

    @property
    def is_spelled_out(self) -> bool:
        return len(self.particulars) <= MAX_SPELLED_OUT

    @property
    def action(self) -> str:
        if len(self.particulars) == 1 or self.is_harmless:
            return self.remedy
        return f"For each: {self.remedy[0].lower()}{self.remedy[1:]}"

    def __str__(self) -> str:
        counted = f"{self.heading}: {len(self.particulars)} APs."
        what = " ".join(self.particulars.values()) if self.is_spelled_out else counted
        return f"{what} {self.action}"


def findings(ap_map: ApMap) -> dict[Trouble, Finding]:
    """The most urgent comes first."""
    groups: dict[Trouble, dict[AccessPoint, str]] = defaultdict(dict)
    for ap in advised_aps(ap_map):
        if found := ap_trouble(ap):
            groups[found[0]][ap] = found[1]
    harmless = (Trouble.OFFSET, Trouble.MOBILE)
    return {
        kind: Finding(kind.heading, kind.remedy, groups[kind], kind in harmless)
        for kind in Trouble
        if kind in groups
    }
