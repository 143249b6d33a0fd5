"""STL, binary or text. Many binary files also begin with ``solid``, so the content decides."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from .contents import Contents, check_declared, read_bytes, surplus, truncated
from .words import Words

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Contents:
    data = read_bytes(path)
    is_text = b"solid" in data[:100].lower() and b"\0" not in data[: 4 * _HEADER_BYTES]
    corners = _text_corners(data.rstrip(b"\0")) if is_text else _binary_corners(data)
    return Contents(corners, np.arange(len(corners)).reshape(-1, 3), needs_welding=True)


def _binary_corners(data: bytes) -> np.ndarray:
    if len(data) < _HEADER_BYTES:
        raise InputError("the file is truncated: it ends within the header")
    if "facet".encode("utf-16-le") in data[:1000]:
        raise InputError("not UTF-8 text, since it holds zero bytes")
    declared = int.from_bytes(data[80:84], "little")
    if declared > (held := (len(data) - _HEADER_BYTES) // _FACET.itemsize):
        raise truncated(declared, held, "triangles")
    check_declared(0, declared)
    if len(data[_HEADER_BYTES + declared * _FACET.itemsize :].strip(b"\0")) >= _FACET.itemsize // 2:
        raise surplus(f"{declared:,} triangles")
    return np.frombuffer(data, _FACET, declared, _HEADER_BYTES)["corners"].reshape(-1, 3)


def _text_corners(data: bytes) -> np.ndarray:
    words = Words(data)
    lines, facets = words.lines_of(b"vertex"), words.lines_of(b"facet")
    if max(words.lines_of(b"endsolid"), default=-1) < max(
        [0, *facets[-1:], *words.lines_of(b"solid")[-1:]]
    ):
        raise InputError("the file is truncated: it does not end with 'endsolid'")
    check_declared(0, len(facets))
    sizes = np.bincount(np.searchsorted(facets, lines), minlength=len(facets) + 1)
    if sizes[0]:
        raise words.error(words.first[lines[0]], "the vertex is outside any facet")
    if (is_bad := sizes[1:] != 3).any():
        bad = is_bad.argmax()
        raise words.error(
            words.first[facets[bad]], f"the facet has {sizes[bad + 1]} vertices, not 3"
        )
    return words.table(lines, 3, "the vertex", skip=1)
