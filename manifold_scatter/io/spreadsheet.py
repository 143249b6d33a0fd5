"""Results as CSV files."""

import csv
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .atomic import atomic_path
from .table_numbers import is_number


def write_csv(
    path: str | os.PathLike[str],
    header: Sequence[str],
    keys: Sequence[Any],
    values: Iterable[np.ndarray],
) -> None:
    """Write a row for each key: the key, and then its ``(rows, columns)`` values in full."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_as_text, header))
        for key, row in zip(keys, values, strict=True):
            cells = map(_as_text, row.tolist()) if row.dtype.kind in "UO" else row.tolist()
            writer.writerow([_as_text(key), *cells])


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not is_number(cell):
        return f"'{cell}"
    return cell
