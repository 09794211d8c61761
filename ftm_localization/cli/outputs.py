"""Find out before the long work that its result can be written, and will destroy nothing."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ftm_localization.errors import FtmError, InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | str | None]) -> None:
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


def check_map_output(output: Path) -> None:
    """Only a learned map may be replaced: never a survey, or a file that cannot be read."""
    from ftm_localization.formats.maps.map_file import check_map_name, read_map

    target = Path(os.path.realpath(output))
    if target.is_file() and target.stat().st_size:
        try:
            learned = bool(read_map(target).map_id)
        except InputError:
            learned = False
        if not learned:
            raise FtmError(
                f"{output}: exists and is not a learned map; remove it or choose another name"
            )
    check_map_name(output)
