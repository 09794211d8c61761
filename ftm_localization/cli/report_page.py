"""The survey report as one HTML page. It is built as a tree, so every name in it stays text."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import numpy as np

from ftm_localization.cli import report_figures as figures
from ftm_localization.cli.map_summary import AP_COLUMNS, ap_cells, status_counts
from ftm_localization.cli.plots import STATUS_STYLES
from ftm_localization.cli.quality import residuals
from ftm_localization.cli.text import printable
from ftm_localization.evaluation import Comparison
from ftm_localization.formats.floor_plan import FloorPlan
from ftm_localization.model.advice import advice, ap_advice, next_stop
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.scan import Scan

RESIDUAL_SPAN_M = (-5.0, 15.0)
# Multipath only lengthens, so an AP in its right place has ranges about zero and few below.
SHORT_RESIDUAL_M, LONG_RESIDUAL_M, MIN_RESIDUALS = -2.0, 3.0, 30
_NO_NETWORK = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

Cell = Element | str


def report_page(
    title: str,
    scans: Sequence[Scan],
    ap_map: ApMap,
    tracks: Mapping[str, PoseSeries],
    plan: FloorPlan | None,
    truth: Comparison,
) -> str:
    residual_m = residuals(scans, ap_map, tracks)
    ranges = sum(map(len, residual_m.values()))
    devices = len({scan.device for scan in scans})
    style = Element("style")
    style.text = files("ftm_localization.cli").joinpath("report.css").read_text()
    head = _tag(
        "head",
        Element("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _NO_NETWORK}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", f"Survey report: {title}"),
        style,
    )
    body = _tag(
        "body",
        _tag("h1", "Survey report"),
        _note(
            f"{title}: {ranges:,} usable ranges from "
            f"{devices} device{'s' * (devices != 1)}. {status_counts(ap_map)}"
        ),
        _tag("h2", "What to do next"),
        _tag("ul", *(_tag("li", step) for step in _next_steps(ap_map, tracks, residual_m))),
        *_section(
            "Map and tracks",
            f"In the frame “{ap_map.frame_id}”. Ellipses hold 95%. A dotted line leads to an "
            "ambiguous AP's other place, or to a suspect anchor's survey.",
            _picture(figures.map_figure(ap_map, tracks, plan, truth), "The APs and the tracks"),
        ),
        *_truth_section(truth),
        *_section(
            "Access points",
            "A residual is a calibrated range less the distance from the track. Each bar spans "
            f"{RESIDUAL_SPAN_M[0]:g} to {RESIDUAL_SPAN_M[1]:+g} m, with zero marked; its box holds "
            "half of the residuals and its line 90%. A tail to the right is ordinary multipath.",
            _ap_table(ap_map, residual_m, truth.ap_error_m),
        ),
        *_section(
            "Expected accuracy",
            "The least error of a fix from one scan, from the site's error model and the anchors "
            "and located APs. Use it to compare places: where it is dark or blank, another AP "
            "would help most.",
            _picture(figures.accuracy_figure(ap_map, tracks, plan), "Expected error by place"),
        ),
        *_calibration_section(ap_map),
    )
    page = _tag("html", head, body, lang="en")
    return "<!doctype html>\n" + tostring(page, encoding="unicode", method="html")


def _next_steps(
    ap_map: ApMap, tracks: Mapping[str, PoseSeries], residual_m: Mapping[str, Floats]
) -> list[str]:
    steps = advice(ap_map)
    if not tracks:
        steps.insert(0, "No device could be located. Check that the recording is of this site.")
    if strangers := len(residual_m.keys() - ap_map.by_bssid.keys()):
        steps.append(f"APs heard that the map lacks: {strangers}. `ftm learn` can place them.")
    for ap in ap_map.access_points:
        low_m, high_m = _quantiles(residual_m.get(ap.bssid), (25, 5), MIN_RESIDUALS) or (0.0, 0.0)
        if (low_m < SHORT_RESIDUAL_M or high_m > LONG_RESIDUAL_M) and not ap_advice(ap):
            steps.append(
                f"The ranges to {ap.label} do not fit its place in the map. Pass close by it and "
                "learn again: it may have been moved, or heard only through walls."
            )
    if hint := next_stop(ap_map):
        steps.append(str(hint))
    return steps or ["Nothing needs attention."]


def _truth_section(truth: Comparison) -> list[Element]:
    if not truth.lines():
        return []
    content = [_tag("p", line) for line in truth.lines()]
    if truth.errors_m:
        content.append(_picture(figures.error_figure(truth.errors_m), "Distribution of errors"))
    return _section("Errors against the truth", "Anchors are not counted.", *content)


def _calibration_section(ap_map: ApMap) -> list[Element]:
    if not ap_map.devices:
        return _section(
            "Calibration", "This map holds none, so each device's is found as it is tracked."
        )
    rows = [
        [
            device.id,
            ", ".join(f"{c:.4g}" for c in device.calibration.coefficients),
            "{:.0f} to {:.0f}".format(*device.calibration.interval_m),
        ]
        for device in ap_map.devices
    ]
    return _section(
        "Calibration",
        "What is added to each device's raw range to give the true one.",
        _picture(figures.calibration_figure(ap_map), "Calibration curves"),
        _table(("device", "c0, c1, …", "holds for raw ranges of (m)"), rows),
    )


def _ap_table(
    ap_map: ApMap, residual_m: Mapping[str, Floats], error_m: Mapping[str, float]
) -> Element:
    strangers = [AccessPoint(bssid) for bssid in sorted(residual_m) if bssid not in ap_map.by_bssid]
    rows = []
    for ap in (*ap_map.access_points, *strangers):
        label, status, *place = ap_cells(ap)
        quantiles_m = _quantiles(residual_m.get(ap.bssid), (5, 25, 50, 75, 95))
        row: list[Cell] = [
            f"{label} {ap.bssid}" if ap.name else label,
            _tag("b", status, style=f"color: {STATUS_STYLES[ap.status][0]}"),
            *place,
            "" if ap.z is None else f"{ap.z:.1f}",
            f"{len(residual_m.get(ap.bssid, ())):,}",
            *((f"{quantiles_m[2]:+.2f}", _box(*quantiles_m)) if quantiles_m else ("", "")),
        ]
        if error_m:
            row.append(f"{error_m[ap.bssid]:.2f}" if ap.bssid in error_m else "")
        rows.append(row)
    columns = [*AP_COLUMNS, "z (m)", "ranges", "median (m)", "residuals"]
    return _table(columns + ["error (m)"] * bool(error_m), rows)


def _quantiles(values: Floats | None, percents: Sequence[int], at_least: int = 1) -> list[float]:
    known = np.empty(0) if values is None else values[np.isfinite(values)]
    return list(np.percentile(known, percents)) if len(known) >= at_least else []


def _box(low_m: float, lower_m: float, median_m: float, upper_m: float, high_m: float) -> Element:
    strokes = (
        (f"M{low_m:.2f} 1H{high_m:.2f}", "#4c9ed9", "0.25"),
        (f"M{lower_m:.2f} 1H{upper_m:.2f}", "#4c9ed9", "1.2"),
        (f"M{median_m:.2f} 0.4V1.6", "#0b3d75", "0.2"),
        ("M0 0V2", "#59636e", "0.08"),
    )
    paths = (Element("path", {"d": d, "stroke": c, "stroke-width": w}) for d, c, w in strokes)
    view = f"{RESIDUAL_SPAN_M[0]} 0 {RESIDUAL_SPAN_M[1] - RESIDUAL_SPAN_M[0]} 2"
    return _tag("svg", *paths, viewBox=view, preserveAspectRatio="none")


def _table(columns: Iterable[str], rows: Iterable[Iterable[Cell]]) -> Element:
    header = _tag("tr", *(_tag("th", column) for column in columns))
    lines = (_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows)
    return _tag("div", _tag("table", header, *lines), **{"class": "scroll"})


def _section(heading: str, note: str, *content: Element) -> list[Element]:
    return [_tag("h2", heading), _note(note), *content]


def _note(text: str) -> Element:
    return _tag("p", text, **{"class": "note"})


def _picture(svg: bytes, description: str) -> Element:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
    return Element("img", src=source, alt=description)


def _tag(name: str, /, *content: Cell, **attributes: str) -> Element:
    element = Element(name, attributes)
    element.text = printable("".join(part for part in content if isinstance(part, str)))
    element.extend([part for part in content if not isinstance(part, str)])
    return element
