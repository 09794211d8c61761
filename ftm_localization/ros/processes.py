"""Starting the nodes without `ros2 launch`, out of reach of any robot on the network."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import sysconfig
from collections.abc import Iterator, Mapping

from ftm_localization.errors import FtmError

# Robots mostly use low ids. Above 101, DDS's ports fall among Linux's ephemeral ones.
PRIVATE_DOMAINS = range(101, 60, -1)


@contextlib.contextmanager
def private_domain() -> Iterator[int]:
    """Keep this process and its children on loopback, in a ROS domain that no other demo uses."""
    before = dict(os.environ)
    with socket.socket(socket.AF_UNIX) as claim:
        others = (
            domain for domain in PRIVATE_DOMAINS if str(domain) != before.get("ROS_DOMAIN_ID")
        )
        domain = next((domain for domain in others if _claimed(claim, domain)), None)
        if domain is None:
            raise FtmError("every private ROS domain is taken: stop another demo or test")
        os.environ["ROS_DOMAIN_ID"] = str(domain)
        os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
        if os.environ.get("ROS_DISTRO") == "humble":
            os.environ["ROS_LOCALHOST_ONLY"] = "1"
        try:
            yield domain
        finally:
            os.environ.clear()
            os.environ.update(before)


def _claimed(claim: socket.socket, domain: int) -> bool:
    """An abstract socket's name is free again once its process ends, however that happens."""
    try:
        claim.bind(f"\0ftm_localization/domain/{domain}")
    except OSError:
        return False
    return True


def node_command(executable: str, parameters: Mapping[str, object]) -> list[str]:
    """The command line of an installed node. More ROS arguments may be appended."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [f"{prefix}/lib/ftm_localization" for prefix in prefixes]
    search_path = os.pathsep.join([*folders, sysconfig.get_path("scripts")])
    path = shutil.which(executable, path=search_path) or shutil.which(executable)
    if path is None:
        raise FtmError(f"{executable} is not installed: run make setup, or source the workspace")
    command = [path, "--ros-args"]
    for name, value in parameters.items():
        # JSON is YAML with every string quoted, so that ROS never takes one for a number.
        command += ["-p", f"{name}:={json.dumps(value, default=os.fspath, ensure_ascii=False)}"]
    return command
