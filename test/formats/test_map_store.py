import io
import json
import os
import resource
import zipfile
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps import map_store
from ftm_localization.formats.maps.learner_state import read_state, write_state
from ftm_localization.formats.maps.map_file import read_map, write_map
from ftm_localization.formats.maps.map_store import MapStore, SavedMap, read_saved, state_path
from ftm_localization.model.ap_map import ApMap, anchor

SURVEY = ApMap((anchor("02:00:00:00:00:01", 1.0, 2.0),))
ARRAYS = {
    "rows": np.array([(1, (2.0, 3.0))], [("id", "i8"), ("place", "f4", 2)]),
    "names": np.array(["robot", "téléphone"]),
    "empty": np.zeros((0, 3)),
}


def saved(revision, map_id="aaaa", size=1):
    ap_map = replace(SURVEY, map_id=map_id, revision=revision)
    return SavedMap(ap_map, {"marks": np.full(size, revision)})


def on_disk(path):
    found = read_saved(path)
    return found.map.map_id, found.map.revision, found.evidence["marks"][0]


def history(store, kind):
    return [on_disk(p) for p in sorted(store.path.parent.glob(f"map.history/*{kind}.yaml"))]


def same_arrays(found):
    return found.keys() == ARRAYS.keys() and all(
        found[name].dtype == array.dtype and np.array_equal(found[name], array)
        for name, array in ARRAYS.items()
    )


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def store(tmp_path):
    with closing(MapStore(tmp_path / "site" / "map.yaml")) as store:
        yield store


def test_state_is_an_npz_that_reads_back_the_same(tmp_path):
    write_state(tmp_path / "state.npz", ARRAYS, [SURVEY])
    assert same_arrays(read_state(tmp_path / "state.npz", SURVEY))
    with np.load(tmp_path / "state.npz") as arrays:
        assert arrays["names"].tolist() == ["robot", "téléphone"]


@given(at=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), cut=st.booleans())
def test_damaged_state_is_refused_by_name_or_is_unchanged(tmp_path, at, flip, cut):
    path = tmp_path / "state.npz"
    write_state(path, ARRAYS, [SURVEY])
    content = bytearray(path.read_bytes())
    index = int(at * len(content))
    content[index] ^= flip
    path.write_bytes(content[:index] if cut else content)
    try:
        assert same_arrays(read_state(path, SURVEY))
    except InputError as error:
        assert error.source == path


@pytest.mark.parametrize(
    ("version", "array", "cause"),
    [(4, np.zeros(1), "has format 4"), (1, np.array([{}]), "allow_pickle")],
)
def test_newer_or_pickled_state_is_refused(tmp_path, version, array, cause):
    content = io.BytesIO()
    np.save(content, array)
    with zipfile.ZipFile(tmp_path / "state.npz", "w") as archive:
        archive.writestr(
            "manifest.json",
            json.dumps(
                {"format": version, "maps": [{"revision": 0, "stamp_s": 0}], "arrays": ["a"]}
            ),
        )
        archive.writestr("a.npy", content.getvalue())
    with pytest.raises(InputError, match=cause):
        read_state(tmp_path / "state.npz", SURVEY)


def test_a_new_id_keeps_the_previous_map_with_its_evidence(store):
    assert store.read() is None
    store.save(saved(7))
    store.save(saved(1, "bbbb"))
    assert on_disk(store.path) == ("bbbb", 1, 1)
    assert history(store, "replaced") == [("aaaa", 7, 7)]
    assert list(store.path.parent.glob("*.npz")) == [state_path(store.path, "bbbb")]


def test_a_few_hourly_revisions_stay_and_never_push_out_a_replaced_map(store):
    store.save(saved(0, "old"))
    for revision in range(1, 10):
        store.save(saved(revision))
        for copy in store.path.parent.glob("map.history/*.yaml"):
            os.utime(copy, (0, 0))
    store.save(saved(10))
    store.save(saved(11))
    assert history(store, "periodic") == [("aaaa", n, n) for n in range(5, 10)]
    assert history(store, "replaced") == [("old", 0, 0)]
    assert len(list(store.path.parent.glob("map.history/*"))) == 12


def test_a_save_cut_short_between_its_files_leaves_a_matching_pair(store, monkeypatch):
    store.save(saved(7))
    monkeypatch.setattr(map_store, "write_map", lambda *_: os.close(-1))
    with pytest.raises(FtmError):
        store.save(saved(1, "bbbb"))
    assert on_disk(store.path) == ("aaaa", 7, 7)
    with pytest.raises(FtmError):
        store.save(saved(8))
    assert on_disk(store.path) == ("aaaa", 7, 8)


def test_a_write_that_does_not_fit_leaves_the_last_good_map_and_no_draft(store):
    store.save(saved(1))
    with room_for(50_000), pytest.raises(FtmError, match="cannot be written"):
        store.save(saved(2, size=100_000))
    assert on_disk(store.path) == ("aaaa", 1, 1)
    assert list(store.path.parent.rglob("*.tmp")) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format: 4\naccess_points: []\n", "format 4"),
        ("access_points: [{", "map.yaml"),
        ('access_points: [{bssid: "02:00:00:00:00:01", x: 1, y: 2}]', "is a survey"),
    ],
)
def test_a_newer_damaged_or_survey_file_is_never_overwritten(store, text, cause):
    store.save(saved(1))
    store.path.write_text(text)
    for _ in range(2):
        with pytest.raises(InputError, match=cause):
            store.save(saved(2))
    assert store.path.read_text() == text


def test_a_map_that_someone_else_put_there_is_kept(store):
    store.save(saved(1))
    write_map(store.path, saved(99).map)
    assert read_saved(store.path).evidence == {}
    store.save(saved(2))
    (kept,) = store.path.parent.glob("map.history/*replaced.yaml")
    assert read_map(kept).revision == 99


def test_the_anchors_file_is_refused_under_any_name(tmp_path):
    write_map(tmp_path / "anchors.yaml", saved(1).map)
    (tmp_path / "link.yaml").symlink_to("anchors.yaml")
    with pytest.raises(InputError, match="is the anchors file"):
        MapStore(tmp_path / "link.yaml", tmp_path / "anchors.yaml")


def test_two_stores_cannot_hold_one_file(store):
    with pytest.raises(InputError, match="another learner"):
        MapStore(store.path)


def test_only_its_own_drafts_are_cleared_away(tmp_path):
    names = [".map.yaml.12ab.tmp", ".map.aaaa.state.npz.12ab.tmp", ".other.yaml.12ab.tmp"]
    for name in names:
        (tmp_path / name).touch()
    MapStore(tmp_path / "map.yaml").close()
    assert [draft.name for draft in tmp_path.glob(".*.tmp")] == names[2:]


def test_a_map_id_cannot_lead_out_of_the_folder(store):
    assert state_path(store.path, "/../../x").parent == store.path.parent
