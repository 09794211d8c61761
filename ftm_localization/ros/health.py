"""How a node tells the operator what is wrong and what to do (REP 107)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Health:
    """One line of diagnostics, published under the name `NODE: name`."""

    name: str
    level: Level
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


def health_message(node: Node, report: list[Health]) -> DiagnosticArray:
    owner = node.get_fully_qualified_name()
    message = DiagnosticArray()
    message.header.stamp = node.get_clock().now().to_msg()
    message.status = [
        DiagnosticStatus(
            level=bytes([health.level]),
            name=f"{owner.lstrip('/')}: {health.name}",
            message=health.message,
            hardware_id=owner,
            values=[KeyValue(key=key, value=str(value)) for key, value in health.values.items()],
        )
        for health in report
    ]
    return message
