"""A robot's own Wi-Fi card, through the `iw` command."""

from __future__ import annotations

import errno
import math
import re
import tempfile

from ftm_localization.errors import FtmError
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.scan import DEFAULT_DEVICE, Scan, blank_ranges, ranges_of
from ftm_localization.sources.iw_command import IwError, run_iw
from ftm_localization.sources.iw_scan import Responder, find_responders
from ftm_localization.sources.log_source import LogSource
from ftm_localization.sources.rota import Rota
from ftm_localization.sources.settings import IwSettings
from ftm_localization.sources.source import Outlet
from ftm_localization.sources.stamping import host_time_s

TARGETS_PER_REQUEST = 5  # the most that Intel's cards take
NEAREST, ROUND_SIZE = 6, 10
# A search of all channels takes the card off the robot's own link for seconds. The others cover
# only the responders' channels, or read what other programs' searches have left.
SEARCHES_PER_FULL_ONE = 5
RANGING_TIMEOUT_S, SEARCH_TIMEOUT_S = 5.0, 20.0
RETRY_S = 1.0
# Which channels a card may use changes as it learns what country it is in.
REFUSAL_S = 600.0
_REFUSALS = (errno.EINVAL, errno.ERANGE)
_TARGET = re.compile(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?= .*\bbw=)(?= .*\bcf=)[ -~]+", re.IGNORECASE)


class IwSource(LogSource):
    def __init__(self, outlet: Outlet, settings: IwSettings) -> None:
        super().__init__(outlet, "iw", "iw")
        for target in settings.iw_targets:
            if not _TARGET.fullmatch(target):
                example = "02:00:00:00:00:01 bw=80 cf=5180 cf1=5210 asap"
                raise FtmError(f"iw_targets: {target!r} is not a target such as {example}")
        self._settings = settings
        self._rota = Rota(NEAREST, ROUND_SIZE)
        self._request_size = TARGETS_PER_REQUEST
        self._refused_until_s: dict[str, float] = {}
        self._last_refusal = ""
        self._responders: list[Responder] = []
        self._searches, self._search_due_s = 0, 0.0
        self._search_failure: IwError | None = None

    def why_silent(self) -> str:
        if self._search_failure:
            return str(self._search_failure)
        if not self._searches:
            return "iw has not answered yet"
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
        """Range to those whose turn it is. One request that fails does not hold up the others."""
        known, now_s = list(self._settings.iw_targets) or self._found_targets(), host_time_s()
        self._refused_until_s = {t: s for t, s in self._refused_until_s.items() if s > now_s}
        self._rota.update(target for target in known if target not in self._refused_until_s)
        targets, size, failure = self._rota.next_round(), self._request_size, None
        if known and not targets:
            raise IwError(f"the card refuses every target, such as {self._last_refusal}")
        for start in range(0, len(targets), size):
            try:
                self._range_or_sort_out(targets[start : start + size])
            except IwError as error:
                failure = error
        if failure:
            raise failure
        return bool(targets)

    def _found_targets(self) -> list[str]:
        if host_time_s() >= self._search_due_s:
            try:
                found, self._search_failure = find_responders(self._search()), None
            except IwError as error:
                if self._stopping.is_set() or (error.number and not self._responders):
                    raise  # a refused search has cost no air time, and is tried again soon
                found, self._search_failure = [], error
                self._refuse("failed searches", str(error))
            self._searches += 1
            self._search_due_s = host_time_s() + self._settings.iw_scan_period
            # An aborted search lists nothing, though the APs are still there.
            self._responders = found or self._responders
        return [responder.target for responder in self._responders]

    def _search(self) -> str:
        def scan(*arguments: str) -> str:
            output = run_iw(self._settings, ["scan", *arguments], SEARCH_TIMEOUT_S, self._stopping)
            return output.decode(errors="replace")

        channels = sorted({str(responder.frequency_mhz) for responder in self._responders})
        quick = ["freq", *channels] if channels else ["dump"]
        try:
            return scan(*quick) if self._searches % SEARCHES_PER_FULL_ONE else scan()
        except IwError as error:
            if error.number != errno.EBUSY:
                raise
        return scan("dump")  # another program is scanning, and the kernel keeps what it finds

    def _range_or_sort_out(self, targets: list[str]) -> bool:
        """Whether the card took them. One bad target makes it refuse all, so then ask for each."""
        try:
            self._range(targets)
            return True
        except IwError as error:
            if error.number not in _REFUSALS:
                raise
            if len(targets) == 1:
                self._refused_until_s[targets[0]] = host_time_s() + REFUSAL_S
                self._last_refusal = f"{targets[0]}: {error}"
                self._refuse("refused targets", f"the card refuses {self._last_refusal}")
                return False
        taken = [self._range_or_sort_out([target]) for target in targets]
        if all(taken):  # so they were too many
            self._request_size = len(targets) - 1
        return False

    def _range(self, targets: list[str]) -> None:
        with tempfile.NamedTemporaryFile("w", prefix="ftm_targets_") as file:
            print(*targets, sep="\n", file=file, flush=True)
            arguments = ["measurement", "ftm_request", file.name]
            output = run_iw(self._settings, arguments, RANGING_TIMEOUT_S, self._stopping)
        # Not every card gives the time, so each request is dated by its end, which is now.
        self._start_over()
        scans = self._parse(output + b"\n") + self._parser.finish()
        range_m = dict(ranges_of(scans)[["bssid", "range_m"]].tolist())
        for target in targets:
            self._rota.note(target, range_m.get(bssid_number(target.split()[0]), math.nan))
        if not scans:
            self._outlet.send(Scan(DEFAULT_DEVICE, self._outlet.now_s(), blank_ranges(0)))
        for scan in self._stamper.stamped(scans, host_time_s()):
            self._outlet.send(scan)
