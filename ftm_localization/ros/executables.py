"""The nodes' entry points. pip installs them even where there is no ROS to run them on."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

from ftm_localization.errors import BAD_INPUT, FtmError


@contextmanager
def importing_ros() -> Iterator[None]:
    """Turn a failed import into an error that gives the remedy."""
    try:
        yield
    except ImportError as error:
        raise FtmError(
            f"needs ROS 2 and ftm_msgs, and {error.name} cannot be imported: "
            "build and source your workspace, or run make setup in a clone"
        ) from None


def refuse(error: FtmError) -> NoReturn:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def ranging_driver() -> None:
    _start("driver_node")


def ap_learner() -> None:
    _start("learner_node")


def ekf_localizer() -> None:
    _start("localizer_node")


def _start(module: str) -> None:
    try:
        with importing_ros():
            node = import_module(f"ftm_localization.ros.{module}")
    except FtmError as error:
        refuse(error)
    node.main()
