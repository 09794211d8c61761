"""Real nodes as processes in a ROS domain of their own, and a probe that talks to them."""

import contextlib
import os
import signal
import subprocess
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from ftm_localization.ros.processes import node_command, private_domain

# A wait ends as soon as its condition holds, so only a failing test pays for this.
PATIENCE_S = 90.0
POLL_S = 0.02


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, log, stdin=subprocess.DEVNULL):
        self.name, self._log = log.stem, log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command, stdin=stdin, stdout=output, stderr=output, start_new_session=True
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait(self, timeout_s=PATIENCE_S):
        return self.popen.wait(timeout_s)

    def stop(self, number=signal.SIGINT):
        """Signal the whole group, as Ctrl-C does, and return the exit status."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)
        return self.wait()


class Graph:
    """Starts nodes and probes them. Whatever still runs at the end is stopped."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self._statuses = None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.domain = stack.enter_context(private_domain())
            os.environ["ROS_HOME"] = str(self.folder / "ros_home")
            context = rclpy.Context()
            context.init(args=[], domain_id=self.domain)
            stack.callback(context.shutdown)
            self.node = Node("probe", context=context, start_parameter_services=False)
            stack.callback(self.node.destroy_node)
            self._executor = SingleThreadedExecutor(context=context)
            self._executor.add_node(self.node)
            stack.callback(self._executor.shutdown)
            stack.callback(self._stop_all)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self, executable, *, remap=None, prefix=(), stdin=subprocess.DEVNULL, **parameters):
        """Start a node. `remap` takes `__ns` and `__node` too; `prefix` wraps the command."""
        rules = [part for rule in (remap or {}).items() for part in ("-r", ":=".join(rule))]
        command = [*prefix, *node_command(executable, parameters), *rules]
        return self.run(command, executable, stdin)

    def run(self, command, name, stdin=subprocess.DEVNULL):
        log = self.folder / f"{name}{len(self.processes)}.log"
        self.processes.append(Process(command, log, stdin))
        return self.processes[-1]

    def listen(self, kind, topic, qos=1000):
        """Return a list that grows by the topic's messages while the probe waits."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def publisher(self, kind, topic, qos=1000, subscribers=1):
        """Return a publisher, once it has its subscribers."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(lambda: publisher.get_subscription_count() >= subscribers)
        return publisher

    def call(self, kind, name, timeout_s=PATIENCE_S, **fields):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = None
        # Fast DDS drops a response that is ready before the server has discovered the client.
        while not (answer and answer.done()):
            answer, dropped = client.call_async(kind.Request(**fields)), self._dropped_responses()
            self.until(
                lambda a=answer, d=dropped: a.done() or self._dropped_responses() > d, timeout_s
            )
        self.node.destroy_client(client)
        return answer.result()

    def _dropped_responses(self):
        return sum(process.output.count("failed to send response") for process in self.processes)

    def until(self, condition, timeout_s=PATIENCE_S):
        """Spin until the condition gives something true, and return that."""
        deadline_s = time.monotonic() + timeout_s
        while not (result := condition()):
            if time.monotonic() > deadline_s:
                outputs = "".join(f"\n--- {p.name}\n{p.output[-3000:]}" for p in self.processes)
                raise TimeoutError(f"still waiting after {timeout_s:g} s{outputs}")
            self._executor.spin_once(timeout_sec=POLL_S)
        return result

    def spin(self, duration_s):
        end_s = time.monotonic() + duration_s
        self.until(lambda: time.monotonic() >= end_s, duration_s + PATIENCE_S)

    def health(self, name, condition=lambda status: True, timeout_s=PATIENCE_S):
        """Wait for new diagnostics named like `ap_learner: map` that meet the condition."""
        if self._statuses is None:
            self._statuses = self.listen(DiagnosticArray, "/diagnostics", 50)
        self._statuses.clear()

        def matching():
            statuses = (status for array in self._statuses for status in array.status)
            return next((s for s in statuses if s.name == name and condition(s)), None)

        return self.until(matching, timeout_s)

    def _stop_all(self):
        # A killed node would leave its shared-memory segments behind.
        for process in self.processes:
            if process.running:
                os.killpg(process.popen.pid, signal.SIGTERM)
        for process in self.processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.stop(signal.SIGKILL)


def values(status):
    """The key-value pairs of a diagnostic status."""
    return {pair.key: pair.value for pair in status.values}
