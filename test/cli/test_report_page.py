"""The report is whole in itself, keeps names as text, and says what the data says."""

import itertools
import re
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from support.browser import ODD_NAMES
from support.commands import ftm

from ftm_localization.cli.map_summary import map_summary
from ftm_localization.cli.quality import expected_error_m, mean_excess_m, residuals
from ftm_localization.cli.report_page import Track, report_page
from ftm_localization.evaluation import Comparison, tracks_of
from ftm_localization.formats.floor_plan import FloorPlan, Picture
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site()
LEARNED = SITE.unknown[0].bssid
WALK = simulate(SITE, duration_s=5)
CAMPUS = make_site("campus", 300)


def html(run, ap_map, title="walk.csv", tracked=True, truth=ApMap(), plans=()):
    """The report of a run that was tracked perfectly, with poses that claim 0.5 m."""
    poses = [
        Pose(stamp_s, device, *pose, np.eye(3) / 8, TrackingState.OK)
        for device, track in run.tracks.items()
        for stamp_s, pose in zip(track.stamp_s, track.pose)
        if tracked
    ]
    track = Track(poses, Comparison.of(ap_map, tracks_of(poses), truth, {}))
    return report_page(title, run.scans, ap_map, track, track, plans)


class Page(HTMLParser):
    def __init__(self, *args, **kwargs):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html(*args, **kwargs))
        self.text = " ".join(self.text.split())
        self.verdict = re.search(r"The map is .*?(Map|Floor \d) APs:", self.text)[0]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data if self.lasttag not in ("style", "script") else ""


def with_changes(site, aps, **changes):
    for ap in aps:
        site = site.with_ap(ap.bssid, **changes)
    return site


def test_names_stay_text_and_nothing_is_loaded():
    names = [*ODD_NAMES, "_\x1b[2J\x00"]
    named = [replace(ap, name=name) for ap, name in zip(SITE.access_points, names)]
    run = simulate(SITE, [Agent(name) for name in names], 5)
    devices = tuple(map(Device, names))
    ap_map = ApMap(tuple(named), devices, frame_id=names[0], map_id=names[1], warnings=(names[1],))
    page = Page(run, ap_map, title="</title>" + names[0])
    assert all(name in page.text for name in ODD_NAMES)
    assert [tag for tag, _ in page.tags if tag in ("script", "link", "a", "iframe")] == ["script"]
    sources = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert all(source.startswith(("data:image/", "#")) for source in sources)
    assert "\x1b" not in page.text + map_summary(ap_map)


def test_a_sound_map_is_called_ready_with_its_id_date_and_accuracy():
    site = with_changes(SITE, SITE.unknown, covariance=(0.08, 0, 0.08))
    page = Page(WALK, replace(site.truth, map_id="12e45678"))
    for words in ("ready to use", "10 of 10", "typically to ±0.4 m", "about 0.5 m"):
        assert words in page.verdict
    assert "map 12e45678" in page.text
    assert re.search(rf"{date.today().year}-\d\d-\d\d", page.text)


def test_a_map_that_places_nothing_still_gives_a_page():
    page = Page(WALK, ApMap(), tracked=False)
    assert "not usable" in page.verdict
    assert "No device could be located" in page.verdict
    assert "APs heard that the map lacks" in page.text


def test_a_truth_or_a_plan_in_another_frame_is_pointed_out(tmp_path):
    ap_map = with_changes(SITE, SITE.unknown, covariance=(0.08, 0, 0.08)).truth
    picture = Picture(tmp_path, (100, 100), Image.new("RGB", (1, 1)), is_photo=False)
    for shift_m in (0, 500):
        plan = FloorPlan(picture, "plan.png", 0.5, (shift_m, 0, 0), None, {})
        page = Page(WALK, ap_map, truth=make_site(origin=(shift_m, 0)).truth, plans=[plan])
        assert ("only 0% of the learned APs" in page.verdict) == bool(shift_m)
        assert ("plan lies outside this map" in page.text) == bool(shift_m)


def test_advice_is_given_once_for_a_group_and_a_wrong_survey_comes_first():
    site = with_changes(SITE, SITE.unknown[1:], status=ApStatus.AMBIGUOUS)
    page = Page(WALK, site.with_ap(LEARNED, status=ApStatus.SUSPECT, survey=(1, 2)).truth)
    assert "4 of 10" in page.verdict
    assert "contradicts the ranges" in page.verdict
    assert page.text.count("from a side room") == 1


def test_a_misplaced_ap_is_named_and_no_other_whatever_the_devices_offset():
    run = simulate(SITE, [Agent(calibration=Calibration((-27.0, 1.0)))])
    x, y = SITE.truth.by_bssid[LEARNED].position
    page = Page(run, SITE.with_ap(LEARNED, position=(x + 10, y)).truth)
    assert "9 of 10" in page.verdict
    assert set(re.findall(r"ranges to AP (\w+) do not fit", page.text)) == {f"00{LEARNED[-2:]}"}


def test_multipath_is_shown_where_the_ranges_were_long():
    run = simulate(SITE, radio=Radio(clutter=0))
    (track,) = run.tracks.values()
    for scan, (x, _, _) in zip(run.scans, track.pose, strict=True):
        scan.ranges["range_m"] += 4 * (x > 24)
    ap_map = replace(SITE.truth, devices=tuple(Device(*own) for own in run.calibrations.items()))
    edges = [np.array([0, 24, 99, 200]), np.array([0, 99])]
    excess_m = mean_excess_m(residuals(run.scans, ap_map, run.tracks), ap_map, edges)
    assert excess_m[0] == pytest.approx([0, 4, np.nan], abs=0.5, nan_ok=True)


def test_residuals_allow_for_calibration_offset_height_and_antenna():
    site = make_site(heights_m=(4, 12)).with_ap(LEARNED, offset_m=13)
    exact = Radio(clutter=0, noise_m=0, noise_per_m=0, spike_share=0)
    run = simulate(site, [robot(antenna_offset_m=(0.8, 0.2))], 60, radio=exact)
    ap_map = replace(site.truth, devices=(Device("robot", run.calibrations["robot"]),))
    residual_m = residuals(run.scans, ap_map, run.tracks).residual_m
    assert np.percentile(np.abs(residual_m), 90) < 0.05


def test_expected_error_is_the_textbook_bound_and_absent_out_of_reach():
    places = [(10, 0), (0, 10), (-10, 0), (0, -10)]
    aps = tuple(anchor(str(number), *place) for number, place in enumerate(places))
    gaussian = ErrorModel((0.0,), (0.5,), (0.0,), ((1.0,),))
    error_m = expected_error_m(ApMap(aps, error_model=gaussian), np.array([(0, 0), (200, 0)]))
    assert error_m == pytest.approx([0.5, np.inf], rel=0.02)


def test_the_summary_lists_every_ap_that_needs_attention_and_its_remedy_once():
    unsure = CAMPUS.unknown[-45:]
    summary = map_summary(with_changes(CAMPUS, unsure, status=ApStatus.AMBIGUOUS).truth)
    assert set(re.findall(r"(?m)^(\S+) +ambiguous", summary)) == {ap.bssid for ap in unsure}
    assert "... and 255 more that need no attention" in summary
    assert summary.count("from a side room") == 1


@pytest.mark.parametrize("width", [1280, 390])
def test_labels_keep_apart_and_an_ap_can_be_found_among_300(open_page, tmp_path, width):
    unsure = CAMPUS.unknown[::5]
    ap_map = with_changes(CAMPUS, unsure, status=ApStatus.AMBIGUOUS).truth
    (tmp_path / "report.html").write_text(html(simulate(CAMPUS, duration_s=5), ap_map), "utf-8")
    page = open_page(tmp_path / "report.html", width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    def labels():
        measure = "all => all.map(label => [label.textContent, label.getBoundingClientRect()])"
        boxes = dict(page.locator(".main text.placed").evaluate_all(measure))
        for a, b in itertools.combinations(boxes.values(), 2):
            gaps = (max(a[k] - b[j], b[k] - a[j]) for k, j in (("x", "right"), ("y", "bottom")))
            assert max(gaps) > -1
        return set(boxes)

    whole = labels()
    page.click(f'button[data-ap="{unsure[30].bssid}"]')
    close = labels()
    assert close - whole
    assert all(re.fullmatch(r"AP [0-9a-f]{4}", label) for label in close)
    page.mouse.move(0, 0)
    page.hover(f'.main .ap[data-ap="{unsure[30].bssid}"] .reach')
    details = page.inner_text("#details")
    assert unsure[30].bssid in details
    assert "is ambiguous" in details


def test_the_command_draws_a_smoothed_track_that_beats_the_live_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert ftm("simulate --duration 60 -o .") == 0
    assert ftm("report ranges.csv --map aps.csv --true-track truth.csv -o report.html") == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    live_m, smoothed_m = re.findall(r"poses</td>\s*<td>\d+</td>\s*<td>([\d.]+)", page)
    assert float(smoothed_m) < float(live_m)
    assert "Error over time" in page


def test_an_ap_that_is_not_placed_counts_on_no_floor():
    aps = tuple(replace(ap, floor=k % 2) for k, ap in enumerate(SITE.access_points))
    page = html(WALK, ApMap((*aps, AccessPoint("02:00:00:00:ff:01"))))
    counts = re.findall(r'<section class="floor">.*?(APs: [^.]*)', page, re.DOTALL)
    assert len(counts) == 2
    assert "pending" not in "".join(counts)


def test_each_floor_has_a_map_of_its_own():
    aps = tuple(replace(ap, floor=k % 3) for k, ap in enumerate(SITE.access_points))
    sections = html(WALK, ApMap(aps)).split('<section class="floor">')[1:]
    drawn = [set(re.findall(r'"mark ap.*?data-ap="(.*?)"', section)) for section in sections]
    assert drawn == [{ap.bssid for ap in aps[floor::3]} for floor in range(3)]
