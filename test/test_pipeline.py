"""Whole recordings are tracked causally and repeatably."""

import numpy as np

from ftm_localization.evaluation import pose_errors
from ftm_localization.pipeline import locate, replay
from ftm_localization.simulation.agent import Agent, robot
from ftm_localization.simulation.run import simulate
from ftm_localization.simulation.site import make_site

SITE = make_site(aps=6)
RUN = simulate(SITE, [Agent(), robot()], 40)


def rows(poses):
    return [(pose.stamp_s, pose.device, pose.x, pose.y) for pose in poses]


def test_locate_follows_a_phone_and_a_robot_and_reports_its_progress():
    shares = []
    poses = locate(RUN.scans, SITE.truth, progress=shares.append)
    assert {pose.device for pose in poses} == {"phone", "robot"}
    assert np.median(pose_errors(poses, RUN.tracks)) < 1.5
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_replayed_pose_depends_on_no_later_scan():
    ap_map, whole = replay(RUN.scans, SITE.anchors)
    _, cut = replay(RUN.scans[:120], SITE.anchors)
    assert ap_map.revision > 1
    assert len(cut) > 80
    assert rows(whole)[: len(cut)] == rows(cut)
