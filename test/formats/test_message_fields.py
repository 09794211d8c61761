"""Scans and maps in real ROS messages, and in bags that rclpy's side writes and reads."""

import dataclasses
import math
import sqlite3
from contextlib import closing

import pytest
from support.maps import full_map
from support.recordings import content, full_scan

from ftm_localization.errors import InputError
from ftm_localization.formats.bags.bag_scans import write_bag
from ftm_localization.formats.messages import (
    map_from_message,
    map_to_message,
    scan_from_message,
    scan_to_message,
)
from ftm_localization.formats.recording import read_recording

pytestmark = pytest.mark.ros


@pytest.fixture
def make():
    from ftm_localization.ros.factory import make

    return make


@pytest.fixture
def cdr():
    return pytest.importorskip("rclpy.serialization")


def test_a_map_survives_the_wire(make, cdr):
    ap_map = dataclasses.replace(full_map(), multipath=None)
    message = map_to_message(ap_map, make)
    received = cdr.deserialize_message(cdr.serialize_message(message), type(message))
    assert map_from_message(received) == ap_map


def test_a_map_with_an_infinite_position_is_refused(make):
    message = map_to_message(full_map(), make)
    message.access_points[0].x = math.inf
    with pytest.raises(InputError, match="not finite"):
        map_from_message(message)


def test_rclpy_reads_our_bags_and_we_read_what_it_serializes(tmp_path, make, cdr):
    ours, theirs = full_scan(), full_scan(1, device="a longer name")
    message = scan_to_message(theirs, make)
    write_bag(tmp_path / "bag.db3", [ours])
    with closing(sqlite3.connect(tmp_path / "bag.db3")) as database, database:
        ((data,),) = database.execute("SELECT data FROM messages")
        database.execute("UPDATE messages SET data = ?", [cdr.serialize_message(message)])
    played = scan_from_message(cdr.deserialize_message(data, type(message)))
    assert content([played, *read_recording([tmp_path / "bag.db3"])]) == content([ours, theirs])
