"""The learner's evidence on disk: an .npz of plain arrays, with a JSON manifest."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.atomic import atomic_write
from ftm_localization.model.arrays import Records

FORMAT = 1
MANIFEST = "manifest.json"
# Several times the evidence at the largest `max_ranges`.
MAX_BYTES = 4 << 30
REMEDY = "Move it away to go on from the map alone"


def write_state(path: Path, arrays: Mapping[str, Records]) -> None:
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(MANIFEST, json.dumps({"format": FORMAT, "arrays": list(arrays)}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def read_state(path: Path) -> dict[str, Records]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GB")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] <= FORMAT:
                # Reading a member whole makes zipfile check its CRC.
                return {
                    name: np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                    for name in manifest["arrays"]
                }
    except Exception as error:  # zipfile and numpy raise a dozen kinds for damaged bytes
        raise InputError(f"cannot be read as learner state ({error}). {REMEDY}", path) from None
    raise InputError(
        f"has format {manifest['format']}, and this release reads up to {FORMAT}. "
        "Upgrade ftm_localization",
        path,
    )
