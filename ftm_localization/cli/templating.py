"""Pages made from the files in templates/. Each is one file, and loads nothing."""

from __future__ import annotations

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from ftm_localization.cli.text import printable

JPEG_QUALITY = 85


def render(template: str, /, **values: Any) -> str:
    """Fill in a template. Every value is escaped, so a name from a file stays text."""
    environment = Environment(
        loader=PackageLoader("ftm_localization.cli"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def image_url(image: Image.Image, is_photo: bool = False) -> str:
    buffer, kind = io.BytesIO(), "jpeg" if is_photo else "png"
    image.save(buffer, kind, quality=JPEG_QUALITY)
    return data_url(buffer.getvalue(), f"image/{kind}")
