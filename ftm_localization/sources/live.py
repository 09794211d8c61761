"""Opening the live source that the settings name, for the driver and `ftm record` alike."""

from __future__ import annotations

import sys
from collections.abc import Callable

from ftm_localization.sources.bridge import PhoneBridge
from ftm_localization.sources.esp32 import Esp32Source
from ftm_localization.sources.iw import IwSource
from ftm_localization.sources.pipe import PipeSource
from ftm_localization.sources.settings import SourceSettings
from ftm_localization.sources.source import Outlet, Source


def open_source(
    outlet: Outlet, settings: SourceSettings, has_readers: Callable[[], bool] = lambda: True
) -> Source:
    if settings.source == "iw":
        return IwSource(outlet, settings)
    if settings.source == "esp32":
        return Esp32Source(outlet, settings)
    if settings.source == "stdin":
        return PipeSource(outlet, sys.stdin.fileno(), settings.known_format, settings.columns)
    return PhoneBridge(outlet, settings, has_readers)
