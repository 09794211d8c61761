"""The table of APs that ends a run of the learner."""

from __future__ import annotations

from collections import Counter

from ftm_localization.cli.findings import findings
from ftm_localization.cli.text import printable, table
from ftm_localization.model.advice import ap_trouble, next_stop, sigma_m, site_advice
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus

SCREEN_ROWS = 20
AP_COLUMNS = ("AP", "status", "x (m)", "y (m)", "± (m)")


def map_summary(ap_map: ApMap) -> str:
    """Every AP that needs attention, and as many of the others as fit on a screen."""
    aps = list(ap_map.access_points)
    if len(aps) > SCREEN_ROWS:
        aps.sort(key=lambda ap: (not needs_attention(ap), ap.position is None, -sigma_m(ap)))
    shown = aps[: max(SCREEN_ROWS, sum(map(needs_attention, aps)))]
    shown.sort(key=lambda ap: (ap.status is ApStatus.ELSEWHERE, ap.floor is None, ap.floor or 0))
    lines = [_table(shown)]
    if hidden := len(aps) - len(shown):
        lines.append(f"... and {hidden} more that need no attention, which `ftm report` lists")
    lines += ["", status_counts(ap_map)]
    notes = [*site_advice(ap_map), *map(str, findings(ap_map).values())]
    lines += [f"- {printable(note)}" for note in notes] or ["Nothing needs attention."]
    if hint := next_stop(ap_map):
        lines.append(printable(str(hint)))
    return "\n".join(lines)


def needs_attention(ap: AccessPoint) -> bool:
    return ap.status == ApStatus.SUSPECT or ap_trouble(ap) is not None


def ap_cells(ap: AccessPoint) -> list[str]:
    place = [f"{coordinate:.2f}" for coordinate in ap.position] if ap.position else ["", ""]
    return [ap.label, ap.status.value, *place, f"{sigma_m(ap):.2f}" if ap.covariance else ""]


def status_counts(ap_map: ApMap) -> str:
    counts = Counter(ap.status for ap in ap_map.access_points)
    each = ", ".join(f"{counts[status]} {status.value}" for status in ApStatus if counts[status])
    return f"APs: {each or 'none'}."


def _table(aps: list[AccessPoint]) -> str:
    rows, alignments = [list(AP_COLUMNS), *map(ap_cells, aps)], "<<>>>"
    floors = ["" if ap.floor is None else str(ap.floor) for ap in aps]
    notes = [found[0].heading.lower() if (found := ap_trouble(ap)) else "" for ap in aps]
    notes = ["" if note == ap.status.value else note for ap, note in zip(aps, notes)]
    for heading, cells, side in (("floor", floors, ">"), ("note", notes, "<")):
        if any(cells):
            rows = [[*row, cell] for row, cell in zip(rows, [heading, *cells])]
            alignments += side
    return table(rows, alignments)
