"""The file in which a robot's pose outlasts a restart."""

from __future__ import annotations

import json
import math
from pathlib import Path

import numpy as np

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.atomic import write_text
from ftm_localization.model.bssid import bssid_number, bssid_text
from ftm_localization.model.screening import is_sane
from ftm_localization.ros.background import Background
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.tracking.motion import Estimate
from ftm_localization.tracking.resume import SavedPose, SpotRange

FORMAT = "ftm_localization pose 1"
MAX_BYTES = 1_000_000
SAVE_PERIOD_S = 2.0
# A pose that has changed by less than this is not worth the wear on a flash card.
CHANGE_M, CHANGE_RAD = 0.2, 0.05
# After a stop it is saved this many times more, as the ranges at that spot add up.
SAVES_AT_REST = 3
# If the power fails on the move, the robot stops this far from the saved heading.
MOVING_RAD2 = 0.3**2


class PoseFile:
    """Writes on a thread, so that a slow disk leaves no gap in tf."""

    def __init__(self, node: FtmNode, path: Path) -> None:
        self._path, self._writer = path, Background(node)
        self._last: SavedPose | None = None
        self._saves_left, self._failure = 0, ""

    def read(self) -> SavedPose | None:
        """A file that is something else is an error, since it would be overwritten."""
        try:
            with self._path.open("rb") as stream:
                data = stream.read(MAX_BYTES)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", self._path) from None
        # A power loss can leave a file empty, or full of zeros.
        if data.strip(b"\0") and FORMAT.encode() not in data:
            raise InputError("is not a saved pose: give another pose_file", self._path)
        self._last = _parsed(data)
        return self._last

    def keep(self, saved: SavedPose | None) -> None:
        """Save the pose if it has changed. With none, the file no longer holds either."""
        if self._writer.busy:
            return
        moved = _differ(saved, self._last)
        self._saves_left = SAVES_AT_REST if moved else self._saves_left - 1
        if self._saves_left >= 0:
            self._last = saved
            text = _text(saved, MOVING_RAD2 if moved else 0.0)
            self._writer.submit(lambda: write_text(self._path, text), self._note, self._note)

    def close(self, saved: SavedPose | None) -> None:
        self._writer.close()
        if self._saves_left > 0 or _differ(saved, self._last):
            write_text(self._path, _text(saved, 0.0))

    def health(self) -> Health:
        if self._failure:
            return Health("pose file", Level.WARN, self._failure)
        return Health("pose file", Level.OK, f"The pose is kept in {self._path}.")

    def _note(self, failure: FtmError | None) -> None:
        self._failure = str(failure or "")
        if failure:
            self._saves_left = SAVES_AT_REST


def _differ(one: SavedPose | None, other: SavedPose | None) -> bool:
    if one is None or other is None:
        return one is not other
    turn_rad = math.remainder(one.pose.yaw - other.pose.yaw, math.tau)
    moved = abs(one.pose.position - other.pose.position) > CHANGE_M or abs(turn_rad) > CHANGE_RAD
    return moved or one.map_id != other.map_id


def _text(saved: SavedPose | None, more_rad2: float) -> str:
    content: dict[str, object] = {"format": FORMAT}
    if saved:
        position, yaw, covariance = saved.pose
        content |= {
            "map_id": saved.map_id,
            "pose": [position.real, position.imag, yaw],
            "variances": np.add(covariance.diagonal(), [0.0, 0.0, more_rad2]).tolist(),
            "ranges": {
                bssid_text(bssid): [at.real, at.imag, range_m, sigma_m]
                for bssid, at, range_m, sigma_m in saved.fingerprint
            },
        }
    return json.dumps(content) + "\n"


def _parsed(data: bytes) -> SavedPose | None:
    """Of a damaged file of its own, and of one that holds no pose, nothing."""
    try:
        content = json.loads(data)
        (x, y, yaw), (xx, yy, rad2) = content["pose"], content["variances"]
        rows = content["ranges"].items()
        numbers = (x, y, yaw, xx, yy, rad2, *(number for _, row in rows for number in row))
        if not (is_sane(numbers) and min(xx, yy, rad2) > 0):
            return None
        spots = [SpotRange(bssid_number(b), complex(u, v), r, s) for b, (u, v, r, s) in rows]
        pose = Estimate(complex(x, y), yaw, np.diag([xx, yy, rad2]))
        return SavedPose(content["map_id"], pose, spots)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, InputError):
        return None
