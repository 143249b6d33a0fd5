"""The lines of a text file, and which of them are rows of a table."""

import io
import itertools
import os
import re
from pathlib import Path
from typing import TypeVar

from ..domains.repairs import naming
from ..errors import InputError
from ..memory import require_memory
from . import table_layout as layout
from .packed import read_unpacked
from .table_numbers import is_number, shorten

MAX_TABLE_BYTES = 2_000_000_000
MAX_LINE_LENGTH = 1_000_000

SAMPLE_LINES = 100
_BYTES_IN_MEMORY_PER_BYTE = 20
_FILLER = ' \t,;|"\xa0'
_COMMENT = re.compile(r"\s*(?!#(?:N/A|[A-Z/0]+[!?]))(?:#+|%+|//)")  # but not #N/A or #DIV/0!
_TRAILING_COMMENT = re.compile(r"\s#\s")
_RULE = re.compile(r"[-=_+|,;:\s]{3,}|```\w*")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t|]) ?"')
_LINES_PER_CELL = 50

_Item = TypeVar("_Item")


def read_limited(path: str | os.PathLike[str]) -> bytes:
    """The content of a text file, if there is room to take it apart."""
    try:
        size = Path(path).stat().st_size
        if size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: a text file may hold {MAX_TABLE_BYTES / 1e9:g} GB at most")
        require_memory(_BYTES_IN_MEMORY_PER_BYTE * size, f"reading {path}")
        with naming(os.fspath(path)):
            return read_unpacked(Path(path), _BYTES_IN_MEMORY_PER_BYTE)
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from None


def decode_lines(path: str | os.PathLike[str], content: bytes) -> list[str]:
    """The lines of a UTF-8 file, without comments at their ends."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 text; save a table as UTF-8 CSV"
        ) from None
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text, since it holds zero bytes; save it as UTF-8")
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path}: a line of a table may hold {MAX_LINE_LENGTH:,} characters at most"
        )
    if '"' in text:
        _join_quoted(lines)
    if "{" in text:
        lines = list(map(_quote_dictionary, lines))
    if "#" in text:
        lines = [
            _TRAILING_COMMENT.split(line, 1)[0] if "#" in line and '"' not in line else line
            for line in lines
        ]
    return lines


def _quote_dictionary(line: str) -> str:
    """NetworkX ends a row with ``{'a': 1, 'b': 2}``, which is one cell."""
    head, _, tail = line.partition("{")
    is_dictionary = tail.endswith("}") and tail[0] in "'}"
    return head + '"{' + tail.replace('"', "'") + '"' if is_dictionary else line


def _join_quoted(lines: list[str]) -> None:
    """Gather a quoted cell that spans lines on the first of them, and leave the others empty."""
    odd = [index for index, line in enumerate(lines) if line.count('"') % 2]
    for first, last in itertools.pairwise(odd):
        line = lines[first]
        is_open = line.count('"') % 2 and _OPEN_QUOTE.search(line) and not _COMMENT.match(line)
        if (
            is_open
            and last - first <= _LINES_PER_CELL
            and not _OPEN_QUOTE.search(lines[last][1:].split('"')[0] + '"')
        ):
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)


def ends_of(lines: list[_Item]) -> list[_Item]:
    """The first and the last lines, from which the layout is judged."""
    return lines if len(lines) <= 2 * SAMPLE_LINES else lines[:SAMPLE_LINES] + lines[-SAMPLE_LINES:]


def find_rows(path: str | os.PathLike[str], lines: list[str]) -> tuple[list[int], list[str], str]:
    """The numbers of the lines that hold cells, the comments above them, and the separator."""
    rows, marked = [], []
    for number, line in enumerate(lines, 1):
        if line[:2].isalnum() or line[:2].strip("-.").isdigit():  # nearly every row
            rows.append(number)
        elif _COMMENT.match(line):
            marked.append(number)
        elif line.strip(_FILLER) and not _RULE.fullmatch(line):
            rows.append(number)
    if rows and re.fullmatch(r"sep=.", lines[rows[0] - 1].strip(' "'), re.IGNORECASE):
        del rows[0]
    # A mark glued to a word may begin a name, as in a network of hashtags.
    glued = [number for number in marked if re.match(r"\s*[#%]\w", lines[number - 1])]
    if not rows and not glued:
        raise InputError(f"{path}: the file is empty" + (" but for comments" if marked else ""))
    separator = layout.find_separator(
        [lines[number - 1] for number in ends_of(sorted(rows + glued))]
    )
    if glued:
        rows = sorted(rows + _marked_names(path, lines, rows, glued, separator))
    if separator == layout.NO_SEPARATOR and '""' in lines:  # how pandas writes a lone NaN
        rows = sorted(rows + [number for number, line in enumerate(lines, 1) if line == '""'])
    if not rows:
        raise InputError(f"{path}: the file is empty but for comments")
    return rows, [_COMMENT.sub("", lines[n - 1], 1) for n in marked if n < rows[0]], separator


def _marked_names(
    path: str | os.PathLike[str],
    lines: list[str],
    rows: list[int],
    glued: list[int],
    separator: str,
) -> list[int]:
    """Those of the lines that begin like ``#word`` which are rows and not comments."""
    plain = layout.split_cells([lines[number - 1] for number in ends_of(rows)], separator)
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
