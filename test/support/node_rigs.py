"""A simulated site, and a learner or a localizer wired to the probe."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support.ros import values
from tf2_msgs.msg import TFMessage

from ftm_localization.formats.maps.anchors import write_anchors
from ftm_localization.formats.maps.map_file import write_map
from ftm_localization.formats.messages import (
    map_to_message,
    scan_to_message,
    stamp_message,
    stamp_seconds,
)
from ftm_localization.model.ap_map import ApStatus
from ftm_localization.ros.factory import make
from ftm_localization.ros.topics import LATCHED, scan_qos
from ftm_localization.simulation.agent import Agent
from ftm_localization.simulation.radio import Radio
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site
from ftm_msgs.msg import ApMap, RangeScan, ScanReceipt, State

SITE = make_site("hall", aps=8, anchors=4, seed=1)
START_S = 1000.0
EVERY_LATCHED = QoSProfile(depth=1000, durability=LATCHED.durability)
BURST = 200  # scans sent before waiting for the node, well within its queue


def true_map(map_id="site", site=SITE, **changes):
    """The truth in the form of a learned map."""
    aps = tuple(
        replace(ap, status=ApStatus.ANCHOR if ap.survey else ApStatus.LOCATED)
        for ap in site.access_points
    )
    return replace(site.truth, **{"access_points": aps, "map_id": map_id} | changes)


def record(*agents, duration_s=40.0, site=SITE, start_s=START_S, **options):
    """A run in open space, where any fault is the node's and not the multipath's."""
    radio = Radio(clutter=0)
    return simulate(site, agents or [Agent()], duration_s, radio=radio, start_s=start_s, **options)


def stamp_of(message):
    return stamp_seconds(message.header.stamp)


def place_of(pose):
    return np.array([pose.pose.pose.position.x, pose.pose.pose.position.y])


def error_m(pose, track):
    return np.linalg.norm(
        place_of(pose) - track.pose[abs(track.stamp_s - stamp_of(pose)).argmin(), :2]
    )


def map_file(graph, ap_map=None):
    write_map(graph.folder / "true.yaml", ap_map or true_map())
    return graph.folder / "true.yaml"


def anchors_file(graph, site=SITE):
    write_anchors(graph.folder / "anchors.csv", site.anchors.access_points)
    return graph.folder / "anchors.csv"


def status_of(pid):
    """The fields of /proc/PID/stat from the state on, or none where the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def children_of(pid):
    return [
        int(f.name) for f in Path("/proc").glob("[0-9]*") if status_of(f.name)[1:2] == [str(pid)]
    ]


def is_alive(pid):
    """A zombie counts as dead: in a container, nothing may be there to reap it."""
    return status_of(pid)[:1] not in ([], ["Z"])


def kill(process):
    """SIGKILL one node alone, and clear away the shared memory that Fast DDS then leaves."""
    held = [Path(os.path.realpath(fd)) for fd in Path(f"/proc/{process.popen.pid}/fd").iterdir()]
    process.popen.kill()
    process.wait()
    for lock in held:
        if re.fullmatch(r"/dev/shm/fastrtps_[0-9a-f]+_el", str(lock)):
            lock.unlink(missing_ok=True)
            lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)


class Player:
    """Sends scans, and returns once every reader has processed them."""

    def __init__(self, graph, readers=1, topic="ftm/scan"):
        self._graph, self._readers = graph, readers
        self._receipts = graph.listen(ScanReceipt, f"{topic}/receipt", EVERY_LATCHED)
        self.publisher = graph.publisher(RangeScan, topic, scan_qos(), readers)
        self._clock = None
        # Each reader sends a blank receipt as it starts.
        graph.until(lambda: len({receipt.reader for receipt in self._receipts}) >= readers)

    def send(self, scans):
        for start in range(0, len(scans), BURST):
            self._receipts.clear()
            for scan in scans[start : start + BURST]:
                self.publisher.publish(scan_to_message(scan, make))
            self._graph.until(lambda scan=scan: self._readers_at(scan) >= self._readers)

    def greet(self, scan):
        """Repeat a scan until it is through: a killed reader counts as a subscriber for a while."""
        self._receipts.clear()
        message = scan_to_message(scan, make)
        self._graph.until(lambda: self._readers_at(scan) or self.publisher.publish(message))

    def tick(self, now_s):
        self._clock = self._clock or self._graph.publisher(Clock, "/clock")
        self._clock.publish(Clock(clock=stamp_message(now_s, make)))

    def _readers_at(self, scan):
        last = (scan.device, scan.sequence)
        return len({r.reader for r in self._receipts if (r.device, r.sequence) == last})


class Localizer:
    """Follows the true map as a file, unless `map` says otherwise."""

    def __init__(self, graph, **parameters):
        self._graph, self._maps = graph, None
        self.poses = graph.listen(PoseWithCovarianceStamped, "ftm/pose")
        self.states = graph.listen(State, "ftm/state", EVERY_LATCHED)
        self.tf = graph.listen(TFMessage, "/tf")
        if "map" not in parameters:
            parameters["map"] = map_file(graph)
        self.process = graph.start("ekf_localizer", **parameters)
        self.player = Player(graph)
        graph.until(lambda: self.states and graph.node.count_publishers("ftm/pose"))

    @property
    def transforms(self):
        return [transform for message in self.tf for transform in message.transforms]

    def track(self, scans):
        """Send scans, and return the last one's pose."""
        self.poses.clear()
        self.player.send(scans)
        end_s = scans[-1].stamp_s
        self._graph.until(lambda: self.poses and abs(stamp_of(self.poses[-1]) - end_s) < 1e-6)
        return self.poses[-1]

    def until_state(self, state):
        self.states.clear()
        return self._graph.until(lambda: [s for s in self.states if s.state == state])[0]

    def offer(self, ap_map):
        """Broadcast a map as a learner would."""
        self._maps = self._maps or self._graph.publisher(ApMap, "ftm/ap_map", LATCHED)
        self._maps.publish(map_to_message(ap_map, make))

    def give(self, ap_map):
        """Broadcast a map, and wait until it is in use."""
        self.offer(ap_map)
        wanted = (ap_map.map_id, ap_map.revision)
        self._graph.until(lambda: (self.states[-1].map_id, self.states[-1].map_revision) == wanted)

    def end_broadcast(self):
        self._graph.node.destroy_publisher(self._maps)
        self._maps = None


class Learner:
    """Learns from the site's anchors into site/map.yaml, unless the parameters say otherwise."""

    def __init__(self, graph, site=SITE, **parameters):
        self._graph, self.path = graph, graph.folder / "site" / "map.yaml"
        self._parameters = {"anchors": anchors_file(graph, site), "map": self.path}
        self._parameters |= {"stop_timeout": 0.0} | parameters
        self.maps = graph.listen(ApMap, "ftm/ap_map", EVERY_LATCHED)
        self.start()

    def start(self):
        self.maps.clear()
        self.process = self._graph.start("ap_learner", **self._parameters)
        self._graph.until(lambda: self.maps)

    def call(self, name, kind=Trigger, **fields):
        return self._graph.call(kind, f"ap_learner/{name}", **fields)

    def do(self, name, kind=Trigger, **fields):
        answer = self.call(name, kind, **fields)
        assert answer.success, answer.message
        return answer.message

    def solvers(self):
        return children_of(self.process.popen.pid)

    def ranges_held(self):
        return int(values(self._graph.health("ap_learner: solver"))["ranges held"])
