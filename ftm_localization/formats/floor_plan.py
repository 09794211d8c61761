"""A floor plan: a picture, and the YAML file with which nav2's map_server puts it in a frame."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ftm_localization.errors import InputError
from ftm_localization.formats.limits import MAX_YAML_CHARS
from ftm_localization.formats.text import open_text
from ftm_localization.formats.yaml_reader import load_yaml
from ftm_localization.model.screening import is_sane

SHOWN_PIXELS = 4000  # along the longer side: 5 cm each on a floor of 200 m
# How map_server turns shades into occupancy. They do not matter here, and are only passed on.
OCCUPANCY_KEYS = ("mode", "negate", "occupied_thresh", "free_thresh")


@dataclass(frozen=True, eq=False)
class Picture:
    path: Path
    size: tuple[int, int]  # width and height in the file's own pixels
    shown: Image.Image  # in RGB, and no larger than a page needs
    is_photo: bool


@dataclass(frozen=True, eq=False)
class FloorPlan:
    picture: Picture
    image: str  # the picture's path as the YAML file gives it
    resolution_m: float  # of one of the file's own pixels
    origin: tuple[float, float, float]  # x, y, yaw of the lower left corner in the map frame
    floor: int | None  # our own key, which map_server ignores
    occupancy: dict[str, str]

    @property
    def size_m(self) -> tuple[float, float]:
        width, height = self.picture.size
        return width * self.resolution_m, height * self.resolution_m


def is_plan_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def read_floor_plan(path: Path) -> FloorPlan:
    if path.suffix.lower() in Image.registered_extensions():
        raise InputError(
            "a picture alone has no scale: give the YAML file that goes with it, from map_server "
            "or from the page that `ftm plan` makes of the picture",
            path,
        )
    with open_text(path) as stream:
        entry = load_yaml(stream.read(MAX_YAML_CHARS + 1), text_keys={"image", *OCCUPANCY_KEYS})
        try:
            image_path, resolution_m = path.parent / entry["image"], float(entry["resolution"])
            x, y, yaw = map(float, entry["origin"])
        except (KeyError, TypeError, ValueError):
            cause = "is not a map_server map, which has an image, a resolution and an origin"
            raise InputError(f"{cause} [x, y, yaw]") from None
        if not (resolution_m > 0 and is_sane((resolution_m, x, y, yaw))):
            raise InputError("needs a resolution above 0 and a finite origin")
        if not isinstance(floor := entry.get("floor"), int | None):
            raise InputError("its floor must be a whole number")
        if not image_path.exists():
            raise InputError(f"its image {image_path} is missing: keep the two files together")
    occupancy = {key: str(entry[key]) for key in OCCUPANCY_KEYS if entry.get(key)}
    try:
        picture = read_picture(image_path, occupancy.get("negate", "").lower() in ("1", "true"))
    except InputError as error:
        raise InputError(f"its image {error}", path) from None
    return FloorPlan(picture, entry["image"], resolution_m, (x, y, yaw), floor, occupancy)


def read_picture(path: Path, negate: bool = False) -> Picture:
    """Read the pixels as they are stored. Like map_server, this ignores a camera's rotation tag."""
    try:
        with warnings.catch_warnings():  # a scanned A0 sheet is large enough for Pillow to warn
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path) as image:
                size, is_photo, shown = image.size, image.format == "JPEG", _shown(image)
    except UnidentifiedImageError:
        raise InputError("is not a picture: export the plan as PNG or JPEG", path) from None
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read: {cause}", path) from None
    return Picture(path, size, ImageOps.invert(shown) if negate else shown, is_photo)


def _shown(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode not in ("L", "RGB"):  # palettes and single bits shrink badly
        image = image.convert("RGBA")
    image.thumbnail((SHOWN_PIXELS, SHOWN_PIXELS))
    layer = image.convert("RGBA")
    paper = Image.new("RGB", image.size, "white")
    paper.paste(layer, mask=layer)
    return paper
