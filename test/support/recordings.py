"""Small recordings and files for the tests of formats."""

import dataclasses

import numpy as np

from ftm_localization.formats.recording import read_recording
from ftm_localization.model.bssid import bssid_text
from ftm_localization.model.scan import Scan, blank_ranges, ranges_of

A, B, C = (f"0a:1b:2c:3d:4e:{n:02x}" for n in (0x5F, 0x60, 0x61))
HEADER = "time_s,device,bssid,range_m,std_m,rssi_dbm"


def saved(folder, text, name="ranges.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_text(folder, text, **options):
    return read_recording([saved(folder, text)], **options)


def walk_rows(rounds=20, start_s=0.0, device="cart", aps=(A, B, C), first_m=3.0):
    """CSV rows: a round each half second, with its ranges 20 ms apart."""
    return [
        f"{start_s + 0.5 * n + 0.02 * k:.2f},{device},{ap},{first_m + k + n / 8:.3f},0.25,{-50 - k}"
        for n in range(rounds)
        for k, ap in enumerate(aps)
    ]


def table(rows, header=HEADER):
    return "\n".join([header, *rows]) + "\n"


def listed(scans, *names):
    """Each range as a tuple of these columns, with None for NaN and floats rounded."""
    ranges = ranges_of(scans)
    columns = [
        map(bssid_text, ranges[name].tolist())
        if name == "bssid"
        else (None if np.isnan(value) else round(value, 4) for value in ranges[name].tolist())
        for name in names
    ]
    return list(zip(*columns))


def content(scans, *ignored):
    """All that scans hold, in a form in which NaN equals NaN."""
    names = [field.name for field in dataclasses.fields(Scan) if field.name not in ignored]
    return [
        repr([s.ranges.tolist() if name == "ranges" else getattr(s, name) for name in names])
        for s in scans
    ]


def full_scan(sequence=0, device="cart"):
    """A scan in which every field has a value of its own, and a failure."""
    ranges = blank_ranges(2)
    stamp_s = 1_750_000_000.125 + sequence
    ranges[0] = (
        *(stamp_s - 0.0625, 0x0A1B2C3D4E5F, 0, -0.375, 0.5, -61, 8, 7, 5180, 80, False),
        *(1.5, 2.5, 0.25, 500_000.125, 5_400_000.5, -1.0),
    )
    ranges[["stamp_s", "bssid", "status", "odom_x", "odom_y", "odom_yaw"]][1] = (
        *(stamp_s, 0x0A1B2C3D4E60, 2),
        *(1.75, 2.5, 0.25),
    )
    return Scan(
        device, stamp_s, ranges, "run-1", sequence, (1.75, 2.5, 0.25), 3, (0.25, -0.5), 0.75
    )
