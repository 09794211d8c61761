"""A managed node, with the bond that Nav2's lifecycle manager expects of one."""

from __future__ import annotations

import uuid
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNodeMixin, LifecycleState, TransitionCallbackReturn

from ftm_localization.errors import FtmError
from ftm_localization.ros.runtime import FtmNode

BOND_TOPIC = "bond"
BOND_TIMEOUT_S = 4.0  # as in Nav2's own servers


class Bond:
    """The manager waits for these heartbeats after it activates a node, and stops Nav2 without."""

    def __init__(self, node: FtmNode, period_s: float) -> None:
        try:
            from bond.msg import Status
        except ImportError:
            raise FtmError(
                "a lifecycle manager's bond needs the ROS package bond: install it, "
                "or set bond_heartbeat_period to 0 here and bond_timeout to 0 in the manager"
            ) from None
        self._node = node
        self._status = Status(
            id=node.get_name(), heartbeat_timeout=BOND_TIMEOUT_S, heartbeat_period=period_s
        )
        self._publisher = node.create_publisher(Status, BOND_TOPIC, 10)
        self._timer = node.every(period_s, self._beat)
        self._timer.cancel()

    def form(self) -> None:
        self._status.instance_id, self._status.active = str(uuid.uuid4()), True
        self._timer.reset()

    def dissolve(self) -> None:
        if self._status.active:
            self._status.active = False
            self._timer.cancel()
            self._beat()

    def _beat(self) -> None:
        self._status.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(self._status)


class ManagedNode(LifecycleNodeMixin, FtmNode):
    """All is checked and built at start-up. Subclasses follow `configured` and `active`."""

    def __init__(self, name: str) -> None:
        FtmNode.__init__(self, name)
        LifecycleNodeMixin.__init__(self)
        self.configured = self.active = False
        self._bond: Bond | None = None

    def start(self, autostart: bool, heartbeat_period_s: float) -> None:
        if autostart:
            self.trigger_configure()
            self.trigger_activate()
        elif heartbeat_period_s:
            self._bond = Bond(self, heartbeat_period_s)

    def stage_changed(self, was_configured: bool) -> None:
        """Called after each transition."""

    def close(self) -> None:
        if self._bond:
            self._bond.dissolve()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._enter(configured=True, active=False)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._enter(configured=True, active=True)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._enter(configured=False, active=False)

    on_deactivate, on_shutdown, on_error = on_configure, on_cleanup, on_cleanup

    def _enter(self, configured: bool, active: bool) -> TransitionCallbackReturn:
        was_configured, self.configured, self.active = self.configured, configured, active
        if self._bond and active:
            self._bond.form()
        elif self._bond:
            self._bond.dissolve()
        self.stage_changed(was_configured)
        return TransitionCallbackReturn.SUCCESS

    def _LifecycleNodeMixin__on_change_state(self, request: Any, response: Any) -> Any:
        """rclpy raises on a transition that the present state lacks, and the caller would hang."""
        try:
            return super()._LifecycleNodeMixin__on_change_state(request, response)  # type: ignore[misc]
        except rclpy_implementation.RCLError:
            response.success = False
            return response
