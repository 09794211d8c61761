"""The driver as a process, with its phone bridge on a free port."""

import re

from std_msgs.msg import Float32

from ftm_localization.ros.topics import LATCHED, PROGRESS_TOPIC


def port_of(graph, driver):
    return int(graph.until(lambda: re.search(r"phones on \S+:(\d+)", driver.output))[1])


def wait_for_the_end(graph, timeout_s=240):
    """Wait until every reader has processed the whole recording."""
    shares = graph.listen(Float32, PROGRESS_TOPIC, LATCHED)
    graph.until(lambda: shares and shares[-1].data == 1, timeout_s)


def listen_to_running(graph, kind, topic, qos):
    """Listen to a topic, once its publisher is known. Its node's diagnostics show it is matched."""
    messages = graph.listen(kind, topic, qos)
    graph.until(lambda: graph.node.count_publishers(topic))
    graph.health("ranging_driver: source")
    return messages
