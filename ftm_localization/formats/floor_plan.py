"""A floor plan as nav2's map_server stores it: a YAML file that names an image."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_YAML_CHARS
from ftm_localization.formats.text import open_text
from ftm_localization.formats.yaml_reader import load_yaml
from ftm_localization.model.arrays import Ints
from ftm_localization.model.screening import is_sane

SHOWN_PIXELS = 2000  # along the longer side: more than a page can show


@dataclass(frozen=True, eq=False)
class FloorPlan:
    image: Path
    brightness: Ints  # rows from the top; 0 is a wall and 255 is free floor
    size_m: tuple[float, float]
    origin: tuple[float, float, float]  # x, y, yaw of the lower left corner in the map frame


def read_floor_plan(path: Path) -> FloorPlan:
    with open_text(path) as stream:
        entry = load_yaml(stream.read(MAX_YAML_CHARS + 1), text_keys={"image"})
        try:
            image, resolution_m = path.parent / entry["image"], float(entry["resolution"])
            x, y, yaw = map(float, entry["origin"])
            negate = int(entry.get("negate") or 0)
        except (KeyError, TypeError, ValueError):
            cause = "is not a map_server map, which has an image, a resolution and an origin"
            raise InputError(f"{cause} [x, y, yaw]") from None
        if not (resolution_m > 0 and is_sane((resolution_m, x, y, yaw))):
            raise InputError("needs a resolution above 0 and a finite origin")
    try:
        with Image.open(image) as opened:
            grey = opened.convert("L")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"its image cannot be read: {error}", path) from None
    size_m = (grey.width * resolution_m, grey.height * resolution_m)
    grey.thumbnail((SHOWN_PIXELS, SHOWN_PIXELS))
    brightness = 255 - np.asarray(grey) if negate else np.asarray(grey)
    return FloorPlan(image, brightness, size_m, (x, y, yaw))
