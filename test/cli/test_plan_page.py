"""The survey page, used in a real browser as a person would."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.browser import ODD_NAMES, on_screen
from support.commands import ftm

from ftm_localization.formats.floor_plan import read_floor_plan
from ftm_localization.formats.maps.anchors import write_anchors
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.model.ap_map import anchor
from ftm_localization.simulation.agent import robot
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

# The picture covers 50 by 40 m, and the building stands well inside it.
SIZE_M = (50, 40)
SITE = make_site(aps=7, origin=(6, 8))
A, B, C = (f"02:00:00:00:00:0{digit}" for digit in "abc")
YAML = "image: plan.png\nresolution: 0.05\norigin: [0, 0, 0]\n"


@pytest.fixture(autouse=True)
def plan_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (1000, 800), "ivory").save("plan.png")


@pytest.fixture
def survey(open_page):
    def start(arguments="plan.png", width=1280):
        assert ftm(f"plan {arguments} -o plan.html") == 0
        return Survey(open_page(Path("plan.html"), width))

    return start


def share_of(place):
    return place[0] / SIZE_M[0], 1 - place[1] / SIZE_M[1]


class Survey:
    """Places are metres from the picture's lower left corner."""

    def __init__(self, page):
        self.page = page

    def point(self, place):
        return on_screen(self.page.locator("#picture"), share_of(place))

    def click(self, place):
        self.page.mouse.click(*self.point(place))

    def drag(self, start, end):
        ends = self.point(start), self.point(end)
        self.page.mouse.move(*ends[0])
        self.page.mouse.down()
        self.page.mouse.move(*ends[1], steps=3)
        self.page.mouse.up()

    def measure(self, length=50, unit="metres"):
        self.click((5, 5))
        self.click((45, 35))
        self.page.select_option("#unit", label=unit)
        self.type("#length", length)

    def type(self, selector, text):
        self.page.fill(selector, str(text))
        self.page.press(selector, "Enter")

    def place(self, address, place):
        self.type("#address", address)
        self.click(place)

    def save(self):
        for button in ("#save-anchors", "#save-plan"):
            with self.page.expect_download() as download:
                self.page.click(button)
            download.value.save_as(download.value.suggested_filename)
        return read_map("anchors.csv").by_bssid

    def load(self, *names):
        """Gives what the page then says."""
        self.page.set_input_files("#files", names)
        while self.page.input_value("#files"):
            self.page.wait_for_timeout(10)
        return self.page.inner_text("#prompt")

    def dot(self, bssid):
        return on_screen(self.page.locator(f'[data-bssid="{bssid}"] .centre'), (0.5, 0.5))


def test_anchors_clicked_on_a_plan_give_a_map_that_lies_on_it(survey, open_page):
    run = simulate(SITE, [robot()], 240, radio=Radio(clutter=0))
    write_ranges("walk.csv", run.scans)
    first = survey("plan.png walk.csv")
    first.measure()
    for ap, name in zip(SITE.anchors.access_points, ODD_NAMES, strict=True):
        first.page.click(f'#heard button:has-text("{ap.bssid}")')
        first.click(ap.position)
        first.page.fill("#anchors .chosen [name=z]", str(ap.z))
        first.page.fill("#anchors .chosen [name=name]", name)
    assert first.page.inner_text("#warnings") == ""
    saved = first.save()
    assert [saved[ap.bssid].name for ap in SITE.anchors.access_points] == ODD_NAMES
    assert "'=1+1" in Path("anchors.csv").read_text()

    texts = {name: Path(name).read_text() for name in ("anchors.csv", "plan.yaml")}
    second = survey("plan.png walk.csv")
    second.load(*texts)
    for ap in SITE.anchors.access_points:
        assert math.dist(second.dot(ap.bssid), second.point(ap.position)) < 2
    assert set(second.page.locator("#marks .anchor text").all_text_contents()) == set(ODD_NAMES)
    second.save()
    assert {name: Path(name).read_text() for name in texts} == texts

    assert ftm("learn walk.csv --anchors anchors.csv -o site.yaml") == 0
    assert ftm("report walk.csv --map site.yaml --floor-plan plan.yaml -o report.html") == 0
    report = open_page(Path("report.html"))
    plan = report.locator(".main .plan")
    px_per_m = plan.bounding_box()["width"] / SIZE_M[0]
    for ap in SITE.access_points:
        drawn = on_screen(report.locator(f'.main .ap[data-ap="{ap.bssid}"] .reach'), (0.5, 0.5))
        assert math.dist(drawn, on_screen(plan, share_of(ap.position))) < 0.7 * px_per_m
    assert set(report.locator(".main .ap text").all_text_contents()) > set(ODD_NAMES)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_dot_is_placed_when_zoomed_then_dragged_and_each_step_undone(survey, width):
    user = survey(width=width)
    user.measure(50 / 0.3048, "feet")
    before = math.dist(user.point((0, 0)), user.point(SIZE_M))
    user.page.mouse.move(*user.point((20, 20)))
    user.page.mouse.wheel(0, -300)
    user.drag((20, 20), (22, 21))
    assert math.dist(user.point((0, 0)), user.point(SIZE_M)) > 1.2 * before
    user.place("02-00-00-00-00-0A", (21, 22))
    user.drag((21, 22), (24, 18))
    assert user.save()[A].position == pytest.approx((24, 18), abs=0.2)
    user.page.click("#undo")
    assert user.save()[A].position == pytest.approx((21, 22), abs=0.2)
    user.page.keyboard.press("Control+z")
    assert user.page.is_disabled("#save-anchors")
    user.page.click("#redo")
    assert A in user.save()


def test_dots_stay_put_when_the_scale_or_origin_is_corrected_but_other_floors_keep_metres(survey):
    Path("below.csv").write_text(f"bssid,x,y,floor\n{B},1,2,0\n")
    user = survey()
    user.type("#floor", 1)
    user.measure(length=5)
    user.load("below.csv")
    user.place(A, (30, 20))
    user.page.click("#measure")
    user.measure()
    user.page.click("#origin")
    user.click((10, 15))
    saved, plan = user.save(), read_floor_plan(Path("plan.yaml"))
    assert (*saved[A].position, saved[A].floor) == pytest.approx((20, 5, 1), abs=0.1)
    assert (*saved[B].position, saved[B].floor) == (1, 2, 0)
    assert (*plan.origin, plan.floor) == pytest.approx((-10, -15, 0, 1), abs=0.1)


def test_a_map_server_map_keeps_its_frame_and_thresholds_and_guesses_stay_guesses(survey):
    origin = f"[691000.5, 5334000.25, {np.pi / 2}]"
    Path("lidar.yaml").write_text(YAML.replace("[0, 0, 0]", origin) + "free_thresh: 0.196\n")
    Path("typed.csv").write_text(f"MAC;x;y;name;guess\n{B};1,5;2;</script>;yes\n{C};;;hall;\n")
    user = survey("lidar.yaml --anchors typed.csv")
    user.place(A, (30, 20))
    saved, plan = user.save(), read_floor_plan(Path("plan.yaml"))
    assert saved[A].survey == pytest.approx((691000.5 - 20, 5334000.25 + 30), abs=0.1)
    assert [saved[B], saved[C]] == list(read_map("typed.csv").access_points)
    assert plan.origin == pytest.approx((691000.5, 5334000.25, np.pi / 2), abs=1e-6)
    assert plan.occupancy["free_thresh"] == "0.196"


def test_anchors_in_a_line_and_a_mistyped_address_are_pointed_out(survey):
    user = survey()
    user.measure()
    for address, place in ((A, (5, 5)), (B, (20, 15.5)), (C, (35, 25))):
        user.place(address, place)
    assert "in a line" in user.page.inner_text("#warnings")
    user.type("#address", "02:00:00:00:0d")
    assert "is not an address" in user.page.inner_text("#prompt")
    user.place("1A01", (10, 30))
    assert "in a line" not in user.page.inner_text("#warnings")
    assert "1A01" in user.save()


def test_a_file_is_loaded_right_or_refused_and_nothing_is_lost(survey):
    Path("plan.yaml").write_text(YAML)
    user = survey("plan.yaml")
    user.place(A, (10, 10))
    for name, text, words in (
        ("a.csv", f"bssid,x_ft,y_ft\n{B},1,2\n", "ftm plan --anchors"),
        ("a.csv", f"bssid,x,y\n{B},1,5,2,5\n", "is not an anchor"),
        ("a.csv", f'bssid,x,y\n{B},"1,234",2\n', "not a plain number"),
        ("a.csv", f"bssid,x,y\n{B},1,2\n{B.upper()},3,4\n", "listed twice"),
        ("a.yaml", YAML.replace("plan.png", "cellar.png"), "is for the picture cellar.png"),
        ("a.yaml", "access_points: []\n", "needs an image"),
    ):
        Path(name).write_text(text)
        assert words in user.load(name)
    Path("excel.csv").write_bytes(f"\ufeffBSSID;X;Y\r\n{C.upper()};1,5;-2\r\n;;\r\n".encode())
    user.load("excel.csv")
    saved = user.save()
    assert (set(saved), saved[C].position) == ({A, C}, (1.5, -2))


def test_any_survey_that_the_package_writes_passes_through_the_page_unchanged(survey):
    rng, letters = np.random.default_rng(0), list("ab,;\"'=+-@#<&\\é会 ")
    aps = [
        replace(
            anchor(ap.bssid, *rng.uniform(-1e6, 1e6, 2).round(3), rng.choice([None, 0.0, 2.5])),
            name="".join(rng.choice(letters, rng.integers(6))).strip(),
            floor=int(rng.integers(-2, 3)),
        )
        for ap in make_site("campus", 200).access_points
    ]
    write_anchors("written.csv", aps)
    Path("plan.yaml").write_text(YAML)
    user = survey("plan.yaml")
    user.load("written.csv")
    assert user.save() == read_map("written.csv").by_bssid


def test_the_page_replaces_only_a_page(capsys):
    Path("notes.html").write_text("<p>mine</p>")
    assert [ftm(f"plan plan.png -o {name}") for name in ("plan.png", "notes.html")] == [2, 2]
    assert [ftm("plan plan.png -o plan.html") for _ in range(2)] == [0, 0]
    assert ftm("plan notes.html -o plan.html") == 2
    assert "export the plan as PNG" in capsys.readouterr().err
