"""The layout of a typed table, judged from its first and last lines: separator, titles, header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from .table_numbers import is_number, is_value

WHITESPACE = " "
# A separator that no text file holds, for tables of one column.
NO_SEPARATOR = "\0"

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


def find_header(
    rows: Sequence[list[str]], width: int, words: Collection[str]
) -> tuple[int | None, int]:
    """The index of the header, if there is one, and that of the first row of data."""
    later = [row for row in rows[len(rows) // 2 :] if len(row) >= width]
    columns = [[row[column] for row in later] for column in range(width)]
    filled = [c for c, cells in enumerate(columns) if any(cells)]
    numeric = {c for c in filled if 2 * sum(map(is_value, columns[c])) > len(later)}
    fractional = {c for c in numeric if any(re.search(r"[.,]\d", cell) for cell in columns[c])}

    def is_full(row: list[str]) -> bool:
        return (
            len(row) >= width
            and not any(row[width:])
            and sum(map(bool, row)) >= min(2, len(filled))
        )

    def known_words(row: list[str]) -> int:
        return sum(name_key(cell) in words for cell in row)

    def is_data(row: list[str]) -> bool:
        if not is_full(row):
            return len(row) == width and all(map(is_value, row))
        # The header that pandas writes for an array: 0, 1, ..., after an unnamed index.
        counted = row[1:] if not row[0] else row
        if counted == list(map(str, range(len(counted)))) and (
            not row[0]
            or (
                width > 1
                and len(fractional) == width
                and all("." in cell for cells in columns for cell in cells)
            )
        ):
            return False
        if all(is_value(row[c]) for c in numeric):
            return (
                not numeric
                or any(row[c] for c in numeric)
                or all(row[c] for c in filled if c not in numeric)
            )
        # Text beside a measurement is a damaged row of data, and no header.
        return any(
            is_number(row[c]) and not (row[c].isdigit() and (c in fractional or known_words(row)))
            for c in numeric
        )

    start = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    for index in range(start, min(start + 20, len(rows))):
        # Without numbers to contradict them, only its words give a header away.
        row = rows[index]
        if (
            is_full(row)
            and known_words(row) >= 2
            and not any(is_number(row[c]) for c in numeric)
            and not any(
                cell in row for other in rows[index + 1 :] if other != row for cell in other if cell
            )
        ):
            start = next((i for i in range(index + 1, len(rows)) if is_data(rows[i])), len(rows))
            break
    candidates = [
        index
        for index in range(start)
        if is_full(rows[index]) or (rows[index][:1] == [""] and len(rows[index]) == width)
    ]
    header = max(
        candidates, key=lambda i: (known_words(rows[i]), len(set(rows[i])), i), default=None
    )
    return header, start
