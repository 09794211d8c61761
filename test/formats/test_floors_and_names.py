"""What format 2 added, through each form that holds it."""

import dataclasses

import numpy as np
import pytest
from support.maps import full_map
from support.recordings import full_scan, read_text, saved

from ftm_localization.errors import InputError
from ftm_localization.formats.bags.bag_scans import write_bag
from ftm_localization.formats.maps.map_file import read_map, write_map
from ftm_localization.formats.messages import map_from_message, map_to_message
from ftm_localization.formats.ranges.ranges_csv import write_ranges
from ftm_localization.formats.recording import read_recording
from ftm_localization.model.ap_map import anchor
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.calibration import Device

NAMES = ["1A01", "0012", "1e5", "ca:fe:02:00:00:00:00:01", "Säule 3", "=A1", "a,b"]


def newer_map():
    older = full_map()
    beacons = (dataclasses.replace(anchor(n, 1.0, 2.0), floor=i - 1) for i, n in enumerate(NAMES))
    return dataclasses.replace(
        older,
        access_points=(*older.access_points, *beacons),
        devices=(Device("cart", translation_noise_scale=2.5, rotation_noise_scale=0.5),),
        multipath=dataclasses.replace(older.multipath, track_sigma_m=np.array([0.0, 0.1, 2.0])),
    )


def test_a_map_file_holds_floors_names_and_noise(tmp_path):
    write_map(tmp_path / "map.yaml", written := newer_map())
    read = read_map(tmp_path / "map.yaml")
    assert (read.access_points, read.devices) == (written.access_points, written.devices)
    assert read.multipath.track_sigma_m == pytest.approx([0.0, 0.1, 2.0])


@pytest.mark.ros
def test_a_map_message_holds_floors_names_and_noise():
    from ftm_localization.ros.factory import make

    written = dataclasses.replace(newer_map(), multipath=None)
    assert map_from_message(map_to_message(written, make)) == written


@pytest.mark.parametrize(("name", "write"), [("r.csv", write_ranges), ("r.db3", write_bag)])
def test_a_recording_holds_floors_names_and_pressure(tmp_path, name, write):
    scans = [dataclasses.replace(full_scan(i), floor=i - 1, pressure_hpa=990.5) for i in range(7)]
    for scan, beacon in zip(scans, NAMES):
        scan.ranges["bssid"] = bssid_number(beacon), bssid_number("other")
    write(tmp_path / name, scans)
    read = read_recording([tmp_path / name])
    assert [(s.floor, s.pressure_hpa) for s in read] == [(i - 1, 990.5) for i in range(7)]
    assert [bssid_text(scan.ranges["bssid"][0]) for scan in read] == NAMES


def test_a_survey_gives_floors(tmp_path):
    survey = read_map(saved(tmp_path, "bssid,x,y,floor\n1A01,0,0,-1\n1A02,0,1,\n"))
    assert [ap.floor for ap in survey.access_points] == [-1, None]


def test_half_a_floor_is_refused(tmp_path):
    with pytest.raises(InputError, match=r":2: floor: .*whole number"):
        read_text(tmp_path, "time_s,bssid,range_m,floor\n0,1A01,3,1.5\n")


@pytest.mark.parametrize(
    "typo", ["02:00:00:00:01", "02:00:00:00:0O:01", "20000000001", "1.02E+11", "", "x" * 65]
)
def test_a_mistyped_address_is_no_name(typo):
    with pytest.raises(InputError, match="is not a BSSID"):
        bssid_number(typo)
