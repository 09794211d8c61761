"""Floor plans, as map_server and people have them."""

import numpy as np
import pytest
from PIL import Image

from ftm_localization.errors import InputError
from ftm_localization.formats.floor_plan import read_floor_plan, read_picture

PLAN = "image: plan.pgm\nresolution: 0.5\norigin: [-1, 2, 0.1]\nnegate: 1\n"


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
    assert np.asarray(read.picture.shown)[..., 0].tolist() == [[255, 0, 0], [0, 0, 0]]
    plan.write_text(PLAN.replace("negate: 1", 'negate: "0"'))
    assert read_floor_plan(plan).picture.shown.getpixel((0, 0)) == (0, 0, 0)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("plan.pgm", "absent.pgm", "absent.pgm"),
        ("plan.pgm", "plan.yaml", "is not a picture"),
        ("0.5", "0", "resolution above 0"),
        ("-1, ", "", "not a map_server map"),
        ("negate: 1", "floor: first", "whole number"),
        (PLAN, "", "not a map_server map"),
    ],
)
def test_a_bad_floor_plan_is_named(plan, old, new, words):
    plan.write_text(PLAN.replace(old, new))
    with pytest.raises(InputError, match=rf"plan\.yaml.*{words}"):
        read_floor_plan(plan)


def test_a_picture_in_place_of_the_yaml_is_told_what_it_needs(plan):
    with pytest.raises(InputError, match=r"no scale.*YAML.*ftm plan"):
        read_floor_plan(plan.with_suffix(".pgm"))


@pytest.mark.parametrize(
    ("image", "shown"),
    [
        (Image.new("RGB", (1, 1), (200, 30, 90)), (200, 30, 90)),
        (Image.new("RGBA", (1, 1), (0, 0, 0, 0)), (255, 255, 255)),
        (Image.fromarray(np.array([[0x4000]], np.uint16)), (64, 64, 64)),
    ],
)
def test_colours_are_kept_and_a_clear_background_is_paper(tmp_path, image, shown):
    image.save(tmp_path / "plan.png")
    assert read_picture(tmp_path / "plan.png").shown.getpixel((0, 0)) == shown
