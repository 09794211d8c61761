"""Run a tracker over a simulated recording, and score it against the truth."""

from dataclasses import dataclass, replace

import numpy as np

from ftm_localization.evaluation import positions_at
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.pose_history import wrapped
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.site import make_site
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.tracker import Tracker

CHI2_95 = 5.99
HALL = make_site("hall", aps=8, seed=1)
PHONE = Agent(calibration=Calibration())
ROBOT = robot(calibration=Calibration())


def map_of(site):
    """The true APs, with the two usual devices known."""
    return replace(site.truth, devices=(Device(PHONE.device), Device(ROBOT.device)), map_id="a")


def tracker_for(agent, ap_map):
    tracker = Tracker(agent.device, TrackerSettings(), use_odometry=agent.base != "walker")
    tracker.set_map(ap_map)
    return tracker


def edited(scans, **columns):
    """Set columns of every scan's ranges, each by a function of those ranges."""
    changed = []
    for scan in scans:
        ranges = scan.ranges.copy()
        for name, value_of in columns.items():
            ranges[name] = value_of(scan.ranges)
        changed.append(replace(scan, ranges=ranges))
    return changed


@dataclass
class Track:
    poses: list
    truth: object

    def between(self, start_s, end_s=np.inf):
        return Track([p for p in self.poses if start_s <= p.stamp_s < end_s], self.truth)

    def column(self, name):
        assert self.poses
        return np.array([getattr(pose, name) for pose in self.poses])

    @property
    def position(self):
        return np.column_stack([self.column("x"), self.column("y")])

    @property
    def offset_m(self):
        return self.position - positions_at(self.truth, self.column("stamp_s"))

    @property
    def error_m(self):
        return np.hypot(*self.offset_m.T)

    @property
    def yaw_error(self):
        true = np.interp(
            self.column("stamp_s"), self.truth.stamp_s, np.unwrap(self.truth.pose[:, 2])
        )
        return np.abs(wrapped(self.column("yaw") - true))

    @property
    def sigma_m(self):
        return np.sqrt(np.trace(self.column("covariance")[:, :2, :2], axis1=1, axis2=2))

    @property
    def inside_95(self):
        information = np.linalg.inv(self.column("covariance")[:, :2, :2])
        return np.mean(
            np.einsum("ni,nij,nj->n", self.offset_m, information, self.offset_m) < CHI2_95
        )

    @property
    def states(self):
        return {pose.state.value for pose in self.poses}


def follow(tracker, run, scans=None):
    """Feed the run's scans, or an altered copy of them."""
    poses = [tracker.update(scan) for scan in (run.scans if scans is None else scans)]
    return Track([pose for pose in poses if pose], run.tracks[tracker.device])
