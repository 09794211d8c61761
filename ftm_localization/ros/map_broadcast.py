"""The map over DDS: how the learner sends it, and which maps a localizer takes."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace

from rclpy.subscription import Subscription

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.map_file import read_map
from ftm_localization.formats.maps.multipath import layer_from_message, layer_to_message
from ftm_localization.formats.messages import map_from_message, map_to_message
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.multipath import MultipathLayer
from ftm_localization.ros.factory import make
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import LATCHED
from ftm_msgs.msg import ApMap as ApMapMessage
from ftm_msgs.msg import Multipath

MAP_TOPIC, LAYER_TOPIC = "ftm/ap_map", "ftm/multipath"
# The layer is large and changes slowly, and robots get it over Wi-Fi.
LAYER_PERIOD_S = 60.0


def require_frame(ap_map: ApMap, frame_id: str, source: str) -> ApMap:
    """Refuse a learned map of another frame. A plain survey is in whichever frame it is used in."""
    if ap_map.map_id and ap_map.frame_id != frame_id:
        cause = f"is a map of frame {ap_map.frame_id!r}, and global_frame_id is {frame_id!r}"
        raise InputError(cause, source)
    return replace(ap_map, frame_id=frame_id)


def map_values(ap_map: ApMap) -> dict[str, object]:
    return {"map id": ap_map.map_id, "revision": ap_map.revision, "APs": len(ap_map.access_points)}


class MapBroadcaster:
    def __init__(self, node: FtmNode) -> None:
        self._maps = node.create_publisher(ApMapMessage, MAP_TOPIC, LATCHED)
        self._layers = node.create_publisher(Multipath, LAYER_TOPIC, LATCHED)
        self._map = self._layered = ApMap()  # whose map, and whose layer, was last sent
        self._layer_s = -math.inf

    def send(self, ap_map: ApMap, at_once: bool = False) -> None:
        """Send what has changed. A revised layer waits for its turn, unless `at_once`."""
        sent, layer = self._layered, ap_map.multipath
        due = at_once or not sent.multipath or time.monotonic() - self._layer_s >= LAYER_PERIOD_S
        if ap_map.map_id != sent.map_id or (due and layer is not sent.multipath):
            self._layered, self._layer_s = ap_map, time.monotonic()
            self._layers.publish(
                layer_to_message(layer, ap_map.map_id, make)
                if layer
                else Multipath(map_id=ap_map.map_id)
            )
        if ap_map is not self._map:
            self._map = ap_map
            self._maps.publish(map_to_message(ap_map, make))


class MapFollower:
    """Keeps the last good map whatever becomes of the learner, and joins it to its own layer."""

    def __init__(
        self, node: FtmNode, path: str, frame_id: str, on_map: Callable[[ApMap], None]
    ) -> None:
        self._node, self._path, self._frame_id, self._on_map = node, path, frame_id, on_map
        self.map = ApMap(frame_id=frame_id)
        self._layers: dict[str, MultipathLayer | None] = {}  # the map's own, and the newest
        self._contested = False
        self._refusal = ""
        if path:
            self.map = require_frame(read_map(path), frame_id, path)
            self._layers[self.map.map_id] = self.map.multipath
            if not self._placed():
                raise InputError("has no AP with a position, so nothing to localize on", path)
            on_map(self.map)
        self._file_stamp_s = self.map.stamp_s
        self._topic = node.resolve_topic_name(MAP_TOPIC)
        self._subscriptions = self._subscribe()

    def reconsider(self) -> None:
        """Once only one of two learners is left, subscribe anew to get its latched map again."""
        if self._contested and self._node.count_publishers(self._topic) <= 1:
            self._contested, self._refusal = False, ""
            for subscription in self._subscriptions:
                self._node.destroy_subscription(subscription)
            self._subscriptions = self._subscribe()

    def health(self) -> Health:
        values = map_values(self.map) | {"multipath layer": self.map.multipath is not None}
        if self._refusal:
            return Health("map", Level.WARN, self._refusal, values)
        if self._path:
            return Health("map", Level.OK, f"Using {self._path}.", values)
        if not self._node.count_publishers(self._topic):
            message = (
                "The learner is gone. Going on with its last map."
                if self._placed()
                else f"No map on {self._topic}. Start ap_learner, or give a file as `map`."
            )
            return Health("map", Level.WARN, message, values)
        if not self._placed():
            return Health("map", Level.WARN, "The learner has placed no AP yet.", values)
        return Health("map", Level.OK, "Following the learner.", values)

    def _placed(self) -> bool:
        return any(ap.position for ap in self.map.access_points)

    def _subscribe(self) -> list[Subscription]:
        return [
            self._node.create_subscription(ApMapMessage, MAP_TOPIC, self._receive_map, LATCHED),
            self._node.create_subscription(Multipath, LAYER_TOPIC, self._receive_layer, LATCHED),
        ]

    def _receive_map(self, message: ApMapMessage) -> None:
        try:
            offered = require_frame(map_from_message(message), self._frame_id, self._topic)
        except FtmError as error:
            self._refusal = f"A map was refused: {error}"
            return
        another = offered.map_id != self.map.map_id
        if another and self._path:
            self._refusal = f"The broadcast map is not that of {self._path}, and is ignored."
        elif self._path and offered.stamp_s < self._file_stamp_s:
            self._refusal = f"The broadcast map is older than {self._path}, and is ignored."
        elif another and self._placed() and self._node.count_publishers(self._topic) > 1:
            self._contested = True
            self._refusal = f"Two learners send different maps on {self._topic}. Stop one."
        else:
            self._refusal = self._refusal if self._contested else ""
            self._take(offered)

    def _receive_layer(self, message: Multipath) -> None:
        layer = layer_from_message(message) if len(message.bssid) else None
        self._layers = {self.map.map_id: self.map.multipath, message.map_id: layer}
        if message.map_id == self.map.map_id:
            self._take(self.map)

    def _take(self, ap_map: ApMap) -> None:
        self.map = replace(ap_map, multipath=self._layers.get(ap_map.map_id))
        self._on_map(self.map)
