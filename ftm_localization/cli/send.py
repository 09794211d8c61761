"""ftm send"""

from __future__ import annotations

import argparse

from ftm_localization.cli.inputs import add_recording, read_scans
from ftm_localization.cli.options import add_settings, settings_from
from ftm_localization.cli.progress import progress
from ftm_localization.sources.settings import BridgeSettings, PaceSettings

HELP = "play a recording into the driver's phone bridge, as a phone would"
EXAMPLE = "ftm send site/ranges.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording(parser)
    add_settings(parser, BridgeSettings)
    add_settings(parser, PaceSettings)


def run(args: argparse.Namespace) -> None:
    bridge, pace = settings_from(args, BridgeSettings), settings_from(args, PaceSettings)

    from ftm_localization.sources.sender import send_recording

    scans = read_scans(args)
    with progress("Sending") as report:
        send_recording(scans, bridge, pace.rate, report)
    print(f"Sent {len(scans)} scans to {bridge.host}:{bridge.port}.")
