"""Saves the learner's map and evidence, by itself and on request, away from the executor."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import closing
from pathlib import Path

from rclpy.task import Future

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.map_store import MapStore, SavedMap, read_saved
from ftm_localization.learning.learner import Learner
from ftm_localization.model.ap_map import ApMap
from ftm_localization.ros.background import Background, finished
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode


def default_map_path(node: FtmNode, anchors: ApMap) -> Path:
    """The same node with the same survey resumes. A replay, perhaps of another site, never does."""
    folder = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ftm_localization"
    name = node.get_fully_qualified_name().strip("/").replace("/", "-")
    if node.get_parameter("use_sim_time").value:
        return folder / f"{name}-replay-{time.strftime('%Y%m%dT%H%M%S')}-{os.getpid()}.yaml"
    survey = sorted((ap.bssid, ap.position) for ap in anchors.access_points)
    digest = hashlib.sha256(repr((anchors.frame_id, survey)).encode()).hexdigest()
    return folder / f"{name}-{digest[:8]}.yaml"


def _open_store(path: Path, anchors: Path | None) -> MapStore:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("a learner saves its map as .yaml. A survey goes in `anchors`", path)
    return MapStore(path, anchors)


class Saving:
    def __init__(self, node: FtmNode, learner: Learner, path: Path, anchors: Path | None) -> None:
        self._learner, self._anchors = learner, anchors
        self.store = _open_store(path, anchors)
        self.unsaved = False
        self._background = Background(node)
        self._keep_previous = False  # stays set until a save has kept it
        self._saves = 0
        self._fault = ""

    def save_if_changed(self) -> None:
        if self.unsaved and not self._background.busy:
            self._start()

    async def save(self, keep_previous: bool = False) -> None:
        self._keep_previous |= keep_previous
        await finished(self._start())

    async def save_as(self, path: Path) -> None:
        if path.resolve() == self.store.path.resolve():
            await self.save()
            return
        saved = self._present()

        def write() -> None:
            with closing(_open_store(path, self._anchors)) as store:
                store.save(saved)

        await finished(self._background.submit(write))

    async def read(self, path: Path) -> SavedMap:
        found: list[SavedMap] = []
        await finished(self._background.submit(lambda: read_saved(path), found.append))
        return found[0]

    def health(self) -> Health:
        values = {"file": self.store.path, "saves": self._saves}
        if self._fault:
            message = (
                f"Not saved: {self._fault}. The last good map stays on disk, and learning goes "
                "on. Put that right, or call save_map with another path."
            )
            return Health("storage", Level.ERROR, message, values)
        return Health("storage", Level.OK, f"Saving to {self.store.path}.", values)

    def close(self) -> None:
        unsure = self._background.busy  # nobody will hear whether that save succeeded
        self._background.close()
        if self.unsaved or unsure:
            self.store.save(self._present(), self._keep_previous)

    def save_last(self) -> None:
        """After `close`: save once more, on this thread."""
        self.store.save(self._present())

    def _present(self) -> SavedMap:
        return SavedMap(self._learner.map, self._learner.state())

    def _start(self) -> Future:
        saved, keep = self._present(), self._keep_previous
        self.unsaved = False

        def succeed(_: object) -> None:
            self._saves, self._fault = self._saves + 1, ""
            self._keep_previous &= not keep

        return self._background.submit(lambda: self.store.save(saved, keep), succeed, self._fail)

    def _fail(self, error: FtmError) -> None:
        self.unsaved, self._fault = True, str(error)
