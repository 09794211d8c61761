"""Running `iw`, and saying what its failures mean."""

from __future__ import annotations

import errno
import re
import subprocess
import threading

from ftm_localization.errors import FtmError
from ftm_localization.sources.settings import IwSettings
from ftm_localization.sources.stamping import host_time_s

POLL_S = 0.1
REMEDIES = {
    errno.EPERM: "iw needs CAP_NET_ADMIN: run sudo setcap cap_net_admin+ep on a copy of it, and "
    "name that in iw_path",
    errno.EOPNOTSUPP: "this card cannot start FTM with its present driver and firmware: some of "
    "Intel's can with older firmware, or else use a phone or an ESP32",
    errno.ENODEV: "set interface to one that iw dev lists",
    errno.ENETDOWN: "bring the interface up with ip link set",
}
_FAILURE = re.compile(r"command failed: .*\(-(\d+)\)")
_REASON = re.compile(r"kernel reports: .*")
_BAD_TARGET = re.compile(r"(.*)\nInvalid FTM configuration")  # iw's own check, after its reason


class IwError(FtmError):
    """`number` is the error number of a command that was refused, or else 0."""

    def __init__(self, cause: str, number: int = 0) -> None:
        self.number = number
        super().__init__(f"{cause}: {REMEDIES[number]}" if number in REMEDIES else cause)


def run_iw(
    settings: IwSettings, arguments: list[str], timeout_s: float, stopping: threading.Event
) -> bytes:
    command = [settings.iw_path, "dev", settings.interface, *arguments]
    name = " ".join(command[:4])
    try:
        # In a session of its own, Ctrl-C does not reach it and pass for a failure.
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
        )
    except OSError as error:
        cause = f"cannot run {command[0]}: {error.strerror}: install iw, or set iw_path"
        raise IwError(cause, errno.ENOENT) from None
    with process:
        deadline_s = host_time_s() + timeout_s
        while True:
            try:
                output, errors = process.communicate(timeout=POLL_S)
                break
            except subprocess.TimeoutExpired:
                if stopping.is_set() or host_time_s() > deadline_s:
                    process.kill()
                    raise IwError(f"{name}: no answer in {timeout_s:g} s") from None
    if process.returncode:
        raise _failure(name, (errors + output).decode(errors="replace").strip())
    return output


def _failure(name: str, text: str) -> IwError:
    if failure := _FAILURE.search(text):
        causes = [name, failure[0], *_REASON.findall(text)]
        return IwError(": ".join(causes), int(failure[1]))
    if bad_target := _BAD_TARGET.search(text):
        return IwError(f"{name}: {bad_target[1]}", errno.EINVAL)
    first_line = text.partition("\n")[0][:200]
    return IwError(f"{name}: {first_line or 'failed'}")
