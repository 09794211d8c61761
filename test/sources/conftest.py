import contextlib

import pytest
from support.bridge import Rig

from ftm_localization.sources import bridge, phone_link


@pytest.fixture
def start(monkeypatch):
    """Starts phone bridges, which run until the test ends."""
    monkeypatch.setattr(bridge, "WATCH_PERIOD_S", 0.02)
    monkeypatch.setattr(phone_link, "FAREWELL_S", 0.02)
    with contextlib.ExitStack() as stack:
        yield lambda **settings: Rig(stack, **settings)


@pytest.fixture
def rig(start):
    return start()
