"""Wavefront OBJ. Faces are connected by position index alone, whatever their materials or UVs."""

import re
from pathlib import Path

import numpy as np

from ...domains.arrays import fan, runs
from ...errors import InputError, report_repair
from .contents import Contents, check_declared, color_signals, read_bytes
from .words import Words

_FEW_UNUSED = 10


def read(path: Path) -> Contents:
    data = read_bytes(path)
    if b"\\" in data:  # a line may be continued straight after a number
        data = re.sub(rb"\\(?<=\d\\)(?=[\r\n])", rb" \\", data)
    words = Words(data)
    _check_keywords(words)
    vertex_lines, face_lines = words.lines_of(b"v"), words.lines_of(b"f")
    check_declared(len(vertex_lines), len(face_lines))
    points = words.table(vertex_lines, 3, "the vertex", skip=1)
    n_values = words.counts[vertex_lines].min() - 1 if len(points) else 0
    signals = {}
    if n_values in (6, 7):
        signals = color_signals(words.table(vertex_lines, n_values - 3, "the colour", skip=4))

    first, sizes = words.first[face_lines], words.counts[face_lines] - 1
    if (is_short := sizes < 3).any():
        raise words.error(first[is_short.argmax()], "the face is incomplete: it needs 3 corners")
    corner_words = runs(first + 1, sizes)
    typed = words.integers(corner_words, before_slash=True)
    corners = typed - 1
    if len(typed) and typed.min() < 0:  # counted back from the vertices so far
        so_far = np.repeat(np.searchsorted(vertex_lines, face_lines), sizes)
        corners = np.where(typed < 0, so_far + typed, corners)
    if len(typed) and not 0 <= corners.min() <= corners.max() < len(points):
        bad = ((corners < 0) | (corners >= len(points))).argmax()
        cause = f"is out of range for {len(points)} vertices"
        cause = cause if typed[bad] else "does not exist; OBJ indices start at 1"
        raise words.error(corner_words[bad], f"face index {typed[bad]} {cause}")
    if len(points) and not data[-100:].rstrip(b" \t").endswith((b"\n", b"\r")):
        _check_not_cut(path, corners, len(points))
    return Contents(points, fan(corners, sizes), signals)


def _check_not_cut(path: Path, corners: np.ndarray, n_points: int) -> None:
    """OBJ declares no counts. A cut shows as a last line without an end, and faces that lack."""
    unused = np.count_nonzero(np.bincount(corners, minlength=n_points) == 0)
    if unused == n_points:
        report_repair(f"{path}: the file has no faces and no last line end; it may be truncated")
    elif unused > max(_FEW_UNUSED, n_points / 10):
        raise InputError(
            f"the file looks truncated: it stops within a line, and no face uses {unused:,} of its "
            f"{n_points:,} vertices; if it is whole, add a line end"
        )


def _check_keywords(words: Words) -> None:
    """Other statements are passed over, so a damaged vertex or face must not look like one."""
    initial, second = words.letters(words.first, 0) | 0x20, words.letters(words.first, 1)
    is_glued = ((initial == ord("v")) | (initial == ord("f"))) & (second > ord(" "))
    is_glued &= (second < ord("A")) | (second > ord("z"))
    if (is_bad := is_glued | (initial < ord("a")) | (initial > ord("z"))).any():
        word = words.first[is_bad.argmax()]
        raise words.error(word, f"expected a keyword such as v or f, got {words.text(word)[:30]!r}")
