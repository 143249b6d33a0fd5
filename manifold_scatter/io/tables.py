"""The one reader of typed tables: edge lists, signals and point clouds."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, cached_property

import numpy as np

from ..errors import InputError
from . import table_layout as layout
from .table_lines import SAMPLE_LINES, decode_lines, ends_of, find_rows, read_limited
from .table_numbers import is_number, parse_numbers, shorten

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".dat")

_LARGE_BYTES = 2_000_000
_HEAD_BYTES = 100_000


class Table:
    """The rows of a typed table; see :func:`read_table`.

    Attributes
    ----------
    names : list of str, or None
        The header's cells. A column without a name, such as a data frame's index, has ``""``.
    n_rows, n_columns : int
        Without titles, header, comments, empty rows and empty columns.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        lines: list[str],
        line_numbers: Sequence[int],
        separator: str,
        width: int,
        names: list[str] | None,
        decimal: str | None,
    ) -> None:
        self.path, self.n_rows = path, len(lines)
        self._lines, self._line_numbers = lines, line_numbers
        self._separator, self._width, self._decimal = separator, width, decimal
        self._kept = list(range(width))
        if self._plain_numbers is None:
            self._kept = [c for c in self._kept if (names and names[c]) or any(self._cells[c])]
        self.names = names and [names[column] for column in self._kept]
        self.n_columns = len(self._kept)

    @property
    def line_numbers(self) -> Sequence[int]:
        """Each row's line in the file, counted from one."""
        return self._line_numbers

    def place(self, row: int) -> str:
        """``file, line N``, to begin a message about a row."""
        return f"{self.path}, line {self.line_numbers[row]}"

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that occurs, ignoring case and punctuation."""
        keys = [layout.name_key(name) for name in self.names or []]
        return next((keys.index(key) for key in map(layout.name_key, names) if key in keys), None)

    def column(self, wanted: str) -> int:
        """The column that a user means by a name, or by a number counted from one."""
        if wanted in (self.names or []):
            return (self.names or []).index(wanted)
        if (found := self.find(wanted)) is not None:
            return found
        if wanted in map(str, range(1, self.n_columns + 1)):
            return int(wanted) - 1
        known = ", ".join(map(shorten, self.names[:20])) if self.names else f"1 to {self.n_columns}"
        raise InputError(f"{self.path}: there is no column {wanted!r}; the columns are {known}")

    def text(self, column: int) -> list[str]:
        """A column's cells as typed, without quotes and surrounding spaces."""
        return self._cells[self._kept[column]]

    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant to hold numbers: most of its filled cells are."""
        if self._plain_numbers is not None:
            return True
        cells = [cell for cell in self.text(column) if cell]
        sample = cells[:: len(cells) // SAMPLE_LINES + 1]
        return 2 * sum(is_number(cell) or cell.lower() in ("na", "nan") for cell in sample) > len(
            sample
        )

    def numbers(self, columns: Sequence[int] | None = None, *, missing: bool = False) -> np.ndarray:
        """Columns, by default all, as float64 ``(n_rows, len(columns))``.

        With ``missing``, empty cells and words such as ``NA`` give NaN. Otherwise they are errors.
        """
        chosen = list(range(self.n_columns) if columns is None else columns)
        if self._plain_numbers is not None:
            values = self._plain_numbers[:, chosen]
        else:
            cells = [cell for column in chosen for cell in self.text(column)]
            values = (
                parse_numbers(
                    cells,
                    self._separator,
                    self._decimal,
                    lambda index: self.place(index % self.n_rows),
                )
                .reshape(len(chosen), self.n_rows)
                .T
            )
        is_bad = np.isinf(values) if missing else ~np.isfinite(values)
        if is_bad.any():
            row, column = divmod(int(is_bad.argmax()), len(chosen))
            cell = self.text(chosen[column])[row]
            cause = f"holds {shorten(cell)}, which is not a finite number" if cell else "is empty"
            raise InputError(f"{self.place(row)}: column {chosen[column] + 1} {cause}")
        return np.ascontiguousarray(values)

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """The whole table through NumPy's C parser, if it holds nothing but plain numbers."""
        if self._decimal != "," and self._separator != ";":
            delimiter = None if self._separator == layout.WHITESPACE else self._separator
            with suppress(ValueError):
                values = np.loadtxt(self._lines, delimiter=delimiter, comments=None, ndmin=2)
                return values if values.shape == (self.n_rows, self._width) else None
        return None

    @cached_property
    def _cells(self) -> list[list[str]]:
        width, cells = self._width, []
        try:
            for index, row in enumerate(layout.split_rows(self._lines, self._separator)):
                if len(row) != width:
                    if len(row) < width or "".join(row[width:]).strip():
                        raise _ragged(self.place(index), len(row), width)
                    del row[width:]
                cells += row
        except csv.Error as error:
            raise InputError(f"{self.place(len(cells) // width)}: {error}") from None
        return [list(map(str.strip, cells[column::width])) for column in range(width)]


class _PlainTable(Table):
    """A large table of plain numbers, laid out like its first lines and parsed by pandas.

    Its lines are taken apart only if someone asks for a cell's text or a row's place.
    """

    def __init__(self, content: bytes, parse: Callable[[bytes], Table]) -> None:
        first_lines = content[:_HEAD_BYTES].splitlines(keepends=True)[:-1]
        head = parse(b"".join(first_lines))
        if head.n_rows < 2 * SAMPLE_LINES or head._plain_numbers is None or b"\0" in content:
            raise ValueError("not a table of plain numbers")
        import pandas as pd

        body = io.BytesIO(content)
        body.seek(sum(map(len, first_lines[: head.line_numbers[0] - 1])))
        separator = {layout.WHITESPACE: r"\s+", layout.NO_SEPARATOR: "\t"}.get(
            head._separator, head._separator
        )
        # Before version 3.1, pandas rounds the last digit loosely unless it is told not to.
        is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
        values = pd.read_csv(
            body,
            sep=separator,
            header=None,
            dtype=np.float64,
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            **({} if is_exact else {"float_precision": "round_trip"}),
        ).to_numpy()
        if values.shape[1] != head.n_columns:
            raise ValueError("the rows differ in length")
        self.path, self.names = head.path, head.names
        self.n_rows, self.n_columns = values.shape
        self._plain_numbers, self._in_full = values, cache(lambda: parse(content))

    @property
    def line_numbers(self) -> Sequence[int]:
        return self._in_full().line_numbers

    def text(self, column: int) -> list[str]:
        return self._in_full().text(column)


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    decimal: str | None = None,
    header_words: Collection[str] = (),
    min_columns: int = 1,
) -> Table:
    """Read a UTF-8 table divided by commas, semicolons, tabs, bars or spaces.

    Titles above the table, comments, empty rows and empty columns are left out.

    Parameters
    ----------
    header : bool, optional
        Whether the first row names the columns. By default it does if it has text above numbers,
        or two of ``header_words``.
    decimal : ``"."`` or ``","``, optional
        Needed only where the numbers leave it open, as in ``1,250``.
    header_words
        Usual names of this kind of table's columns, in lower case without punctuation.
    min_columns : int
        Fewer are an error. Two or more also settle that ``2,75`` is two cells.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', got {decimal!r}")
    content = read_limited(path)

    def parse(part: bytes) -> Table:
        return _parse(path, decode_lines(path, part), header, decimal, header_words, min_columns)

    if len(content) > _LARGE_BYTES:
        with suppress(ValueError):  # anything but plain numbers is left to the careful reading
            return _PlainTable(content, parse)
    return parse(content)


def _parse(
    path: str | os.PathLike[str],
    all_lines: list[str],
    header: bool | None,
    decimal: str | None,
    header_words: Collection[str],
    min_columns: int,
) -> Table:
    try:
        numbers, comments, separator = find_rows(path, all_lines)
        lines = [all_lines[number - 1] for number in numbers]
        sample = ends_of(lines)
        if separator == "," and min_columns == 1 and _is_one_column(path, sample, decimal):
            separator, decimal = layout.NO_SEPARATOR, ","
        rows = layout.split_cells(sample, separator)
        above = layout.split_cells(comments[-1:], separator)
    except csv.Error as error:
        raise InputError(f"{path}: not a table: {error}") from None
    width = layout.usual_width(rows)
    layout.name_row_numbers(rows, width, lines)
    if header is None and len(lines) - 1 == width > 4 and layout.is_counting(rows[0]):
        header = True  # of a square matrix
    names_at, start = layout.find_header(rows, width, header_words)
    if header is False and names_at is not None:
        start, names_at = names_at, None
    elif header and names_at is None:
        names_at, start = start, start + 1
    if start >= min(len(lines), SAMPLE_LINES):
        raise InputError(f"{path}: the table has no rows of data")
    if names_at is None:
        _check_titles(path, rows, numbers, start, width, len(lines) - start)
    names = None if names_at is None else layout.without_index_names(rows[names_at][:width])
    if names is None and header is None and above and len(above[0]) == width:
        names = None if any(map(is_number, above[0])) else above[0]
    table = Table(path, lines[start:], numbers[start:], separator, width, names, decimal)
    if table.n_columns < min_columns:
        raise InputError(
            f"{table.place(0)}: expected at least {min_columns} columns, found {table.n_columns}"
        )
    return table


def _is_one_column(path: str | os.PathLike[str], sample: list[str], decimal: str | None) -> bool:
    """Whether the commas in lines such as ``2,75`` are decimal marks."""
    start = next((i for i, line in enumerate(sample) if is_number(line.strip())), len(sample))
    body = sample[start:]
    if not body or decimal == "." or not layout.could_be_decimal_commas(body):
        return False
    if start:
        return "," not in sample[start - 1]
    if decimal == "," or any("," not in line or re.search(r",0\d|-0,", line) for line in body):
        return True
    raise InputError(
        f"{path}: rows such as {shorten(body[0])} are ambiguous: one number with a decimal comma, "
        "or two numbers; add a header, or name the decimal mark (decimal= or --decimal)"
    )


def _check_titles(
    path: str | os.PathLike[str],
    rows: list[list[str]],
    numbers: list[int],
    start: int,
    width: int,
    n_rows: int,
) -> None:
    """Refuse to pass over a line above the table that is really a damaged row of it."""
    names = {cell for row in rows[start:] for cell in row if cell and not is_number(cell)}
    for index in range(start):
        cells = [cell for cell in rows[index] if cell]
        is_count = all(map(str.isdigit, cells)) and str(n_rows) in cells
        if cells and not is_count and (all(map(is_number, cells)) or cells[0] in names):
            raise _ragged(f"{path}, line {numbers[index]}", len(cells), width)


def _ragged(place: str, found: int, width: int) -> InputError:
    return InputError(f"{place}: the row has {found} cells, but the others have {width}")
