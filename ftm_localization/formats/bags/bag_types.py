"""The message types of bags. Humble's bags hold no definitions, so ours come from the package."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ftm_localization.errors import FtmError

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

SCAN_TYPE = "ftm_msgs/msg/RangeScan"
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
        definition = (_DEFINITIONS / f"{name}.msg").read_text(encoding="utf-8")
        store.register(get_types_from_msg(definition, f"ftm_msgs/msg/{name}"))
    return store


def make(type_name: str, /, **fields: Any) -> Any:
    return typestore().types[type_name](**fields)
