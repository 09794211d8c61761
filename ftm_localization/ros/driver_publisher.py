"""Publishing scans, and holding a recording back until its readers can take more."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

from rclpy.qos import DurabilityPolicy, QoSProfile

from ftm_localization.formats.messages import scan_to_message
from ftm_localization.model.scan import Scan
from ftm_localization.ros.factory import make
from ftm_localization.ros.runtime import FtmNode
from ftm_localization.ros.topics import RECEIPT_SUFFIX, SCAN_TOPIC, scan_qos
from ftm_localization.sources.window import Window
from ftm_msgs.msg import RangeScan, ScanReceipt

POLL_S = 0.1
# A reader that has scans waiting and takes none for this long is hung or cut off.
PATIENCE_S = 30.0
RECEIPTS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class ScanPublisher:
    """Any thread may use it, but for the waits: those must leave the executor free."""

    def __init__(self, node: FtmNode, best_effort: bool, read_receipts: bool) -> None:
        self._node = node
        self._window = Window()
        self._receipt_came = threading.Condition()
        self._receipt_topic = node.resolve_topic_name(SCAN_TOPIC) + RECEIPT_SUFFIX
        if read_receipts:
            node.create_subscription(ScanReceipt, self._receipt_topic, self._acknowledge, RECEIPTS)
        self._publisher = node.create_publisher(RangeScan, SCAN_TOPIC, scan_qos(best_effort))

    @property
    def subscribers(self) -> int:
        return int(self._publisher.get_subscription_count())

    def publish(self, scan: Scan) -> None:
        message = scan_to_message(scan, make)
        stamp = message.header.stamp
        with self._receipt_came:
            self._window.record((message.device, message.sequence, stamp.sec, stamp.nanosec))
        self._publisher.publish(message)

    def wait_for_readers(self, count: int, names: Sequence[str], stopping: threading.Event) -> None:
        """Block until enough subscribers have come, the named nodes among them."""

        def ready() -> bool:
            with self._receipt_came:
                readers = set(self._window.taken)
            return (
                self.subscribers >= max(count, len(readers))
                and self._present() <= readers
                and set(names) <= {reader.rpartition("/")[2] for reader in readers}
            )

        while not ready() and not stopping.wait(POLL_S):
            self._drop_absent()

    def wait_for_backlog(self, at_most: int, stopping: threading.Event) -> None:
        with self._receipt_came:
            deadline_s, backlog = time.monotonic() + PATIENCE_S, self._window.backlog
            while self._window.backlog > at_most and not stopping.is_set():
                if not self._receipt_came.wait(POLL_S):
                    self._drop_absent()
                if self._window.backlog < backlog:
                    deadline_s, backlog = time.monotonic() + PATIENCE_S, self._window.backlog
                elif time.monotonic() > deadline_s:
                    self._drop_slowest()

    def _acknowledge(self, receipt: ScanReceipt) -> None:
        with self._receipt_came:
            if not receipt.device or receipt.reader not in self._window.taken:
                self._window.join(receipt.reader)
            scan = (receipt.device, receipt.sequence, receipt.stamp.sec, receipt.stamp.nanosec)
            self._window.acknowledge(receipt.reader, scan)
            self._receipt_came.notify()

    def _present(self) -> set[str]:
        publishers = self._node.get_publishers_info_by_topic(self._receipt_topic)
        return {f"{info.node_namespace.rstrip('/')}/{info.node_name}" for info in publishers}

    def _drop_absent(self) -> None:
        with self._receipt_came:
            if self._node.count_publishers(self._receipt_topic) < len(self._window.taken):
                for reader in set(self._window.taken) - self._present():
                    del self._window.taken[reader]

    def _drop_slowest(self) -> None:
        taken = self._window.taken
        slowest = min(taken, key=taken.__getitem__)
        del taken[slowest]
        self._node.get_logger().warning(
            f"{slowest} has taken no scan for {PATIENCE_S:g} s: playing on without it"
        )
