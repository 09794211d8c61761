"""What the three nodes share: a base class, and a main loop that no callback can end."""

from __future__ import annotations

import inspect
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NoReturn

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType  # type: ignore[attr-defined]
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from ftm_localization.errors import FtmError
from ftm_localization.ros.executables import refuse
from ftm_localization.ros.health import Health, Level, health_message
from ftm_localization.ros.parameters import warn_of_unknown_parameters

DIAGNOSTICS_PERIOD_S = 1.0  # REP 107
LOG_PERIOD_S = 5.0  # a fault that comes with every message must not flood the log
FAULT_SHOWN_S = 30.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class FtmNode(Node):
    """A node that reports its health. Subclasses override `diagnose` and `close`."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        # Services take turns, and one that awaits holds up no topic or timer.
        self._service_group = MutuallyExclusiveCallbackGroup()
        self._posted: deque[Callable[[], object]] = deque()
        self._wake = self.create_guard_condition(self._run_posted)
        self.finished = False  # set it to end the process, as SIGINT would
        self._fault_count, self._fault = 0, ""
        self._fault_s = self._fault_logged_s = -FAULT_SHOWN_S
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(DIAGNOSTICS_PERIOD_S, self._publish_diagnostics)

    def diagnose(self) -> list[Health]:
        return []

    def close(self) -> None:
        """Called once after the last callback, while publishers still work."""

    def now_s(self) -> float:
        """ROS time, which is 0 under `use_sim_time` until the first /clock."""
        return float(self.get_clock().now().nanoseconds) * 1e-9

    def default_file(self, suffix: str) -> Path:
        """A file of this node's own under $ROS_HOME."""
        folder = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ftm_localization"
        name = self.get_fully_qualified_name().strip("/").replace("/", "-")
        return folder / f"{name}{suffix}"

    def every(self, period_s: float, callback: Callable[[], object]) -> Timer:
        """Make a timer on the steady clock, which runs whatever /clock does."""
        return self.create_timer(period_s, callback, clock=self._steady_clock)

    def post(self, callback: Callable[[], object]) -> None:
        """Have the executor run a callback. Any thread may call this."""
        self._posted.append(callback)
        self._wake.trigger()

    def serve(self, kind: Any, name: str, handler: Callable[[Any], str | Awaitable[str]]) -> None:
        """Offer a service that answers `success` and `message`, even if its handler raises."""

        async def answer(request: Any, response: Any) -> Any:
            try:
                result = handler(request)
                response.message = await result if inspect.isawaitable(result) else result
                response.success = True
            except FtmError as refusal:
                response.message = str(refusal)
            except Exception as error:
                response.message = repr(error)
                self.report_fault(error)
            return response

        self.create_service(kind, name, answer, callback_group=self._service_group)

    def report_fault(self, error: Exception) -> None:
        """Show an error in the log and in diagnostics, and go on."""
        expected = isinstance(error, FtmError)
        self._fault_count += 1
        self._fault, self._fault_s = str(error) if expected else repr(error), time.monotonic()
        if self._fault_s - self._fault_logged_s >= LOG_PERIOD_S:
            self._fault_logged_s = self._fault_s
            detail = self._fault if expected else "".join(traceback.format_exception(error))
            self.get_logger().error(detail)

    def _run_posted(self) -> None:
        for _ in range(len(self._posted)):
            try:
                self._posted.popleft()()
            except Exception as error:
                self.report_fault(error)

    def _publish_diagnostics(self) -> None:
        report = self.diagnose()
        if self._fault_count:
            recent = time.monotonic() - self._fault_s < FAULT_SHOWN_S
            level, prefix = (Level.WARN, "") if recent else (Level.OK, "earlier: ")
            report.append(
                Health("errors", level, prefix + self._fault, {"count": self._fault_count})
            )
        self._diagnostics.publish(health_message(self, report))


def run(make_node: Callable[[], FtmNode]) -> NoReturn:
    """Spin a node. SIGINT and SIGTERM exit with 0, and an `FtmError` at start-up with 2."""
    stopping: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stopping.append(number))
    # rclpy's own handlers would shut the context down before the node has closed.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor()
    _wake_on_signals(executor)
    try:
        node = make_node()
        warn_of_unknown_parameters(node)
        executor.add_node(node)
        while not (stopping or node.finished):
            try:
                executor.spin_once()
            except Exception as error:
                node.report_fault(error)
        node.close()
        node.destroy_node()
    except FtmError as error:
        refuse(error)
    finally:
        # `ros2 launch` repeats the terminal's SIGINT, which would kill the exiting interpreter.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        rclpy.shutdown(uninstall_handlers=False)
    sys.exit(0)


def _wake_on_signals(executor: SingleThreadedExecutor) -> None:
    """Python runs a signal's handler only once the executor has left its wait."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end)

    def wake() -> None:
        os.read(read_end, 1)
        executor.wake()

    threading.Thread(target=wake, daemon=True).start()
