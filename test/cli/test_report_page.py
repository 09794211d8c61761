"""The report is whole in itself, keeps names as text, and says what the data says."""

import base64
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from ftm_localization.cli.map_summary import map_summary
from ftm_localization.cli.quality import expected_error_m, residuals
from ftm_localization.cli.report_page import report_page
from ftm_localization.errors import InputError
from ftm_localization.evaluation import Comparison
from ftm_localization.formats.floor_plan import read_floor_plan
from ftm_localization.model.ap_map import ApMap, ApStatus, anchor
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site()
LEARNED = SITE.unknown[0].bssid
ODD_NAMES = ["<script>x</script>", '"><img src=//x>', r"$\frac{$ & 会議室", "_\x1b[2J\x00"]
PLAN = "image: plan.pgm\nresolution: 0.5\norigin: [-1, 2, 0.1]\nnegate: 1\n"


class Page(HTMLParser):
    def __init__(self, scans, ap_map, tracks, title="walk.csv"):
        super().__init__()
        self.tags, self.text = [], ""
        no_truth = Comparison.of(ap_map, tracks, ApMap(), {})
        self.feed(report_page(title, scans, ap_map, tracks, None, no_truth))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_and_nothing_is_loaded():
    named = [replace(ap, name=name) for ap, name in zip(SITE.access_points, ODD_NAMES)]
    run = simulate(SITE, [Agent(name) for name in ODD_NAMES], 5)
    devices = tuple(map(Device, ODD_NAMES))
    ap_map = ApMap(tuple(named), devices, frame_id=ODD_NAMES[0], warnings=(ODD_NAMES[1],))
    page = Page(run.scans, ap_map, run.tracks, title="</title>" + ODD_NAMES[0])
    assert all(name in page.text for name in ODD_NAMES[:3])
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "iframe"}
    sources = [attributes["src"].split(",") for _, attributes in page.tags if "src" in attributes]
    assert [kind for kind, _ in sources] == ["data:image/svg+xml;base64"] * 3
    drawn = "".join(ElementTree.fromstring(base64.b64decode(sources[0][1])).itertext())
    assert all(name in drawn for name in ODD_NAMES[:3])
    assert "\x1b" not in page.text + map_summary(ap_map)


def test_a_map_that_places_nothing_still_gives_a_page():
    page = Page(simulate(SITE, duration_s=5).scans, ApMap(), {})
    assert "No device could be located" in page.text
    assert "APs heard that the map lacks" in page.text


def test_a_misplaced_ap_is_named_and_no_other_whatever_the_devices_offset():
    run = simulate(SITE, [Agent(calibration=Calibration((-27.0, 1.0)))])
    x, y = SITE.truth.by_bssid[LEARNED].position
    text = Page(run.scans, SITE.with_ap(LEARNED, position=(x + 10, y)).truth, run.tracks).text
    assert f"The ranges to {LEARNED} do not fit" in text
    assert text.count("do not fit") == 1


def test_residuals_allow_for_calibration_offset_height_and_antenna():
    site = make_site(heights_m=(4, 12)).with_ap(LEARNED, offset_m=13)
    exact = Radio(clutter=0, noise_m=0, noise_per_m=0, spike_share=0)
    run = simulate(site, [robot(antenna_offset_m=(0.8, 0.2))], 60, radio=exact)
    ap_map = replace(site.truth, devices=(Device("robot", run.calibrations["robot"]),))
    residual_m = np.concatenate([*residuals(run.scans, ap_map, run.tracks).values()])
    assert np.percentile(np.abs(residual_m), 90) < 0.05


def test_expected_error_is_the_textbook_bound_and_absent_out_of_reach():
    places = [(10, 0), (0, 10), (-10, 0), (0, -10)]
    aps = tuple(anchor(str(number), *place) for number, place in enumerate(places))
    gaussian = ErrorModel((0.0,), (0.5,), (0.0,), ((1.0,),))
    error_m = expected_error_m(ApMap(aps, error_model=gaussian), np.array([(0, 0), (200, 0)]))
    assert error_m == pytest.approx([0.5, np.inf], rel=0.02)


def test_a_long_table_of_aps_keeps_those_that_need_attention():
    site = make_site("campus", 50)
    last = site.unknown[-1].bssid
    lines = map_summary(site.with_ap(last, status=ApStatus.AMBIGUOUS).truth).splitlines()
    assert lines[1].startswith(last)
    assert "... and 30 more, which `ftm report` lists" in lines


@pytest.fixture
def plan(tmp_path):
    Image.fromarray(np.array([[0, 255, 255], [255, 255, 255]], np.uint8)).save(
        tmp_path / "plan.pgm"
    )
    return tmp_path / "plan.yaml"


def test_a_floor_plan_is_read_as_map_server_reads_it(plan):
    plan.write_text(PLAN)
    read = read_floor_plan(plan)
    assert (read.size_m, read.origin) == ((1.5, 1.0), (-1, 2, 0.1))
    assert read.brightness.tolist() == [[255, 0, 0], [0, 0, 0]]
    plan.write_text(PLAN.replace("negate: 1", 'negate: "0"'))
    assert read_floor_plan(plan).brightness[0].tolist() == [0, 255, 255]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("plan.pgm", "absent.pgm", "absent.pgm"),
        ("plan.pgm", "plan.yaml", "image cannot be read"),
        ("0.5", "0", "resolution above 0"),
        ("-1, ", "", "not a map_server map"),
        (PLAN, "", "not a map_server map"),
    ],
)
def test_a_bad_floor_plan_is_named(plan, old, new, words):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(InputError, match=rf"plan\.yaml.*{words}"):
        read_floor_plan(plan)
