"""A solve: a pure function from a snapshot to a solution."""

from __future__ import annotations

from functools import cache

from threadpoolctl import ThreadpoolController

from ftm_localization.learning.floors.building import learn_building
from ftm_localization.learning.joint import learn_joint
from ftm_localization.learning.snapshot import Snapshot, Solution


def solve(snapshot: Snapshot) -> Solution:
    settings = snapshot.settings
    if not len(snapshot.evidence.ranges):
        return Solution(snapshot.generation, snapshot.current, snapshot.faults)
    with _thread_pools("joint").limit(limits=settings.threads):
        return learn_building(snapshot, learn_joint if settings.method == "joint" else _by_paper)


def _by_paper(snapshot: Snapshot) -> Solution:
    from ftm_localization.learning.paper.method import learn_paper

    settings = snapshot.settings
    with _thread_pools("paper").limit(limits=settings.threads):
        ap_map = learn_paper(snapshot.evidence, snapshot.current, settings, snapshot.final)
    return Solution(snapshot.generation, ap_map, snapshot.faults)


@cache
def _thread_pools(method: str) -> ThreadpoolController:
    """The pools of the libraries that the method has loaded. Finding them takes milliseconds."""
    return ThreadpoolController()
