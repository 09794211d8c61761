"""The long runs of the nodes, at a small size."""

import pytest

from benchmarks import soak_fleet, soak_kills


def test_kills_leave_files_that_load_and_no_solver(tmp_path):
    figures = soak_kills.soak(tmp_path, kills=4)
    assert figures.unloadable == []
    assert (figures.kills, figures.orphans, figures.evidence_shrank) == (4, 0, 0)
    assert figures.ranges_held > 0


def test_a_fleet_keeps_its_tf_through_a_restart_and_a_partition(tmp_path):
    if not soak_fleet.can_make_namespaces():
        pytest.skip("network namespaces need root and iproute2")
    figures = soak_fleet.soak(tmp_path, pause_s=2.0, partition_s=4.0)
    assert min(figures.transforms_without_learner + figures.transforms_in_partition) > 0
    assert figures.same_map_id
