"""How `ftm learn` and `ftm replay` end."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from ftm_localization.cli.map_summary import map_summary
from ftm_localization.cli.text import printable
from ftm_localization.errors import NoResultError
from ftm_localization.formats.maps.map_store import save_map
from ftm_localization.model.ap_map import ApMap, ApStatus
from ftm_localization.model.scan import Scan
from ftm_localization.model.screening import RangeScreen

_APS_FOR_A_FIX = 3


def show_dropped(scans: Sequence[Scan]) -> None:
    """Count the readings that are no usable range."""
    screens: defaultdict[str, RangeScreen] = defaultdict(RangeScreen)
    used = sum(len(screens[scan.device].readings(scan)) for scan in scans)
    dropped: Counter[str] = Counter()
    for screen in screens.values():
        for (_, reason), count in screen.rejected.items():
            dropped[reason.value] += count
    if dropped:
        each = ", ".join(f"{count} {reason}" for reason, count in dropped.most_common())
        print(f"Ranges: {used} used. Left out: {each}.\n")


def require_usable(path: Path, ap_map: ApMap) -> None:
    """A map that places nothing is only shown, for its advice."""
    if not _is_usable(ap_map):
        print(map_summary(ap_map), flush=True)
        raise NoResultError(f"no AP could be placed, so {path} was not written")


def deliver_map(path: Path, ap_map: ApMap) -> None:
    kept = save_map(path, ap_map)
    print(map_summary(ap_map))
    print(printable(f"Wrote {path}." + (f" The map that was there is now {kept}." if kept else "")))


def _is_usable(ap_map: ApMap) -> bool:
    """Where every AP is surveyed there is nothing to place, and the calibration is the result."""
    heard = (ap for ap in ap_map.access_points if ap.last_heard_s is not None)
    placed = [ap for ap in heard if ap.position and ap.status != ApStatus.PENDING]
    return len(placed) >= _APS_FOR_A_FIX or any(ap.status != ApStatus.ANCHOR for ap in placed)
