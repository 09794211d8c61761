"""What every source is: a thread's worth of work that hands scans to an outlet."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import Counter
from typing import Protocol

from ftm_localization.model.scan import Scan


class Outlet(Protocol):
    """Where a source's scans and complaints go. It is called from the source's thread."""

    def now_s(self) -> float:
        """The time that scans are stamped in."""

    def send(self, scan: Scan) -> None: ...

    def wait_for_backlog(self, at_most: int, stopping: threading.Event) -> None:
        """Block while a reader has more scans than that to process. For sources that can wait."""

    def warn(self, message: str) -> None: ...


class Source(ABC):
    """`run` blocks until `stop` is called from another thread, or the input ends."""

    def __init__(self, outlet: Outlet) -> None:
        self.counts: Counter[str] = Counter()
        self.fault = ""  # what keeps the source from working now, and the remedy
        self._outlet = outlet
        self._stopping = threading.Event()

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def why_silent(self) -> str:
        """What the operator should check while no scan comes, though there is no fault."""

    def stop(self) -> None:
        self._stopping.set()

    def _refuse(self, what: str, message: str) -> None:
        self.counts[what] += 1
        self._outlet.warn(message)

    def _set_fault(self, fault: str) -> None:
        if fault and fault != self.fault and not self._stopping.is_set():
            self._refuse("failures", fault)
        self.fault = fault
