"""`ap_learner`: scans in, a map out."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from pathlib import Path

from rclpy.task import Future
from std_srvs.srv import SetBool, Trigger

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.maps.map_store import SavedMap, state_path
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.paper.requirement import require_torch
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.advice import advice, next_stop
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import is_sane
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.health_log import HealthLog
from ftm_localization.ros.learner_input import InputCheck
from ftm_localization.ros.learner_settings import LearnerNodeSettings
from ftm_localization.ros.map_broadcast import (
    LAYER_PERIOD_S,
    MapBroadcaster,
    map_values,
    require_frame,
)
from ftm_localization.ros.parameters import read_settings
from ftm_localization.ros.runtime import FtmNode, run
from ftm_localization.ros.saving import Saving, default_map_path
from ftm_localization.ros.scan_health import ScanLog, findings_health, ranges_health
from ftm_localization.ros.solving import Solving
from ftm_localization.ros.topics import SCAN_QUEUE_DEPTH, ScanSubscription
from ftm_msgs.srv import ForgetAp, LoadMap, PinAp, SaveMap

# A save begins this far into its period, so that it is on disk by the end.
SAVE_LEAD = 0.8


class LearnerNode(FtmNode):
    def __init__(self) -> None:
        super().__init__("ap_learner")
        settings = read_settings(self, LearnerNodeSettings)
        topics = {self._resolved(topic): topic for topic in settings.scan_topics}
        self._frame_id = frame_id = settings.global_frame_id
        anchors_path = Path(settings.anchors) if settings.anchors else None
        anchors = read_map(anchors_path) if anchors_path else ApMap()
        anchors = require_frame(anchors, frame_id, settings.anchors)
        learning = read_settings(self, LearnerSettings)
        if learning.method == "paper":
            require_torch()
        self._learner = Learner(learning, anchors, frame_id)
        path = Path(settings.map) if settings.map else default_map_path(self, anchors)
        self._saving = Saving(self, self._learner, path, anchors_path)
        if saved := self._saving.store.read():
            self._take(saved, path)
        self.get_logger().info(f"{'resuming' if saved else 'starting'} the map in {path}")
        self._broadcaster = MapBroadcaster(self)
        self._broadcaster.send(self._learner.map)
        self._solving = Solving(self, self._learner, self._announce)
        self._input = InputCheck(self, anchors)
        self._paused = False
        self._stop_timeout_s = settings.stop_timeout
        # Whether a full solve would have anything new to go on.
        self._unflushed = self._learner.due
        if saved and self._learner.map.map_id != saved.map.map_id:
            self.get_logger().warning(
                "the anchors are in another frame than that map, so it gets a new id. "
                f"The old one goes to {path.with_suffix('.history')}"
            )
            self._saving.unsaved = True
            self._saving.save_if_changed()
        self._solving.start_if_due()
        self._health_log = HealthLog(self)
        self.every(SAVE_LEAD * settings.save_period, self._saving.save_if_changed)
        self.every(LAYER_PERIOD_S, lambda: self._broadcaster.send(self._learner.map))
        self.serve(Trigger, "~/flush", self._flush)
        self.serve(Trigger, "~/reset", self._reset)
        self.serve(SetBool, "~/pause", self._pause)
        self.serve(SaveMap, "~/save_map", self._save_map)
        self.serve(LoadMap, "~/load_map", self._load_map)
        self.serve(ForgetAp, "~/forget_ap", self._forget_ap)
        self.serve(PinAp, "~/pin_ap", self._pin_ap)
        self._log = ScanLog(list(topics))
        for topic in topics.values():
            ScanSubscription(self, topic, self._learn, settings.best_effort)

    def diagnose(self) -> list[Health]:
        ap_map = self._learner.map
        paused = Health("scans", Level.WARN, "Paused. To go on, call pause with data: false.")
        report = [
            _map_health(ap_map),
            paused if self._paused else self._log.health(),
            ranges_health(self._learner.screens.values(), ap_map),
            self._input.health(),
            self._solving.health(),
            self._saving.health(),
        ]
        return self._health_log.logged(report)

    def close(self) -> None:
        """Save first, in case the node is killed while it makes the best of its evidence."""
        self._solving.close()
        self._input.close()
        with closing(self._saving.store):
            self._saving.close()
            if self._unflushed and self._stop_timeout_s:
                self._solve_last()
        ap_map = self._learner.map
        if self._saving.store.path.exists():
            counts = Counter(ap.status.value for ap in ap_map.access_points)
            each = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
            self.get_logger().info(
                f"the map is in {self._saving.store.path}. APs: {each or 'none'}"
            )

    def _solve_last(self) -> None:
        self.get_logger().info(f"saved {self._saving.store.path}, and solving once more in full")
        try:
            self._solving.finish(self._stop_timeout_s)
        except FtmError as error:
            self.get_logger().warning(
                f"the last solve was given up: {error}. All evidence is saved: "
                "for the best map, start the learner again and call flush"
            )
        else:
            self._saving.save_last()
            self._broadcaster.send(self._learner.map, at_once=True)

    def _resolved(self, topic: str) -> str:
        try:
            return str(self.resolve_topic_name(topic))
        except RuntimeError:
            raise FtmError(f"scan_topics: {topic!r} is not a valid topic name") from None

    def _learn(self, scan: Scan) -> None:
        self._log.add(scan)
        if not self._paused and len(scan.ranges):
            self._learner.add(scan)
            self._input.add(scan)
            self._saving.unsaved = self._unflushed = True
            self._solving.start_if_due()

    def _announce(self, at_once: bool = False) -> None:
        self._saving.unsaved = True
        self._broadcaster.send(self._learner.map, at_once)

    def _take(self, saved: SavedMap, path: Path) -> None:
        ap_map = require_frame(saved.map, self._frame_id, str(path))
        try:
            if ap_map.map_id:
                self._learner.restore(ap_map, saved.evidence)
            else:
                self._learner.reset(ap_map)
        except FtmError as error:
            source = state_path(path, ap_map.map_id) if saved.evidence else path
            raise InputError(str(error), source) from None

    async def _catch_up(self) -> None:
        """Let the executor hand over the scans that wait in its queues, one for each turn."""
        for _ in range(SCAN_QUEUE_DEPTH):
            received = self._log.received
            await self._next_turn()
            await self._next_turn()
            if self._log.received == received:
                return

    def _next_turn(self) -> Future:
        turn = Future()
        self.post(lambda: turn.set_result(None))
        return turn

    async def _commit_change(self, summary: str, keep_previous: bool = False) -> str:
        self._announce(at_once=True)
        try:
            await self._saving.save(keep_previous)
        except FtmError as error:
            raise FtmError(f"{summary}, but the map was not saved: {error}") from None
        return f"{summary}, and saved {self._saving.store.path}"

    async def _flush(self, _: Trigger.Request) -> str:
        await self._catch_up()
        received = self._log.received
        await self._solving.solve_all()
        self._unflushed = self._log.received != received
        return await self._commit_change(f"solved after {received} scans")

    async def _reset(self, _: Trigger.Request) -> str:
        await self._saving.save()
        self._learner.reset()
        return await self._commit_change("started a new map", keep_previous=True)

    def _pause(self, request: SetBool.Request) -> str:
        self._paused = request.data
        return "paused: scans are ignored" if self._paused else "learning"

    async def _save_map(self, request: SaveMap.Request) -> str:
        path = Path(request.path).expanduser() if request.path else self._saving.store.path
        await self._saving.save_as(path)
        return f"saved {path.resolve()}"

    async def _load_map(self, request: LoadMap.Request) -> str:
        path = Path(request.path).expanduser()
        saved = await self._saving.read(path)
        await self._saving.save()
        self._take(saved, path)
        evidence = "with its evidence" if saved.evidence else "with no evidence"
        moved = saved.map.map_id not in ("", self._learner.map.map_id)
        frame = ", under a new id, as the anchors are in another frame" if moved else ""
        self._solving.start_if_due()
        return await self._commit_change(f"loaded {path} {evidence}{frame}", keep_previous=True)

    async def _forget_ap(self, request: ForgetAp.Request) -> str:
        bssid = bssid_text(bssid_number(request.bssid))
        self._learner.forget(bssid)
        return await self._commit_change(f"forgot {bssid}")

    async def _pin_ap(self, request: PinAp.Request) -> str:
        bssid, place = bssid_text(bssid_number(request.bssid)), tuple(request.position)
        if len(place) not in (0, 2, 3) or not is_sane(place):
            raise FtmError("position must be [], [x, y] or [x, y, z], in finite numbers")
        self._learner.pin(bssid, place[:2] or None, place[2] if place[2:] else None)
        self._solving.start_if_due()
        return await self._commit_change(f"pinned {bssid}")


def _map_health(ap_map: ApMap) -> Health:
    counts = Counter(ap.status for ap in ap_map.access_points)
    values = map_values(ap_map) | {status.value: counts[status] for status in ApStatus}
    if hint := next_stop(ap_map):
        values["where to go"] = hint
    return findings_health("map", advice(ap_map), "No AP needs attention.", values)


def main() -> None:
    run(LearnerNode)
