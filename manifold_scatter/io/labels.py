"""Typed tables that give the files of a folder their labels or groups."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..domains.repairs import counted
from ..errors import InputError, report_repair
from .table_layout import name_key
from .table_numbers import shorten
from .tables import read_table

LABEL_WORDS = ("label", "labels", "class", "classes", "category", "target")
GROUP_WORDS = ("group", "groups", "groupid")
UNLABELLED = ("?", "unknown", "unlabeled", "unlabelled")

_FILE_WORDS = ("file", "filename", "files", "path", "filepath", "mesh", "shape", "name", "id")
_HEADER_WORDS = {*LABEL_WORDS, *GROUP_WORDS, *_FILE_WORDS, "subject", "person", "pose", "species"}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", *UNLABELLED)
_BARE_NUMBER = re.compile(r"(0|[1-9]\d{0,17})(\.0)?")
# Whole numbers as programs write them. With three zeros, the mark might divide thousands.
_FLOAT = re.compile(r"[-+]?\d+[.,](0{1,2}|\d+[eE][-+]\d+)")


class FileTable:
    """A table with a row for each of some ``files`` under ``folder``.

    A row may name its file by any end of its path that is unique, such as ``cat/01.obj`` or
    ``01``: with or without the extension, with either slash, and in any case. A number
    also names the file that has it with zeros in front, which spreadsheets strip.
    """

    def __init__(self, path: str | os.PathLike[str], folder: Path, files: Sequence[Path]) -> None:
        self._files, self._finder = files, _Finder(folder, files)
        table = read_table(path, header_words=_HEADER_WORDS, min_columns=2)
        named = table.find(*_FILE_WORDS)
        ranks = [self._rank(table.text(c), c == named) for c in range(table.n_columns)]
        self._key = ranks.index(max(ranks))
        matches = list(map(self._finder, table.text(self._key)))
        if not any(matches):
            raise InputError(f"{path}: no column names the files under {folder}")
        for other in range(self._key + 1, table.n_columns):
            if ranks[other] == max(ranks) and list(map(self._finder, table.text(other))) != matches:
                raise InputError(
                    f"{path}: columns {self._key + 1} and {other + 1} could both name the files; "
                    "call the right one 'file'"
                )
        # Above the first file, a row that looks like none is a header in the user's own words.
        self._start = next(row for row, match in enumerate(matches) if match)
        self.names, self._table = table.names, table
        above = [table.text(c)[self._start - 1] for c in range(table.n_columns)]
        if self.names is None and self._start and self._is_header(above):
            self.names = above
        else:
            self._start = 0
        self._rows: list[tuple[int, int]] = []
        strangers = []
        for row, match in list(enumerate(matches))[self._start :]:
            cell = table.text(self._key)[row]
            if len(match) > 1:
                raise InputError(
                    f"{table.place(row)}: {shorten(cell)} is ambiguous: {files[match[0]]} or "
                    f"{files[match[1]]}; give more of its path"
                )
            if match:
                self._rows.append((row, match[0]))
            elif cell:
                strangers.append(f"{shorten(cell)} on line {table.line_numbers[row]}")
        if strangers:
            rows = counted(len(strangers), "row")
            report_repair(f"{path}: left out {rows} whose file is not there: {strangers[0]}")

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that occurs."""
        keys = [name_key(name) for name in self.names or []]
        found = (keys.index(key) for key in map(name_key, names) if key in keys)
        return next((column for column in found if column != self._key), None)

    def column(
        self, wanted: str | None, words: Sequence[str], option: str, exclude: int | None = None
    ) -> int:
        """The ``wanted`` column, or the one that ``words`` name, or the only one that can serve.

        The column ``exclude`` serves another purpose.
        """
        if wanted is not None:
            found = self.find(wanted)
            return self._table.column(wanted) if found is None else found
        if (found := self.find(*words)) is not None and found != exclude:
            return found
        others = [c for c in range(self._table.n_columns) if c not in (self._key, exclude)]
        others = [c for c in others if not self.names or self.names[c]] or others
        others = [c for c in others if c != self.find(*LABEL_WORDS)] or others
        if len(others) != 1:
            raise InputError(
                f"{self._table.path}: it is not clear which column holds the {words[0]}s; name it "
                f"'{words[0]}', or give its name or number with {option}"
            )
        return others[0]

    def title(self, column: int) -> str:
        """What a report calls the column."""
        return (
            f"column {shorten(name) if (name := self.names and self.names[column]) else column + 1}"
        )

    def values(self, column: int) -> list[str | None]:
        """The cell of each file, or None without a row or if the cell is empty, ``NA`` or ``?``."""
        table, cells = self._table, self._table.text(column)
        values: list[str | None] = [None] * len(self._files)
        spellings: dict[str, tuple[str, int]] = {}
        missing = _MISSING if "+" in cells else (*_MISSING, "-")
        for row, file in self._rows:
            value = " ".join(unicodedata.normalize("NFKC", cells[row]).split())
            if _FLOAT.fullmatch(value):
                value = f"{float(value.replace(',', '.')):.15g}"
            if value.lower() in missing:
                continue
            likeness = value.casefold().rstrip(".")
            first, line = spellings.setdefault(likeness, (value, table.line_numbers[row]))
            if first != value:
                raise InputError(
                    f"{table.place(row)}: {shorten(value)} is ambiguous: it differs only in case "
                    f"or a full stop from {shorten(first)} on line {line}; spell them alike, or "
                    "rename one"
                )
            if values[file] not in (None, value):
                raise InputError(
                    f"{table.place(row)}: {self._files[file].name} has both {shorten(value)} and, "
                    f"further up, {shorten(values[file] or '')}"
                )
            values[file] = value
        return values

    def _rank(self, cells: Sequence[str], is_named: bool) -> int:
        """The evidence that a column names the files. Row numbers and ages can match by chance."""
        weights = {self._finder(cell): 1 if _BARE_NUMBER.fullmatch(cell) else 3 for cell in cells}
        return sum(weight for match, weight in weights.items() if match) * (1 + is_named)

    def _is_header(self, cells: Sequence[str]) -> bool:
        suffixes = tuple({file.suffix.lower() for file in self._files})
        others = [c for c in range(len(cells)) if c != self._key]
        is_value = any(cells[c] in self._table.text(c)[self._start :] for c in others)
        return not (is_value or cells[self._key].lower().endswith(suffixes))


class _Finder:
    """From a cell to the places of the files that it may mean."""

    def __init__(self, folder: Path, files: Sequence[Path]) -> None:
        self._exact = {file.relative_to(folder).as_posix(): i for i, file in enumerate(files)}
        self._relative: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._tails: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._numbered: dict[str, set[int]] = defaultdict(set)
        for place, file in enumerate(files):
            if file.stem.isdecimal():
                self._numbered[file.stem.lstrip("0")].add(place)
            depth = len(file.relative_to(folder).parts)
            for spelling in (file, file.with_suffix("")):
                parts = _parts(os.path.abspath(spelling))  # noqa: PTH100, links stay as they are
                self._relative[parts[-depth:]].add(place)
                for start in range(len(parts)):
                    self._tails[parts[start:]].add(place)

    def __call__(self, cell: str) -> tuple[int, ...]:
        if cell in self._exact:
            return (self._exact[cell],)
        parts = _parts(re.sub(r"^'(?=[-=+@])", "", cell))
        # A path from another machine ends in the file's place under the folder.
        moved = (self._relative.get(parts[start:]) for start in range(len(parts)))
        found = self._relative.get(parts) or self._tails.get(parts) or next(filter(None, moved), ())
        if not found and (number := _BARE_NUMBER.fullmatch(cell)):
            found = self._numbered.get(number[1].lstrip("0"), ())
        return tuple(sorted(found))


def _parts(path: str) -> tuple[str, ...]:
    parts = re.split(r"[\\/]", unicodedata.normalize("NFC", path).casefold())
    return tuple(part for part in parts if part not in ("", "."))
