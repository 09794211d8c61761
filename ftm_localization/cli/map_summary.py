"""The table of APs that ends a run of the learner."""

from __future__ import annotations

from collections import Counter

from ftm_localization.cli.text import printable, table
from ftm_localization.model.advice import advice, ap_advice, next_stop, sigma_m
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus

MAX_ROWS, MAX_ADVICE = 20, 10  # about one screen
AP_COLUMNS = ("AP", "status", "x (m)", "y (m)", "± (m)")


def map_summary(ap_map: ApMap) -> str:
    aps = list(ap_map.access_points)
    if len(aps) > MAX_ROWS:
        aps.sort(key=lambda ap: (ap_advice(ap) is None, -sigma_m(ap)))
    lines = [table([AP_COLUMNS, *map(ap_cells, aps[:MAX_ROWS])], "<<>>>")]
    lines += _more(len(aps) - MAX_ROWS)
    lines += ["", status_counts(ap_map)]
    notes = advice(ap_map)
    lines += [f"- {printable(note)}" for note in notes[:MAX_ADVICE]] or ["Nothing needs attention."]
    lines += _more(len(notes) - MAX_ADVICE)
    if hint := next_stop(ap_map):
        lines.append(printable(str(hint)))
    return "\n".join(lines)


def ap_cells(ap: AccessPoint) -> list[str]:
    place = [f"{coordinate:.2f}" for coordinate in ap.position] if ap.position else ["", ""]
    return [ap.label, ap.status.value, *place, f"{sigma_m(ap):.2f}" if ap.covariance else ""]


def status_counts(ap_map: ApMap) -> str:
    counts = Counter(ap.status for ap in ap_map.access_points)
    each = ", ".join(f"{counts[status]} {status.value}" for status in ApStatus if counts[status])
    return f"APs: {each or 'none'}."


def _more(count: int) -> list[str]:
    return [f"... and {count} more, which `ftm report` lists"] if count > 0 else []
