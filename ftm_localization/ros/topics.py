"""The topics between the nodes: their quality of service, and how they are received."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ftm_localization.formats.messages import scan_from_message
from ftm_localization.model.scan import Scan
from ftm_localization.ros.runtime import FtmNode
from ftm_msgs.msg import RangeScan, ScanReceipt

SCAN_TOPIC = "ftm/scan"
RECEIPT_SUFFIX = "/receipt"
PROGRESS_TOPIC = "ftm/progress"
FLUSH_SERVICE = "ap_learner/flush"
# Two seconds of a hundred phones at ten scans a second.
SCAN_QUEUE_DEPTH = 2000
RECEIPT_DELAY_S = 0.02

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def scan_qos(best_effort: bool = False) -> QoSProfile:
    reliability = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
    return QoSProfile(depth=SCAN_QUEUE_DEPTH, reliability=reliability)


class _NeverScheduled(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class PolledSubscription:
    """For a fast topic. Waking rclpy's executor costs several times what taking a message does."""

    def __init__(self, node: FtmNode, kind: Any, topic: str, qos: QoSProfile) -> None:
        self._subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=_NeverScheduled()
        )
        self._kind, self._depth = kind, qos.depth
        self.topic_name: str = self._subscription.topic_name

    def waiting(self) -> Iterator[Any]:
        """The messages in the queue, the oldest first."""
        for _ in range(self._depth):
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._kind, False)
            if taken is None:
                return
            yield taken[0]


class ScanSubscription:
    """Hands each scan of a topic to a callback, and tells a player how far it has come.

    DDS drops the oldest scans of a full queue, however reliable. The receipts hold a player back.
    """

    def __init__(
        self, node: FtmNode, topic: str, callback: Callable[[Scan], object], best_effort: bool
    ) -> None:
        self._callback = callback
        self._receipt = ScanReceipt(reader=node.get_fully_qualified_name())
        receipt_topic = node.resolve_topic_name(topic) + RECEIPT_SUFFIX
        self._receipts = node.create_publisher(ScanReceipt, receipt_topic, LATCHED)
        # Its first run announces this reader.
        self._timer = node.every(RECEIPT_DELAY_S, self._send_receipt)
        node.create_subscription(RangeScan, topic, self._receive, scan_qos(best_effort))

    def _receive(self, message: RangeScan) -> None:
        self._receipt.device, self._receipt.sequence = message.device, message.sequence
        self._receipt.stamp = message.header.stamp
        if self._receipts.get_subscription_count() and self._timer.is_canceled():
            self._timer.reset()
        self._callback(scan_from_message(message))

    def _send_receipt(self) -> None:
        self._timer.cancel()
        self._receipts.publish(self._receipt)
