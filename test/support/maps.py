"""A map in which every field has a value of its own. The released map file holds this one."""

import numpy as np

from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.error_model import ErrorModel
from ftm_localization.model.multipath import MultipathLayer

EAST_M, NORTH_M = 691_234.567891, 5_334_567.123456


def full_map():
    return ApMap(
        access_points=(
            anchor("10:20:30:40:50:11", EAST_M, NORTH_M, 2.4, 'Büro: "north", 1e3'),
            AccessPoint(
                "0a:00:00:00:00:02",
                ApStatus.SUSPECT,
                (EAST_M + 10, NORTH_M),
                3.0,
                (0.25, -1e-05, 0.5),
                -0.125,
                "no",
                survey=(EAST_M + 20, NORTH_M),
                last_heard_s=1_750_000_000.25,
            ),
            AccessPoint(
                "0a:00:00:00:00:03", ApStatus.AMBIGUOUS, (1.0, 2.0), alternative=(1.0, -2.0)
            ),
            AccessPoint("0a:00:00:00:00:04", ApStatus.MOVED, previous=(3.0, 4.0)),
            AccessPoint("0a:00:00:00:00:05", ApStatus.LOCATED, (0.0, 0.0), 0.0, vanished=True),
            AccessPoint("0a:00:00:00:00:06", mobile=True),
        ),
        devices=(
            Device("007", Calibration((-1.5, 0.97, -0.002), (1.0, 45.0)), 0.1, 1.25, 0.3, False),
            Device("phone"),
        ),
        error_model=ErrorModel(
            (0.0, 20.0), (0.4, 0.6), (0.0, 3.0), ((0.9, 0.1), (0.5, 0.5)), 0.5, 0.3
        ),
        multipath=MultipathLayer(
            1.5,
            np.array([0x0A0000000002, 0x0A0000000002, 0x0A0000000005], np.uint64),
            np.array([[460_823, 3_556_378], [460_824, 3_556_378], [460_820, 3_556_380]]),
            np.array([1.5, -0.25, 8.0]),
            np.array([0.5, 0.25, 3.0]),
            np.array([1.0, 0.2, 0.6]),
        ),
        frame_id="utm",
        map_id="12e45678",
        revision=41,
        stamp_s=1_750_000_001.5,
        warnings=("Only two anchors: add a third, off their line.",),
    )
