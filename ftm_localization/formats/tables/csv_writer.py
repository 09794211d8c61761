"""Writing tables."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ftm_localization.formats.atomic import atomic_write
from ftm_localization.formats.tables.cells import text_cell
from ftm_localization.model.arrays import Records

# Microseconds and micrometres. Single floats hold five decimals of the values that they store.
_DECIMALS = {np.dtype("f8"): 6, np.dtype("f4"): 5}
_BLOCK_ROWS = 50_000


def write_table(
    path: Path | str, columns: Mapping[str, Records | Sequence[str]], exact: Sequence[str] = ()
) -> None:
    """Write arrays as numbers, with NaN as an empty cell, and lists as text.

    Floats are rounded, but for those in the `exact` columns.
    """
    count = len(next(iter(columns.values())))
    texts = (values for values in columns.values() if not isinstance(values, np.ndarray))
    # A spreadsheet may also split at these, and run the rest of an unquoted name as a formula.
    splits_elsewhere = any(re.search("[;\t]", "".join(set(values))) for values in texts)
    quoting: Any = csv.QUOTE_ALL if splits_elsewhere else csv.QUOTE_MINIMAL
    with atomic_write(path) as stream:
        writer = csv.writer(codecs.getwriter("utf-8")(stream), lineterminator="\n", quoting=quoting)
        writer.writerow(columns)
        for start in range(0, count, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            writer.writerows(zip(*(_cells(v[block], name in exact) for name, v in columns.items())))


def _cells(values: Records | Sequence[str], exact: bool) -> list[str]:
    if not isinstance(values, np.ndarray):
        written = {text: text_cell(text) for text in set(values)}
        return [written[text] for text in values]
    if values.dtype not in _DECIMALS:
        return list(map(str, values.astype(np.int64).tolist()))
    numbers = values.astype(float)
    if not exact:
        with np.errstate(over="ignore", invalid="ignore"):
            numbers = np.round(numbers, _DECIMALS[values.dtype])
    distinct, which = np.unique(numbers, return_inverse=True)
    texts = np.array([repr(number).removesuffix(".0") for number in distinct.tolist()], object)
    texts[np.isnan(distinct)] = ""
    return list(texts[which])
