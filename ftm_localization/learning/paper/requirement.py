"""Finding out that torch is missing, without the seconds and the memory that its import takes."""

from __future__ import annotations

from importlib.util import find_spec

from ftm_localization.errors import FtmError

NO_TORCH = "the paper's method needs torch: pip install torch, or use the method joint"


def require_torch() -> None:
    if find_spec("torch") is None:
        raise FtmError(NO_TORCH)
