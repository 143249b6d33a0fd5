"""The one reader of typed tables: edge lists, signals and point clouds."""

import csv
import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from . import table_layout as layout
from .table_numbers import is_number, parse_numbers, shorten

MAX_TABLE_BYTES = 2_000_000_000
MAX_LINE_LENGTH = 1_000_000

_SAMPLE_LINES = 100
_BYTES_IN_MEMORY_PER_BYTE = 20
_FILLER = ' \t,;|"\xa0'
_COMMENT = re.compile(r"\s*(?:#+|%+|//)")
_TRAILING_COMMENT = re.compile(r"\s#\s")
_RULE = re.compile(r"[-=_+|,;:\s]{3,}")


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
        if not all(layout.split_cells(lines[:1], separator)[0]):
            self._kept = [column for column in self._kept if any(self._cells[column])]
        self.names = names and [names[column] for column in self._kept]
        self.n_columns = len(self._kept)

    def line(self, row: int) -> int:
        """The line of the file, counted from one, that holds a row."""
        return self._line_numbers[row]

    def place(self, row: int) -> str:
        """``file, line N``, to begin a message about a row."""
        return f"{self.path}, line {self.line(row)}"

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that occurs, ignoring case and punctuation."""
        keys = [layout.name_key(name) for name in self.names or []]
        return next((keys.index(key) for key in map(layout.name_key, names) if key in keys), None)

    def text(self, column: int) -> list[str]:
        """A column's cells as typed, without quotes and surrounding spaces."""
        return self._cells[self._kept[column]]

    def is_numeric(self, column: int) -> bool:
        """Whether a column is meant to hold numbers: most of its filled cells are."""
        if self._plain_numbers is not None:
            return True
        cells = [cell for cell in self.text(column) if cell]
        sample = cells[:: len(cells) // _SAMPLE_LINES + 1]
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
    all_lines = _read_lines(path)
    try:
        numbers, comments, separator = _find_rows(path, all_lines)
        lines = [all_lines[number - 1] for number in numbers]
        sample = _sample(lines)
        if separator == "," and min_columns == 1 and _is_one_column(path, sample, decimal):
            separator, decimal = layout.NO_SEPARATOR, ","
        rows = layout.split_cells(sample, separator)
        above = layout.split_cells([_COMMENT.sub("", line, 1) for line in comments[-1:]], separator)
    except csv.Error as error:
        raise InputError(f"{path}: not a table: {error}") from None
    width = layout.usual_width(rows)
    names_at, start = layout.find_header(rows, width, header_words)
    if header is False and names_at is not None:
        names_at, start = None, names_at
    elif header and names_at is None:
        names_at, start = start, start + 1
    if start >= min(len(lines), _SAMPLE_LINES):
        raise InputError(f"{path}: the table has no rows of data")
    _check_titles(path, rows, numbers, names_at, start, width, len(lines) - start)
    names = None if names_at is None else rows[names_at][:width]
    if names is None and header is None and above and len(above[0]) == width:
        names = None if any(map(is_number, above[0])) else above[0]
    table = Table(path, lines[start:], numbers[start:], separator, width, names, decimal)
    if table.n_columns < min_columns:
        raise InputError(
            f"{table.place(0)}: expected at least {min_columns} columns, found {table.n_columns}"
        )
    return table


def _read_lines(path: str | os.PathLike[str]) -> list[str]:
    try:
        size = Path(path).stat().st_size
        if size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: a table may hold {MAX_TABLE_BYTES / 1e9:g} GB at most")
        require_memory(_BYTES_IN_MEMORY_PER_BYTE * size, f"reading {path}")
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text, since it holds zero bytes; save it as UTF-8")
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path}: a line of a table may hold {MAX_LINE_LENGTH:,} characters at most"
        )
    if "#" in text:
        lines = [
            _TRAILING_COMMENT.split(line, 1)[0] if "#" in line and '"' not in line else line
            for line in lines
        ]
    return lines


def _sample(lines: list[str]) -> list[str]:
    return (
        lines if len(lines) <= 2 * _SAMPLE_LINES else lines[:_SAMPLE_LINES] + lines[-_SAMPLE_LINES:]
    )


def _find_rows(path: str | os.PathLike[str], lines: list[str]) -> tuple[list[int], list[str], str]:
    """The numbers of the lines that hold cells, the comments above them, and the separator."""
    rows, marked = [], []
    for number, line in enumerate(lines, 1):
        if not (content := line.lstrip(_FILLER)):
            continue
        if content[0] in "#%/" and _COMMENT.match(line):
            marked.append(number)
        elif not (content[0] in "-=_+:" and content[1:2] in "-=_+:" and _RULE.fullmatch(line)):
            rows.append(number)
    if rows and re.fullmatch(r"sep=.", lines[rows[0] - 1].strip(' "'), re.IGNORECASE):
        del rows[0]
    # A mark glued to a word may begin a name, as in a network of hashtags.
    glued = [number for number in marked if re.match(r"\s*[#%]\w", lines[number - 1])]
    if not rows and not glued:
        raise InputError(f"{path}: the file is empty" + (" but for comments" if marked else ""))
    separator = layout.find_separator(
        [lines[number - 1] for number in _sample(sorted(rows + glued))]
    )
    if glued:
        rows = sorted(rows + _marked_names(path, lines, rows, glued, separator))
    if not rows:
        raise InputError(f"{path}: the file is empty but for comments")
    return rows, [lines[number - 1] for number in marked if number < rows[0]], separator


def _marked_names(
    path: str | os.PathLike[str],
    lines: list[str],
    rows: list[int],
    glued: list[int],
    separator: str,
) -> list[int]:
    """Those of the lines that begin like ``#word`` which are rows and not comments."""
    plain = layout.split_cells([lines[number - 1] for number in _sample(rows)], separator)
    marked = layout.split_cells([lines[number - 1] for number in glued], separator)
    width = layout.usual_width(plain if len(rows) > len(glued) else marked)
    if len(rows) > 1 and all(is_number(row[0]) for row in plain[len(plain) // 2 :]):
        return []
    fitting = [number for number, row in zip(glued, marked, strict=True) if len(row) == width]
    names_have_marks = any(cell[:1] in ("#", "%") for row in plain + marked for cell in row[1:])
    if names_have_marks or len(fitting) >= len(rows):
        return fitting
    if doubtful := [number for number in fitting if number > rows[0]]:
        raise InputError(
            f"{path}, line {doubtful[0]}: {shorten(lines[doubtful[0] - 1])} is ambiguous: put a "
            "space after the mark if it is a comment, or quote the name if it is a row"
        )
    return []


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
    names_at: int | None,
    start: int,
    width: int,
    n_rows: int,
) -> None:
    """Refuse to pass over a line above the table that is really a damaged row of it."""
    names = {cell for row in rows[start:] for cell in row if cell and not is_number(cell)}
    for index in range(0 if names_at is None else names_at + 1, start):
        cells = [cell for cell in rows[index] if cell]
        is_count = all(map(str.isdigit, cells)) and str(n_rows) in cells
        if cells and not is_count and (all(map(is_number, cells)) or cells[0] in names):
            raise _ragged(f"{path}, line {numbers[index]}", len(cells), width)


def _ragged(place: str, found: int, width: int) -> InputError:
    return InputError(f"{place}: the row has {found} cells, but the others have {width}")
