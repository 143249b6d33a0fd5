"""Numbers as people type them: decimal commas, thousands marks and words for missing values."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
_TRUTH = {"true": 1.0, "false": 0.0}

_NUMBER = re.compile(
    r"[-+−]?(?:[.,]?\d[\d.,\xa0\u202f]*(?:e[-+−]?\d+)?|inf(?:inity)?)", re.IGNORECASE
)
# The minus sign, and the unbreakable spaces that group thousands.
_TYPOGRAPHY = str.maketrans("−", "-", "\xa0\u202f")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{other}]\d*)?")
    for mark, other in (",.", ".,")
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a number, a truth value, or stands for a missing number."""
    return is_number(cell) or cell.lower() in MISSING or cell.lower() in _TRUTH


def shorten(text: str) -> str:
    """A user's text, quoted for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def parse_numbers(
    cells: Sequence[str], separator: str, decimal: str | None, place: Callable[[int], str]
) -> np.ndarray:
    """The cells as float64, with NaN for missing ones. ``place`` locates a cell in errors."""
    decimal = decimal or _decimal_mark(cells, separator, place)
    thousands = "," if decimal == "." else "."
    if decimal == ".":
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            pass
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        text = cell if cell.isascii() else cell.translate(_TYPOGRAPHY)
        if thousands in text:
            if not _GROUPED[thousands].fullmatch(text) and is_number(text):
                raise InputError(
                    f"{place(index)}: {shorten(cell)} does not go with the decimal mark "
                    f"'{decimal}' of the other numbers; use one mark throughout"
                )
            text = text.replace(thousands, "")
        try:
            values[index] = float(text.replace(",", "."))
        except ValueError:
            if text.lower() not in MISSING and text.lower() not in _TRUTH:
                raise InputError(f"{place(index)}: {shorten(cell)} is not a number") from None
            values[index] = _TRUTH.get(text.lower(), np.nan)
    return values


def _decimal_mark(cells: Sequence[str], separator: str, place: Callable[[int], str]) -> str:
    """The mark that some cell proves to be decimal. In ``1,250`` alone it could be either."""
    if separator != ";" and "," not in "".join(cells):
        return "."
    doubtful, has_whole_numbers = None, False
    for index, cell in enumerate(cells):
        if not is_number(cell):
            continue
        position = max(cell.rfind("."), cell.rfind(","))
        if position < 0:
            has_whole_numbers = True
            continue
        mark = cell[position]
        if cell.count(mark) > 1:
            return "." if mark == "," else ","
        if not _GROUPED[mark].fullmatch(cell.translate(_TYPOGRAPHY)):
            return mark
        doubtful = doubtful or (index, mark)
    if doubtful is None:
        return "."
    index, mark = doubtful
    # Semicolons announce decimal commas, and points there group thousands only among whole numbers.
    if separator == ";" and (mark == "," or not has_whole_numbers):
        return mark
    raise InputError(
        f"{place(index)}: {shorten(cells[index])} is ambiguous: '{mark}' may be a decimal mark or "
        "may group thousands; name the decimal mark (decimal= or --decimal)"
    )
