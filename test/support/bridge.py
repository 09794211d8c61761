"""A phone bridge on a free port, and connections to it."""

import json
import socket

from support.outlet import Collector, running

from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.settings import BridgeSettings


class Rig(Collector):
    def __init__(self, stack, **settings):
        super().__init__()
        self._stack = stack
        self.bridge = stack.enter_context(
            running(PhoneBridge(self, BridgeSettings(port=0, **settings)))
        )

    def connect(self, *lines):
        phone = socket.create_connection(("127.0.0.1", self.bridge.port), 30)
        phone.sendall(b"".join(lines))
        return self._stack.enter_context(phone)

    def say(self, *lines):
        """Send lines on a connection of their own, and give the reason if it is refused."""
        with self.connect(*lines) as phone:
            phone.shutdown(socket.SHUT_WR)
            return refusal(phone)


def refusal(phone):
    answer = phone.makefile().readline()
    return answer and json.loads(answer)["error"]
