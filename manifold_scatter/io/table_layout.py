"""The layout of a typed table, judged from its first and last lines: separator, titles, header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from .table_numbers import is_number, is_value

WHITESPACE = " "
# A separator that no text file holds, for tables of one column.
NO_SEPARATOR = "\0"

_TITLE_ROWS = 20
_FRACTION = re.compile(r"\d[.,]\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%°]|(?:[kcmµμn]?(?:m|g|s|l|V|K)|°[CF]|px|deg|rad|a\.?u\.?|units?)(?:\^?[23²³]|/\w+)?"
)
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*"')
_INDEX_NAME = re.compile(r"Unnamed: 0(?:\.\d+)?|\.\.\.1")
_DECIMAL_COMMA = re.compile(r"[-+−]?\d+,\d+(?:[eE][-+]?\d+)?")


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The unstripped cells of each line. Quotes end with their line."""
    for line in lines:
        if '"' not in line:
            yield line.split(None if separator == WHITESPACE else separator)
        else:
            text = line.replace("\t", " ").strip() if separator == WHITESPACE else line
            yield next(csv.reader([text], delimiter=separator, skipinitialspace=True))


def split_cells(lines: Iterable[str], separator: str) -> list[list[str]]:
    """The stripped cells of each line."""
    return [[cell.strip() for cell in row] for row in split_rows(lines, separator)]


def usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest number of cells. Titles stand at the top, so later rows count for more."""
    votes: Counter[int] = Counter()
    for position, row in enumerate(rows):
        votes[len(row)] += position + 1
    return votes.most_common(1)[0][0]


def find_separator(lines: Sequence[str]) -> str:
    """The first of tab, semicolon, bar, comma and whitespace that divides most lines."""
    lines = [_QUOTED.sub("text", line) for line in lines]
    for separator in "\t;|,":
        if usual_width(split_cells(lines, separator)) == 1:
            continue
        if separator in "\t," and _is_spaced(lines[len(lines) // 2 :], separator):
            return WHITESPACE
        return separator
    later = split_cells(lines[len(lines) // 2 :], WHITESPACE)
    return WHITESPACE if usual_width(later) > 1 else NO_SEPARATOR


def _is_spaced(lines: Sequence[str], mark: str) -> bool:
    """Whether whitespace divides the cells, and tabs only align them or commas are decimal."""
    rows = [line.split() for line in lines]
    if len({len(row) for row in rows}) > 1 or len(rows[0]) == 1:
        return False
    if mark == ",":
        return all(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row if "," in cell)
    tabbed = split_cells(lines, "\t")
    is_regular = len({len(row) for row in tabbed}) == 1 and all(map(all, tabbed))
    return all(is_number(cell) for row in rows for cell in row) or (
        not is_regular
        and all(" " not in cell for row in tabbed for cell in row)
        and len({len(row) for row in tabbed}) > 1
    )


def could_be_decimal_commas(lines: Sequence[str]) -> bool:
    """Whether lines such as ``2,75`` could be one column and not two."""
    return all(
        _DECIMAL_COMMA.fullmatch(line.strip()) or ("," not in line and is_value(line.strip()))
        for line in lines
    )


def name_key(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"[\W_]", "", re.split(r"(?<=\w) ?[(\[]", name)[0]).casefold()


def name_row_numbers(rows: list[list[str]], width: int, lines: Sequence[str]) -> None:
    """R writes quoted row names without a cell for them in the header; add that cell."""
    is_counted = all(row[:1] == [str(number)] for number, row in enumerate(rows[1:20], 1))
    has_names = is_counted or all(line.startswith('"') for line in lines[1:20])
    is_quoted = lines[0].count('"') == 2 * len(rows[0])
    if len(rows[0]) == width - 1 and has_names and is_quoted:
        rows[0].insert(0, "")


def is_counting(cells: Sequence[str], first: int = 0) -> bool:
    """Whether the cells are 0, 1, 2 and so on, as pandas names the rows and columns of an array."""
    return list(cells) == list(map(str, range(first, first + len(cells))))


def without_index_names(names: list[str]) -> list[str]:
    """A frame that is read and saved again has a made-up name for its old index; drop that."""
    return [
        "" if _INDEX_NAME.fullmatch(name) or (name == "X" and _is_r_index(names)) else name
        for name in names
    ]


def _is_r_index(names: list[str]) -> bool:
    return names[:2] == ["", "X"] and "Y" not in names and len(names) > 2


def find_header(
    rows: Sequence[list[str]], width: int, words: Collection[str]
) -> tuple[int | None, int]:
    """The index of the header, if there is one, and that of the first row of data."""
    body = _Body(rows, width, words)
    start = next((index for index, row in enumerate(rows) if body.fits(row)), len(rows))
    # Without numbers to contradict them, only its words give a header away.
    for index, row in enumerate(rows[start : start + _TITLE_ROWS], start):
        if body.is_full(row) and body.known_words(row) >= 2 and not any(map(is_number, row)):
            later = {cell for other in rows[index + 1 :] for cell in other if cell}
            if later.isdisjoint(row):
                start = index + 1
                break

    def merit(index: int) -> tuple[int, bool, bool, int]:
        row = rows[index]
        has_values = any(_FRACTION.search(cell) or cell.startswith("#") for cell in row)
        return body.known_words(row), not has_values, not _is_units(row), index

    candidates = [index for index in range(start) if body.could_name(rows[index])]
    if not candidates:
        return None, start
    header = max(candidates, key=merit)
    start = header + 1
    return header, start + (start < len(rows) and _is_units(rows[start]) and bool(body.numeric))


class _Body:
    """What the later rows look like, to hold the first ones against."""

    def __init__(self, rows: Sequence[list[str]], width: int, words: Collection[str]) -> None:
        self.width, self.words = width, words
        later = [row[:width] for row in rows[len(rows) // 2 :] if len(row) >= width]
        filled = {c: cells for c, cells in enumerate(zip(*later, strict=True)) if any(cells)}
        self.n_filled = len(filled)
        self.numeric = {c for c in filled if 2 * sum(map(is_value, filled[c])) > len(later)}
        self.fractional = {c for c in self.numeric if any(map(_FRACTION.search, filled[c]))}
        self.all_have_points = all("." in cell for row in later for cell in row)

    def known_words(self, row: list[str]) -> int:
        return sum(name_key(cell) in self.words for cell in row)

    def is_full(self, row: list[str]) -> bool:
        """Whether a row spans the table, unlike a title that a spreadsheet padded."""
        is_wide = len(row) >= self.width and not any(row[self.width :])
        return is_wide and sum(map(bool, row)) >= min(2, self.n_filled)

    def could_name(self, row: list[str]) -> bool:
        return self.is_full(row) or (len(row) == self.width and not row[0])

    def fits(self, row: list[str]) -> bool:
        """Whether a row is data, be it damaged."""
        # The header that pandas writes for an array: 0, 1, ..., perhaps after an unnamed index.
        if len(row) > 1 and (
            (self.all_have_points and is_counting(row)) if row[0] else is_counting(row[1:])
        ):
            return False
        if not self.is_full(row):
            return len(row) == self.width and all(map(is_value, row))
        if all(is_value(row[c]) for c in self.numeric):
            return True
        # A header may hold a whole number, such as a year, but no measurement.
        may_have_years = self.known_words(row) > 0
        return any(
            is_number(row[c])
            and not (row[c].isdigit() and (may_have_years or c in self.fractional))
            for c in self.numeric
        )


def _is_units(row: list[str]) -> bool:
    return any(row) and all(_UNIT.fullmatch(cell) for cell in row if cell)
