"""The learner's evidence on disk: an .npz of plain arrays, with a JSON manifest."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ftm_localization.errors import InputError
from ftm_localization.formats.atomic import atomic_write
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.arrays import Records

FORMAT = 3
MANIFEST = "manifest.json"
# A hundred million ranges: far more than a campus keeps.
MAX_BYTES = 4 << 30
STAMP_ROUNDING_S = 0.01  # of the map file
REMEDY = "Move it away to go on from the map alone"


def write_state(path: Path, arrays: Mapping[str, Records], maps: Sequence[ApMap]) -> None:
    """Write evidence, with a note of the maps that it stands behind."""
    behind = [{"revision": ap_map.revision, "stamp_s": ap_map.stamp_s} for ap_map in maps]
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(
            MANIFEST, json.dumps({"format": FORMAT, "maps": behind, "arrays": list(arrays)})
        )
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)


def read_state(path: Path, ap_map: ApMap) -> dict[str, Records]:
    """Read the evidence behind a map: none, if the file is that of another run on the same site."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 30} GB")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] <= FORMAT:
                if not any(_describes(entry, ap_map) for entry in manifest["maps"]):
                    return {}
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


def _describes(entry: Mapping[str, float], ap_map: ApMap) -> bool:
    same_time = abs(entry["stamp_s"] - ap_map.stamp_s) < STAMP_ROUNDING_S
    return same_time and entry["revision"] == ap_map.revision
