"""Scans in bags, with the poses recorded beside them."""

import dataclasses
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.bags import pose_records, record, record_on_humble, scan_records
from support.recordings import content, full_scan, listed, read_text, saved, table, walk_rows

from ftm_localization.cli.inputs import read_anchors_and_scans
from ftm_localization.cli.main import build_parser
from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.bags.bag_scans import write_bag
from ftm_localization.formats.bags.bag_types import typestore
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings

RELEASED = Path(__file__).parent / "released"
SCANS = [full_scan(sequence) for sequence in range(3)]
TIMES_S = np.arange(101) / 10


def ahead(time_s):
    return (2 * time_s, 1.0, 0.5)


def elsewhere(time_s):
    return (50.0, time_s, -0.5)


@pytest.fixture
def walk(tmp_path):
    return read_text(tmp_path, table(walk_rows()))


@pytest.mark.parametrize("name", ["folder", "one.mcap", "what?#%20.db3"])
def test_scans_come_back_from_our_bags(tmp_path, name):
    write_bag(tmp_path / name, SCANS)
    assert content(read_recording([tmp_path / name])) == content(SCANS)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_bag_of_the_first_release_opens():
    assert content(read_recording([RELEASED / "scans_format_1.mcap"])) == content(SCANS)


def test_our_bag_is_one_that_humble_plays_and_its_times_never_go_back(tmp_path):
    early = dataclasses.replace(SCANS[0], stamp_s=-5.0, run_id="other")
    write_bag(tmp_path / "bag", [early, SCANS[2], SCANS[0], SCANS[1]])
    (about,) = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text()).values()
    topic = about["topics_with_message_count"][0]["topic_metadata"]
    assert (about["version"], about["storage_identifier"]) == (8, "sqlite3")
    assert (topic["name"], topic["offered_qos_profiles"]) == ("/ftm/scan", "")
    with closing(sqlite3.connect(tmp_path / "bag" / about["relative_file_paths"][0])) as database:
        times_ns = [
            time for (time,) in database.execute("SELECT timestamp FROM messages ORDER BY id")
        ]
    assert times_ns[0] == 0
    assert np.diff(times_ns)[1:] == pytest.approx([0, 1e9], abs=1e3)


@pytest.mark.parametrize(
    "options",
    [
        ("MCAP", "STORAGE"),
        ("MCAP", "MESSAGE"),
        ("SQLITE3", "FILE"),
        ("SQLITE3", "MESSAGE"),
        ("SQLITE3", "NONE", False),
    ],
    ids=str,
)
def test_a_recorded_bag_is_read_as_a_folder_and_as_a_file(tmp_path, options):
    bag = record(tmp_path / "bag", scan_records(SCANS, "/any/name"), *options)
    for path in (bag, *bag.iterdir()):
        assert content(read_recording([path])) == content(SCANS)


def test_a_split_bag_with_no_metadata_and_an_empty_last_file_is_one_run(tmp_path, caplog):
    (tmp_path / "bag").mkdir()
    write_bag(tmp_path / "bag/bag_2.mcap", SCANS[:1])
    write_bag(tmp_path / "bag/bag_10.mcap", SCANS[1:])
    saved(tmp_path, "", "bag/bag_11.mcap")
    assert content(read_recording([tmp_path / "bag"])) == content(SCANS)
    assert "bag_11.mcap is empty" in caplog.text


def test_a_looped_recording_and_a_relayed_topic_count_once(tmp_path):
    bag = record(tmp_path / "bag", scan_records(SCANS * 2) + scan_records(SCANS, "/relay"))
    assert content(read_recording([bag])) == content(SCANS)


def test_scans_of_a_publisher_that_sets_no_run_or_sequence_are_all_kept(tmp_path):
    bare = [dataclasses.replace(scan, run_id="", sequence=0) for scan in SCANS]
    scans = read_recording([record(tmp_path / "bag", scan_records(bare))])
    assert content(scans, "run_id") == content(bare, "run_id")
    assert scans[0].run_id


@pytest.mark.parametrize(("compression", "count"), [("NONE", 20), ("STORAGE", 8000)])
def test_an_mcap_file_cut_short_is_read_as_far_as_it_goes(tmp_path, caplog, compression, count):
    many = [full_scan(sequence) for sequence in range(count)]
    (path,) = record(tmp_path / "bag", scan_records(many), "MCAP", compression).glob("*.mcap")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    scans = read_recording([tmp_path / "bag"])
    assert count // 5 < len(scans) < count
    assert content(scans[-1:]) == content([many[len(scans) - 1]])
    assert "is cut short, so its end is lost: repair it with: mcap recover" in caplog.text


def test_messages_still_in_the_journal_of_an_unclosed_database_are_read(tmp_path):
    write_bag(tmp_path / "open/bag.db3", SCANS[:1])
    write_bag(tmp_path / "more.db3", SCANS[1:])
    with closing(sqlite3.connect(tmp_path / "open/bag.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("ATTACH ? AS more", [str(tmp_path / "more.db3")])
        database.execute("INSERT INTO messages SELECT NULL, 1, timestamp, data FROM more.messages")
        database.commit()
        shutil.copytree(tmp_path / "open", tmp_path / "after the power loss")
    assert content(read_recording([tmp_path / "after the power loss"])) == content(SCANS)


def test_a_damaged_database_is_refused_with_the_command_that_repairs_it(tmp_path):
    write_bag(path := tmp_path / "my bag.db3", SCANS)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"is damaged .* sqlite3 '.*my bag.db3' .recover"):
        read_recording([path])


@pytest.mark.parametrize("name", ["bag.mcap", "bag.db3"])
def test_any_damage_gives_scans_or_a_clear_error(tmp_path, name):
    write_bag(tmp_path / name, SCANS)
    whole = (tmp_path / name).read_bytes()
    near_scans = whole.index(b"run-1")

    @given(st.integers(-300, 900), st.binary(min_size=1, max_size=8), st.booleans())
    def check(place, damage, cut):
        start = near_scans + place
        data = whole[:start] + damage + (b"" if cut else whole[start + len(damage) :])
        try:
            assert len(read_recording([saved(tmp_path, data, name)])) <= len(SCANS)
        except InputError as error:
            assert name in str(error)
            assert "\n" not in str(error)

    check()


def test_odometry_and_amcl_poses_are_taken_from_a_humble_bag(tmp_path, walk):
    records = [
        *scan_records(walk, "/tug/ftm/scan"),
        *pose_records("/tug/odom", TIMES_S, ahead),
        *pose_records("/other/odom", TIMES_S, elsewhere),
        *pose_records("/tug/amcl_pose", TIMES_S[::5], elsewhere, odometry=False),
        *pose_records("/tug/ftm/pose", TIMES_S, ahead, odometry=False),
    ]
    scans = read_recording([record_on_humble(tmp_path / "bag", records)])
    names = ("odom_x", "odom_yaw", "reference_y", "reference_yaw")
    assert listed(scans, *names)[4] == (1.04, 0.5, 0.52, -0.5)


@pytest.mark.parametrize(
    ("options", "used"),
    [("", True), ("--anchors a.csv", False), ("--anchors a.csv --bag-poses-topic amcl_pose", True)],
)
def test_amcl_takes_the_frame_from_anchors_only_if_asked(
    tmp_path, monkeypatch, walk, options, used
):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, "bssid,x,y\n02:00:00:00:00:01,0,0\n", "a.csv")
    poses = pose_records("/amcl_pose", TIMES_S, elsewhere, odometry=False)
    record(tmp_path / "bag", scan_records(walk) + poses)
    args = build_parser().parse_args(f"learn bag -o map.yaml {options}".split())
    _, scans = read_anchors_and_scans(args)
    assert np.isfinite(scans[0].ranges["reference_x"]).any() == used


def test_our_own_pose_is_never_taken_for_a_reference(tmp_path, walk):
    records = scan_records(walk) + pose_records("/ftm/pose", TIMES_S, ahead, odometry=False)
    assert content(read_recording([record(tmp_path / "bag", records)])) == content(walk)


def test_among_several_odometry_topics_the_user_chooses(tmp_path, walk):
    records = scan_records(walk) + pose_records("/wheels", TIMES_S, ahead)
    bag = record(tmp_path / "bag", records + pose_records("/camera", TIMES_S, elsewhere))

    def first_pose(topic):
        return read_recording([bag], settings=DeviceSettings(bag_odom_topic=topic))[0].odometry

    assert first_pose("wheels") == pytest.approx(ahead(0.04))
    assert first_pose("none") is None
    for topic, cause in (("", "several odometry topics"), ("/gps", "no poses on /gps")):
        with pytest.raises(InputError, match=f"{cause}.*/camera, /wheels"):
            first_pose(topic)


@pytest.mark.parametrize("topic", ["/ftm/scan", "/phones/ftm/scan"])
def test_a_phone_in_the_bag_never_gets_the_robots_odometry(tmp_path, walk, topic):
    phone = [dataclasses.replace(scan, device="phone") for scan in walk]
    records = (
        scan_records(walk) + scan_records(phone, topic) + pose_records("/odom", TIMES_S, ahead)
    )
    bag = record(tmp_path / "bag", records)
    assert not any(scan.odometry for scan in read_recording([bag]) if scan.device == "phone")
    with pytest.raises(InputError, match=r"set device .* of cart, phone"):
        read_recording([bag], settings=DeviceSettings(bag_odom_topic="/odom"))
    chosen = read_recording([bag], settings=DeviceSettings(device="cart"))
    assert {scan.device for scan in chosen if scan.odometry} == {"cart"}


def test_scans_keep_the_odometry_that_the_driver_gave_them(tmp_path):
    poses = pose_records("/odom", SCANS[0].stamp_s + TIMES_S, lambda _: (9.0, 9.0, 0.0))
    bag = record(tmp_path / "bag", scan_records(SCANS) + poses)
    assert content(read_recording([bag])) == content(SCANS)


def test_what_holds_no_scans_is_named(tmp_path):
    bag = record(tmp_path / "bag", pose_records("/odom", [1.0], ahead))
    for path, cause in ((bag, "holds no ftm_msgs/msg/RangeScan"), (tmp_path, "is not a bag")):
        with pytest.raises(InputError, match=f"^{path}: {cause}"):
            read_recording([path])


def test_a_bag_is_never_written_over_a_folder(tmp_path):
    saved(tmp_path, "mine", "notes.txt")
    with pytest.raises(FtmError, match="exists already"):
        write_bag(tmp_path, SCANS)


def test_without_rosbags_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags.typesys", None)
    with pytest.raises(FtmError, match="pip install rosbags"):
        typestore.__wrapped__()


def test_an_older_rosbags_reads_plain_bags_and_is_named_for_packed_ones(tmp_path, monkeypatch):
    write_bag(tmp_path / "bag.db3", [full_scan()])
    (tmp_path / "bag.db3.zstd").write_bytes(b"packed")
    for name in ("backports.zstd", "compression.zstd"):
        monkeypatch.setitem(sys.modules, name, None)
    assert len(read_recording([tmp_path / "bag.db3"])) == 1
    with pytest.raises(FtmError, match=r"^a compressed bag needs rosbags"):
        read_recording([tmp_path / "bag.db3.zstd"])
