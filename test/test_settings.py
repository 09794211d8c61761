"""What a declared setting accepts."""

import pytest

from ftm_localization.errors import FtmError
from ftm_localization.ros.driver_settings import DriverSettings
from ftm_localization.ros.learner_settings import LearnerNodeSettings
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings


def test_a_path_may_start_at_the_home_folder_and_a_name_stays_as_it_is(monkeypatch):
    monkeypatch.setenv("HOME", "/home/robot")
    driver = DriverSettings(recording=["~/walk", "b~"], secret_file="~/secret", device="~")
    assert driver.recording == ("/home/robot/walk", "b~")
    assert (driver.secret_file, driver.odometry_file) == ("/home/robot/secret", "")
    assert driver.device == "~"
    for kind in (LearnerNodeSettings, LocalizerNodeSettings):
        assert kind(map="~/site.yaml").map == "/home/robot/site.yaml"


@pytest.mark.parametrize(
    ("given", "words"),
    [({"rate": -1}, "from 0 up, not -1"), ({"baud_rate": 3}, "from 300 to 12000000, not 3")],
)
def test_a_number_out_of_bounds_is_told_them(given, words):
    with pytest.raises(FtmError, match=words):
        DriverSettings(**given)
