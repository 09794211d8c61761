"""Flow control: how far a sender is ahead of the slowest reader that sends receipts."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable

# Far below a reader's queue, and enough to keep it busy between two receipts.
WINDOW_SCANS = 200


class Window:
    """Counts the scans sent, and those that each reader has processed."""

    def __init__(self) -> None:
        self.taken: dict[str, int] = {}  # by reader; one that is removed is no longer waited for
        self._sent = 0
        self._recent: deque[Hashable] = deque(maxlen=2 * WINDOW_SCANS)  # the newest first

    @property
    def backlog(self) -> int:
        return self._sent - min(self.taken.values(), default=self._sent)

    def record(self, scan: Hashable) -> None:
        self._sent += 1
        self._recent.appendleft(scan)

    def join(self, reader: str) -> None:
        """A new or restarted reader is owed only the scans from now on."""
        self.taken[reader] = self._sent

    def acknowledge(self, reader: str, scan: Hashable) -> None:
        if scan in self._recent:
            self.taken[reader] = self._sent - self._recent.index(scan)
