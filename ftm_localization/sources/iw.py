"""A robot's own Wi-Fi card, through the `iw` command."""

from __future__ import annotations

import errno
import re
import subprocess
import tempfile

from ftm_localization.errors import FtmError
from ftm_localization.model.scan import DEFAULT_DEVICE, Scan, blank_ranges
from ftm_localization.sources.iw_scan import Responder, find_responders
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.settings import IwSettings
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s

TARGETS_PER_REQUEST = 5  # the most that Intel's cards take
MAX_FOUND_TARGETS = 15  # weaker APs add more time to a round than they add accuracy
# A search of all channels stops ranging for seconds, so most cover only those already in use.
SEARCHES_PER_FULL_ONE = 5
RANGING_TIMEOUT_S, SEARCH_TIMEOUT_S = 5.0, 20.0
POLL_S, RETRY_S = 0.1, 1.0
REMEDIES = {
    errno.EPERM: "iw needs CAP_NET_ADMIN: run sudo setcap cap_net_admin+ep on a copy of it, and "
    "name that in iw_path",
    errno.EOPNOTSUPP: "this card or its driver cannot start FTM: use one that can, a phone or "
    "an ESP32",
    errno.ENODEV: "set interface to one that iw dev lists",
    errno.ENETDOWN: "bring the interface up with ip link set",
    errno.EINVAL: "the card refuses a target's channel or options: give iw_targets that it takes",
}
_FAILURE = re.compile(r"command failed: .*\(-(\d+)\)")
_TARGET = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?= .*\bbw=)(?= .*\bcf=)[ -~]+", re.IGNORECASE)


class IwError(FtmError):
    def __init__(self, cause: str, number: int = 0) -> None:
        self.number = number
        super().__init__(f"{cause}: {REMEDIES[number]}" if number in REMEDIES else cause)


class IwSource(LogSource):
    def __init__(self, outlet: Outlet, settings: IwSettings) -> None:
        super().__init__(outlet, "iw", "iw")
        for target in settings.iw_targets:
            if not _TARGET.fullmatch(target):
                example = "02:00:00:00:00:01 bw=80 cf=5180 cf1=5210 asap"
                raise FtmError(f"iw_targets: {target!r} is not a target such as {example}")
        self._settings = settings
        self._responders: list[Responder] = []
        self._searches, self._search_due_s = 0, 0.0

    def why_silent(self) -> str:
        return "iw finds no AP that advertises FTM: turn it on in the APs, or list iw_targets"

    def run(self) -> None:
        while not self._stopping.is_set():
            next_round_s = host_time_s() + self._settings.iw_period
            try:
                if not self._round():
                    next_round_s = host_time_s() + RETRY_S
                self._set_fault("")
            except IwError as error:
                self._set_fault(str(error))
                next_round_s = host_time_s() + RETRY_S
            self._stopping.wait(next_round_s - host_time_s())

    def _round(self) -> bool:
        """Range to every target once. One request that fails does not keep the others from it."""
        targets = list(self._settings.iw_targets) or self._found_targets()
        failure = None
        for start in range(0, len(targets), TARGETS_PER_REQUEST):
            try:
                self._range(targets[start : start + TARGETS_PER_REQUEST])
            except IwError as error:
                failure = error
        if failure:
            raise failure
        return bool(targets)

    def _found_targets(self) -> list[str]:
        if not self._responders or host_time_s() >= self._search_due_s:
            channels = sorted({str(responder.frequency_mhz) for responder in self._responders})
            quick = channels and self._searches % SEARCHES_PER_FULL_ONE
            self._searches += 1
            self._search_due_s = host_time_s() + self._settings.iw_scan_period
            try:
                output = self._iw(SEARCH_TIMEOUT_S, "scan", *(["freq", *channels] if quick else []))
            except IwError as error:
                if error.number != errno.EBUSY:
                    raise
                # Another program is scanning, and the kernel keeps what it finds.
                output = self._iw(SEARCH_TIMEOUT_S, "scan", "dump")
            # An aborted search lists nothing, though the APs are still there.
            self._responders = find_responders(output.decode(errors="replace")) or self._responders
        return [responder.target for responder in self._responders[:MAX_FOUND_TARGETS]]

    def _range(self, targets: list[str]) -> None:
        with tempfile.NamedTemporaryFile("w", prefix="ftm_targets_") as file:
            print(*targets, sep="\n", file=file, flush=True)
            output = self._iw(RANGING_TIMEOUT_S, "measurement", "ftm_request", file.name)
        # Not every card gives the time, so each request is dated by its end, which is now.
        self._start_over()
        scans = self._parse(output + b"\n") + self._parser.finish()
        if not scans:
            self._outlet.send(Scan(DEFAULT_DEVICE, self._outlet.now_s(), blank_ranges(0)))
        for scan in self._stamper.stamped(scans, host_time_s()):
            self._outlet.send(scan)

    def _iw(self, timeout_s: float, *arguments: str) -> bytes:
        command = [self._settings.iw_path, "dev", self._settings.interface, *arguments]
        name = " ".join(command[:4])
        try:
            # In a session of its own, Ctrl-C does not reach it and pass for a failure.
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            cause = f"cannot run {command[0]}: {error.strerror}: install iw, or set iw_path"
            raise IwError(cause) from None
        with process:
            deadline_s = host_time_s() + timeout_s
            while True:
                try:
                    output, errors = process.communicate(timeout=POLL_S)
                    break
                except subprocess.TimeoutExpired:
                    if self._stopping.is_set() or host_time_s() > deadline_s:
                        process.kill()
                        raise IwError(f"{name}: no answer in {timeout_s:g} s") from None
        if process.returncode:
            text = (errors or output).decode(errors="replace").strip()
            failure = _FAILURE.search(text)
            cause = failure[0] if failure else text.partition("\n")[0][:200] or "failed"
            raise IwError(f"{name}: {cause}", int(failure[1]) if failure else 0)
        return output
