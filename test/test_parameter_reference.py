"""The parameter reference is current, and leaves no setting out."""

import re
from pathlib import Path

from scripts.parameter_reference import PAGE, SECTIONS, reference

PACKAGE = Path(__file__).parent.parent / "ftm_localization"


def test_the_page_is_current():
    assert PAGE.read_text() == reference(), "run: python -m scripts.parameter_reference"


def test_every_settings_class_has_a_section():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    declared = set(re.findall(r"^class (\w+)\([\w\s,]*Settings[\w\s,]*\)", source, re.MULTILINE))
    assert declared == {kind.__name__ for kind in SECTIONS}
