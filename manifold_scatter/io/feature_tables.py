"""Tables of features as CSV, Parquet or NPZ, written in memory that does not grow with them."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import InputError
from .atomic import atomic_path
from .results import save_arrays
from .spreadsheet import write_csv

TABLE_SUFFIXES = (".csv", ".parquet", ".npz")

_ROW_GROUP_BYTES = 16 << 20


class RowFile:
    """Rows of ``width`` numbers in a scratch ``file``. They come in any order, and go sorted."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self._file, self.width = file, width
        self._offsets: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[np.ndarray]:
        for place in self.places:
            self._file.seek(self._offsets[place])
            yield np.frombuffer(self._file.read(8 * self.width), "<f8")

    @property
    def places(self) -> list[int]:
        return sorted(self._offsets)

    def add(self, place: int, row: np.ndarray) -> None:
        try:
            self._offsets[place] = self._file.seek(0, os.SEEK_END)
            self._file.write(row.astype("<f8").tobytes())
        except OSError as error:
            raise InputError(f"cannot keep the rows in a scratch file: {error.strerror}") from None


def check_table_format(path: Path) -> None:
    """Refuse a kind of table that this installation cannot write."""
    if path.suffix.lower() == ".parquet" and not find_spec("pyarrow"):
        raise InputError(f"{path}: Parquet needs pyarrow: pip install pyarrow")


def write_features(
    path: Path,
    files: Sequence[str],
    columns: Sequence[str],
    rows: RowFile,
    settings: Mapping[str, Any],
) -> None:
    """Write a row for each file, in the format that the extension names."""
    if path.suffix.lower() == ".csv":
        write_csv(path, ["file", *columns], files, rows)
        return
    write = _write_npz if path.suffix.lower() == ".npz" else _write_parquet
    with atomic_path(path) as scratch:
        write(scratch, files, columns, rows, settings)


def _write_npz(
    path: Path, files: Sequence[str], columns: Sequence[str], rows: RowFile, settings: Any
) -> None:
    save_arrays(path, "features", {"files": files, "columns": list(columns)}, None, settings)
    header = {"descr": "<f8", "fortran_order": False, "shape": (len(rows), rows.width)}
    with (
        zipfile.ZipFile(path, "a") as archive,
        archive.open("features.npy", "w", force_zip64=True) as member,
    ):
        np.lib.format.write_array_header_1_0(member, header)
        for row in rows:
            member.write(row.tobytes())


def _write_parquet(
    path: Path, files: Sequence[str], columns: Sequence[str], rows: RowFile, settings: Any
) -> None:
    import pyarrow
    import pyarrow.parquet

    fields = [("file", pyarrow.string()), *((name, pyarrow.float64()) for name in columns)]
    schema = pyarrow.schema(fields, {"manifold-scatter": json.dumps(settings)})
    step, remaining = _ROW_GROUP_BYTES // (8 * rows.width) + 1, iter(rows)
    plain = {"use_dictionary": False, "write_statistics": False}
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, **plain) as writer:
        for start in range(0, len(files), step):
            names = files[start : start + step]
            block = np.empty((rows.width, len(names)))
            for row in block.T:
                row[:] = next(remaining)
            writer.write_table(pyarrow.table([names, *block], schema=schema))
