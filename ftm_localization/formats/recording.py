"""Reading recordings, in any format and any number of files, as scans."""

from __future__ import annotations

import gc
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ftm_localization.errors import InputError
from ftm_localization.formats.bags.bag_scans import is_bag, read_bags
from ftm_localization.formats.limits import check_counts
from ftm_localization.formats.ranges.logs import LogReader
from ftm_localization.formats.ranges.rows import Rows, joined_rows, rows_of
from ftm_localization.formats.ranges.runs import (
    Run,
    in_playing_order,
    next_start_s,
    overlap,
    runs_of,
)
from ftm_localization.formats.ranges.units import check_ranges, check_times
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.tables.pose_csv import read_poses
from ftm_localization.formats.text import line_blocks, located, open_text
from ftm_localization.model.odometry import join_poses, with_empty_scans
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.pose_history import MAX_GAP_S, PoseHistory
from ftm_localization.model.scan import DEFAULT_DEVICE, Scan

_log = logging.getLogger(__name__)


def read_recording(
    paths: Sequence[Path | str],
    *,
    format: str | None = None,
    odometry: Path | None = None,
    poses: Path | None = None,
    settings: DeviceSettings = DeviceSettings(),
) -> list[Scan]:
    """Read logs and bags, or standard input for "-", and join odometry and reference poses.

    Scans come in order of time, except that recordings in which one device overlaps itself come
    one after the other, each with its own run id.
    """
    bags = [path for path in paths if format == "bag" or (not format and is_bag(path))]
    with _without_collection():
        logs = [_read_log(path, format, settings) for path in paths if path not in bags]
        with located(", ".join(map(str, paths))):
            runs = runs_of(logs) + read_bags([Path(path) for path in bags], settings)
            _check_devices(sorted({run[0].device for run in runs}), settings.device)
        odometry_of = _owners(runs, odometry, settings, need_yaw=True)
        reference_of = _owners(runs, poses, settings, need_yaw=False)
        for index in odometry_of.keys() | reference_of.keys():
            run, driven = runs[index], odometry_of.get(index)
            run = with_empty_scans(run, driven, next_start_s(run, runs)) if driven else run
            runs[index] = join_poses(run, driven, reference_of.get(index))
        return list(map(settings.on_floor, in_playing_order(runs)))


def _check_devices(devices: Sequence[str], chosen: str) -> None:
    """A mistyped name would leave the device's height and antenna unused, without a word."""
    check_counts(devices=len(devices))
    if chosen and chosen not in devices:
        raise InputError(f"has no ranges of the device {chosen}, only of {', '.join(devices[:5])}")


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes many objects and no cycles, and the search for cycles would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # count the new objects as old, so that none is searched now
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def _read_log(path: Path | str, format: str | None, settings: DeviceSettings) -> tuple[Rows, bool]:
    log = LogReader(format, settings.columns)
    with open_text(path) as stream:
        parts = [rows_of([])]
        devices: set[str] = set()
        for block in line_blocks(stream):
            text, first_line = log.without_preamble(*block)
            whole, _, unended = text.rpartition("\n")
            if unended.strip() and log.reader and log.reader.is_cut_short(unended):
                line = first_line + text.count("\n")
                _log.warning("%s:%d: is cut short, and is passed over", path, line)
                text = whole
            parts.append(log.read(text, first_line) if text else rows_of([]))
            devices.update(origin.device for origin in parts[-1].origins)
            check_counts(devices=len(devices))
        if log.reader is None:
            raise InputError(log.fault() if len(parts) > 1 else "is empty")
        rows = joined_rows([*parts, log.reader.flush()])
        if not len(rows):
            raise InputError("holds no ranges")
        check_ranges(rows)
        check_times(rows, log.reader.time_unit_is_stated)
    origins = [settings.applied(origin) for origin in rows.origins]
    return Rows(rows.columns, rows.origin, origins), log.reader.boot_clock


def _owners(
    runs: Sequence[Run], path: Path | None, settings: DeviceSettings, need_yaw: bool
) -> dict[int, PoseHistory]:
    """Read a file of poses, and find the runs that they belong to."""
    if path is None:
        return {}
    owned: dict[int, PoseHistory] = {}
    with located(path):
        devices = sorted({run[0].device for run in runs})
        if need_yaw:
            poses = read_poses(path, True, settings.odom_columns, "--odom-columns")
        else:
            poses = read_poses(path, False, settings.pose_columns, "--pose-columns")
        for device, series in _named(poses, devices, settings).items():
            history = PoseHistory.of(series, need_yaw)
            if history is None:
                raise InputError(f"has no complete pose for {device}")
            own = {i: run for i, run in enumerate(runs) if run[0].device == device}
            start_s, end_s = history.stamp_s[0] - MAX_GAP_S, history.stamp_s[-1] + MAX_GAP_S
            met = [i for i, r in own.items() if r[0].stamp_s <= end_s and start_s <= r[-1].stamp_s]
            if not met:
                run = next(iter(own.values()))
                raise InputError(
                    f"its times, {history.stamp_s[0]:.1f} to {history.stamp_s[-1]:.1f} s, miss "
                    f"the ranges', {run[0].stamp_s:.1f} to {run[-1].stamp_s:.1f} s: "
                    "use one clock and unit"
                )
            if any(overlap(own[i], own[j]) for i in met for j in met if i < j):
                raise InputError(
                    f"fits several recordings of {device} that overlap in time: "
                    "first join each to its own poses with ftm convert"
                )
            owned |= dict.fromkeys(met, history)
    return owned


def _named(
    poses: Mapping[str, PoseSeries], devices: Sequence[str], settings: DeviceSettings
) -> dict[str, PoseSeries]:
    """Match poses to the devices of the ranges. Either side may leave out a lone device's name."""
    if matched := {device: poses[device] for device in devices if device in poses}:
        return matched
    if len(poses) == 1 and (DEFAULT_DEVICE in poses or list(devices) == [DEFAULT_DEVICE]):
        (series,) = poses.values()
        if settings.device in devices or len(devices) == 1:
            return {settings.device if settings.device in devices else devices[0]: series}
    raise InputError(
        f"its poses are of {', '.join(list(poses)[:5])} and the ranges of "
        f"{', '.join(devices[:5])}: give both the same name in a device column"
    )
