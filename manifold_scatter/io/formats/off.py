"""Geomview's OFF as text, with its colour, normal and texture variants."""

import re
from pathlib import Path

import numpy as np

from ...domains.arrays import fan, runs
from ...errors import InputError
from .contents import Contents, check_declared, color_signals, read_bytes, surplus, truncated
from .words import Words

# ModelNet glues the first count to the keyword, which itself is optional.
_KEYWORD = re.compile(r"(?:(?P<texture>ST)?(?P<letters>[CN]{0,2})OFF)?(?P<count>[0-9]*)")


def read(path: Path) -> Contents:
    data = read_bytes(path)
    if re.match(rb"\w*OFF\s+BINARY", data):
        raise InputError("binary OFF is not supported; save the mesh as PLY or as text")
    words = Words(data)
    if len(words) == 0:
        raise InputError("the file is empty but for comments")
    keyword = _KEYWORD.fullmatch(words.text(0).upper())
    if not keyword:
        raise words.error(0, f"expected OFF, COFF or NOFF, got {words.text(0)[:30]!r}")
    counts = [int(keyword["count"])] if keyword["count"] else []
    last_word = 2 - len(counts)
    if len(words) <= last_word:
        raise InputError("the file is truncated: it ends within the header")
    n_points, n_faces = counts + words.integers(np.arange(1, last_word + 1)).tolist()
    check_declared(n_points, n_faces)

    start = int(np.searchsorted(words.first, last_word, side="right"))
    n_lines = len(words.first) - start
    if n_lines < n_points:
        raise truncated(n_points, n_lines, "vertices")
    if n_lines < n_points + n_faces:
        raise truncated(n_faces, n_lines - n_points, "faces")
    # A list of edges may follow, which a list of faces cannot be taken for.
    if (words.counts[start + n_points + n_faces :] > 2).any():
        raise surplus(f"{n_points:,} vertices and {n_faces:,} faces")
    vertex_lines = start + np.arange(n_points)
    points = words.table(vertex_lines, 3, "the vertex")
    faces = _faces(words, start + n_points + np.arange(n_faces), n_points)
    return Contents(points, faces, _signals(words, vertex_lines, keyword))


def _faces(words: Words, lines: np.ndarray, n_points: int) -> np.ndarray:
    first = words.first[lines]
    sizes = words.integers(first)
    if (is_bad := (sizes < 3) | (sizes >= words.counts[lines])).any():
        bad = is_bad.argmax()
        found = f"it declares {sizes[bad]} corners and lists {words.counts[lines[bad]] - 1}"
        raise words.error(first[bad], f"the face is incomplete: {found}")
    corner_words = runs(first + 1, sizes)
    corners = words.integers(corner_words)
    if (is_bad := (corners < 0) | (corners >= n_points)).any():
        cause = f"face index {corners[is_bad][0]} is out of range for {n_points} vertices"
        raise words.error(corner_words[is_bad][0], f"{cause}; OFF indices start at 0")
    return fan(corners, sizes)


def _signals(words: Words, lines: np.ndarray, keyword: re.Match[str]) -> dict[str, np.ndarray]:
    signals, letters, skip = {}, keyword["letters"] or "", 3
    width = int(words.counts[lines].min()) if len(lines) else 0
    if "N" in letters and width >= 6:
        normals = words.table(lines, 3, "the normal", skip)
        signals, skip = dict(zip(("nx", "ny", "nz"), normals.T, strict=True)), 6
    n_channels = width - skip - 2 * bool(keyword["texture"])
    if "C" in letters and n_channels in (3, 4):
        signals |= color_signals(words.table(lines, n_channels, "the colour", skip))
    return signals
