"""The secret that phones share with the bridge. It lives in a file, never in a parameter."""

from __future__ import annotations

from ftm_localization.errors import InputError
from ftm_localization.formats.text import open_text

# Too long to be guessed over a network.
MIN_SECRET_CHARS, MAX_SECRET_CHARS = 12, 1024


def read_secret(path: str) -> str:
    """The file's text without the space around it, or nothing if no file is named."""
    if not path:
        return ""
    try:
        with open_text(path) as file:
            secret = file.read(2 * MAX_SECRET_CHARS).strip()
    except InputError as error:
        # Not by its name, which may be the secret itself, given in the wrong place.
        raise InputError(error.cause, "the secret file") from None
    if not MIN_SECRET_CHARS <= len(secret) <= MAX_SECRET_CHARS:
        raise InputError(
            f"a secret needs {MIN_SECRET_CHARS} to {MAX_SECRET_CHARS} characters: "
            "make one with openssl rand -hex 16",
            path,
        )
    return secret
