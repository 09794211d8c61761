"""The message types of bags. Humble's bags hold no definitions, so ours come from the package."""

from __future__ import annotations

import math
import struct
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ftm_localization.errors import FtmError

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

SCAN_TYPE = "ftm_msgs/msg/RangeScan"
_FIRST_SCAN_TYPE = "ftm_msgs/msg/RangeScanOfFirstRelease"
_ADDED_LATER = "# Added after release 0.1."
STORAGE_SUFFIXES = {"sqlite3": ".db3", "mcap": ".mcap"}
_DEFINITIONS = Path(__file__).parent / "msg"


@cache
def typestore() -> Typestore:
    """Call this before importing from rosbags: it says what to do where that is missing."""
    try:
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore
    except ImportError:
        raise FtmError(
            "bags need the rosbags package: pip install rosbags, or use ros2 bag play"
        ) from None
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name in ("Range", "RangeScan"):
        store.register(get_types_from_msg(_definition(name), f"ftm_msgs/msg/{name}"))
    first_release = _definition("RangeScan").partition(_ADDED_LATER)[0]
    store.register(get_types_from_msg(first_release, _FIRST_SCAN_TYPE))
    return store


def _definition(name: str) -> str:
    return (_DEFINITIONS / f"{name}.msg").read_text(encoding="utf-8")


def decode(data: bytes, type_name: str) -> Any:
    """Read a message. A scan of release 0.1 ends early, and its later fields are unknown."""
    from rosbags.serde import SerdeError

    try:
        return typestore().deserialize_cdr(data, type_name)
    except (SerdeError, struct.error):
        if type_name != SCAN_TYPE:
            raise
    scan = typestore().deserialize_cdr(data, _FIRST_SCAN_TYPE)
    return SimpleNamespace(**vars(scan), has_floor=False, floor=0, pressure_hpa=math.nan)


def make(type_name: str, /, **fields: Any) -> Any:
    return typestore().types[type_name](**fields)
