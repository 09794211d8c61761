"""The one rule for what commands write: a file is replaced only by the same kind of result."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.lock import WriteLock

_HEAD_BYTES = 1024


class Kind(NamedTuple):
    """A kind of result, with how to tell that an existing file is one."""

    name: str
    recognizes: Callable[[Path], bool]


def beginning_with(name: str, pattern: bytes) -> Kind:
    """The kind whose files begin with a match of this regular expression."""

    def recognizes(path: Path) -> bool:
        with path.open("rb") as stream:
            return bool(re.match(pattern, stream.read(_HEAD_BYTES), re.DOTALL))

    return Kind(name, recognizes)


def _is_learned_map(path: Path) -> bool:
    from ftm_localization.formats.maps.map_file import read_map

    try:
        return bool(read_map(path).map_id)
    except InputError:
        return False


# Recordings, surveys and secrets cannot be made again, so nothing ever replaces them.
ORIGINAL = Kind("", lambda _: False)
MAP = Kind("a learned map", _is_learned_map)  # write it with `save_map`, which keeps the old one
TRACK = beginning_with(
    "a track", rb"time_s,device,x,y,yaw,cov_xx,|(-?\d+\.\d{6} ){3}0 0 0 \S{11,12} \S{11,12}\n"
)
REPORT = beginning_with("a report", rb'.*(content="ftm report"|<title>Survey report: )')
PLAN = beginning_with("a plan", rb'.*content="ftm plan"')
PICTURE = beginning_with("a plot", rb"\x89PNG.*Matplotlib")


def check_results(
    results: Sequence[tuple[Path | None, Kind]], inputs: Iterable[Path | str | None] = ()
) -> None:
    """Find out before the long work that each result can be written, and will destroy nothing."""
    _check_places([path for path, _ in results], inputs)
    for path, kind in results:
        if path:
            _check_replaceable(path, kind)


def _check_replaceable(path: Path, kind: Kind) -> None:
    from ftm_localization.formats.maps.map_file import check_map_name

    target = Path(os.path.realpath(path))
    if target.is_file() and target.stat().st_size and not kind.recognizes(target):
        doubt = f"is not {kind.name}" if kind.name else "may be real data"
        raise FtmError(f"{path}: exists and {doubt}; remove it or choose another name")
    if kind is MAP:
        check_map_name(path)
        if target.is_file():
            WriteLock(path).release()


def _check_places(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
    """Refuse output files that are inputs, parts of one, each other, or cannot be written."""
    sources = [Path(path).resolve() for path in inputs if path and Path(path).exists()]
    seen = set()
    for output in filter(None, outputs):
        target = Path(os.path.realpath(output))
        if target in seen:
            raise FtmError(f"{output}: is named for two outputs; give each its own file")
        seen.add(target)
        if target.exists() and any(target.samefile(s) or s in target.parents for s in sources):
            raise FtmError(f"{output}: is also an input, and would be lost; choose another name")
        if target.is_dir():
            raise FtmError(f"{output}: is a folder; name a file to write")
        if output.exists() and not output.is_file():  # a pipe or a terminal is written in place
            continue
        # Missing folders are made when the file is written.
        folder = next(parent for parent in target.parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise FtmError(f"{output}: cannot write in {folder}: {error.strerror}") from None
