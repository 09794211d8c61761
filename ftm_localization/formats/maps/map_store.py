"""Where a learner keeps its map: the file, its evidence beside it, and earlier revisions.

    map.yaml
    map.7c1e52a4.state.npz
    map.history/20270102T143000.123456-periodic.yaml, with its own evidence beside it

The evidence is named for its map id and written first, so whenever a save is cut short, the map on
disk still has evidence of its own frame.
"""

from __future__ import annotations

import filecmp
import glob
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import quote

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.atomic import atomic_write
from ftm_localization.formats.lock import WriteLock
from ftm_localization.formats.maps.learner_state import read_state, write_state
from ftm_localization.formats.maps.map_file import read_map, write_map
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Records

# Counted apart, so that the passing hours never push out the map that a reset replaced.
PERIODIC, REPLACED = "periodic", "replaced"
KEPT = {PERIODIC: 5, REPLACED: 50}
REVISION_PERIOD_S = 3600.0


@dataclass(frozen=True, eq=False)
class SavedMap:
    map: ApMap
    evidence: Mapping[str, Records] = field(default_factory=dict)


def state_path(map_path: Path, map_id: str) -> Path:
    return map_path.with_name(f"{map_path.stem}.{quote(map_id, safe='')[:64]}.state.npz")


def read_saved(path: Path) -> SavedMap:
    """Read a map or a survey, with its evidence if that lies beside it."""
    ap_map = read_map(path)
    # Release 0.1 put the evidence beside a symbolic link, not beside its target.
    for name in (Path(os.path.realpath(path)), path):
        if (evidence_path := state_path(name, ap_map.map_id)).exists():
            return SavedMap(ap_map, read_state(evidence_path, ap_map))
    return SavedMap(ap_map)


def save_map(path: Path, ap_map: ApMap) -> Path | None:
    """Write a map that has no evidence, and say where the one that it replaces is kept."""
    if path.exists() and not path.is_file():  # a pipe or a terminal
        write_map(path, ap_map)
        return None
    with closing(MapStore(path)) as store:
        return store.save(SavedMap(ap_map))


class MapStore:
    """Holds the sole right to write one map file, from its making until `close`."""

    def __init__(self, path: Path, anchors: Path | None = None) -> None:
        if anchors and path.exists() and anchors.exists() and path.samefile(anchors):
            raise InputError("is the anchors file, which is never written. Name another", path)
        self._name = path
        self.path = path = Path(os.path.realpath(path)) if path.is_symlink() else path
        self._history = path.with_suffix(".history")
        self._map: ApMap | None = None  # the one on disk
        self._foreign = False  # whether that is not this learner's own work
        self._signature: tuple[int, ...] | None = None  # of the file as this store last saw it
        with _reported(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = WriteLock(self._name)
            self._remove_drafts()

    def close(self) -> None:
        self._lock.release()

    def read(self) -> SavedMap | None:
        """What is there now, if anything. What must not be overwritten is an error."""
        signature = self._signature_now()
        saved = read_saved(self._name) if signature else None
        if saved and not saved.map.map_id:
            cause = "is a survey, which is never written. Give it as `anchors`, and another as map"
            raise InputError(cause, self.path)
        self._signature, self._map = signature, saved.map if saved else None
        self._foreign = saved is not None and not saved.evidence
        return saved

    def save(self, saved: SavedMap, keep_previous: bool = False) -> Path | None:
        """Replace the map. One of another id, or someone else's, is kept at the path returned."""
        kept = None
        with _reported(self.path):
            if self._signature_now() != self._signature:
                self.read()
                self._foreign = True
            earlier, map_id = self._map, saved.map.map_id
            if earlier and (keep_previous or self._foreign or earlier.map_id != map_id):
                kept = self._keep(earlier.map_id, REPLACED)
            elif earlier and self._revision_due():
                self._keep(map_id, PERIODIC)
            # Should this be cut short, the earlier map goes on with the newer evidence.
            maps = [saved.map, earlier] if earlier else [saved.map]
            if saved.evidence:
                write_state(state_path(self.path, map_id), saved.evidence, maps)
            write_map(self.path, saved.map)
            self._signature, self._map, self._foreign = self._signature_now(), saved.map, False
            if earlier and (earlier.map_id != map_id or not saved.evidence):
                state_path(self.path, earlier.map_id).unlink(missing_ok=True)
        return kept

    def _signature_now(self) -> tuple[int, ...] | None:
        if not (self.path.exists() and self.path.stat().st_size):
            return None
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _revisions(self, kind: str) -> list[Path]:
        return sorted(self._history.glob(f"*-{kind}.yaml"))

    def _revision_due(self) -> bool:
        newest = self._revisions(PERIODIC)[-1:]
        return not newest or abs(time.time() - newest[0].stat().st_mtime) >= REVISION_PERIOD_S

    def _keep(self, map_id: str, kind: str) -> Path:
        older = self._revisions(kind)
        if older and kind == REPLACED and filecmp.cmp(older[-1], self.path, shallow=False):
            return older[-1]  # a save that keeps failing must not fill the history with one map
        copy = self._history / f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}-{kind}.yaml"
        if state_path(self.path, map_id).exists():
            _copy(state_path(self.path, map_id), state_path(copy, map_id))
        _copy(self.path, copy)
        for revision in older[: 1 - KEPT[kind]]:
            revision.unlink()
        stems = tuple(revision.stem for revision in self._history.glob("*.yaml"))
        for evidence in self._history.glob("*.state.npz"):
            if not evidence.name.startswith(stems):
                evidence.unlink()
        return copy

    def _remove_drafts(self) -> None:
        """Remove what a learner that was killed had half written."""
        own = (glob.escape(self.path.name), f"{glob.escape(self.path.stem)}.*.state.npz")
        drafts = [draft for name in own for draft in self.path.parent.glob(f".{name}.*.tmp")]
        for draft in (*drafts, *self._history.glob(".*.tmp")):
            draft.unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as content, atomic_write(target) as stream:
        shutil.copyfileobj(content, stream)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FtmError(f"{path}: cannot be written: {error.strerror or error}") from error
