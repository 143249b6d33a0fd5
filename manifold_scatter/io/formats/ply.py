"""Stanford PLY, text or binary in either byte order, with polygons of mixed sizes."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...domains.arrays import fan, runs, unstrip
from ...errors import InputError
from ...jit import kernel
from .contents import Contents, check_declared, read_bytes, surplus, truncated
from .words import Words

MAX_HEADER_BYTES = 1 << 20

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float32": "f4", "float64": "f8", "float16": "f2"},
    **{f"int{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
}

# A scalar property's values; or a list property's items, end to end, and each list's length.
Column = tuple[np.ndarray, np.ndarray | None]


class Property(NamedTuple):
    name: str
    item: np.dtype
    length: np.dtype | None  # of the count before a list


@dataclass
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


def read(path: Path) -> Contents:
    data = read_bytes(path)
    encoding, elements, start = _header(data)
    body = _TextBody(data, start) if encoding == "ascii" else _BinaryBody(data, start, encoding)
    columns = {element.name: body.read(element) for element in elements}
    if body.has_more():
        raise surplus(
            " and ".join(f"{element.count:,} {element.name}" for element in elements[:3]) + " rows"
        )

    scalars = {
        name: values for name, (values, sizes) in columns.get("vertex", {}).items() if sizes is None
    }
    axes = [next((name for name in scalars if name.lower() == axis), "") for axis in "xyz"]
    if not all(axes[:2]):
        raise InputError("the header declares no vertex element with properties x and y")
    points = np.stack([scalars.pop(name) for name in axes if name], axis=1)
    faces = [np.empty((0, 3), np.int64)]
    if "face" in columns:
        faces.append(fan(*_index_lists(columns["face"])))
    if "tristrips" in columns:
        faces.append(_strip_triangles(*_index_lists(columns["tristrips"])))
    return Contents(points, np.concatenate(faces), scalars)


def _header(data: bytes) -> tuple[str, list[Element], int]:
    if not re.match(rb"(?i)(\xef\xbb\xbf)?\s*ply\s", data):
        raise InputError("not a PLY file: it does not begin with 'ply' in UTF-8")
    end = re.search(rb"(?i)[\r\n][ \t]*end_header[ \t]*([\r\n])", data[:MAX_HEADER_BYTES])
    if not end:
        raise InputError("the file is truncated, or its header has no 'end_header' within 1 MB")
    encoding, elements = "", list[Element]()
    for number, line in enumerate(data[: end.start()].splitlines(), 1):
        typed = line.decode(errors="replace").split()
        match [word.lower() for word in typed]:
            case ["format", name, *_] if name in _BYTE_ORDERS:
                encoding = name
            case ["element", name, count] if re.fullmatch("[0-9]{1,18}", count):
                if name in (element.name for element in elements) or len(elements) > 100:
                    raise InputError(f"line {number}: the element {name!r} is one too many")
                elements.append(Element(name, int(count)))
            case ["property", "list", length, item, _] if (
                encoding and elements and item in _TYPES and _TYPES.get(length, "f")[0] != "f"
            ):
                types = (np.dtype(_BYTE_ORDERS[encoding] + _TYPES[name]) for name in (item, length))
                elements[-1].properties.append(Property(typed[4], *types))
            case ["property", item, _, *_] if encoding and elements and item in _TYPES:
                dtype = np.dtype(_BYTE_ORDERS[encoding] + _TYPES[item])
                elements[-1].properties.append(Property(" ".join(typed[2:]), dtype, None))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"line {number}: cannot understand {' '.join(typed)[:60]!r}")
    counts = {element.name: element.count for element in elements}
    check_declared(counts.get("vertex", 0), counts.get("face", 0))
    # After a header with bare carriage returns, a line feed is the first byte of the data.
    has_crlf = end[1] == b"\r" and data[end.start()] == ord("\n")
    return encoding, elements, end.end() + has_crlf


class _TextBody:
    """One row of an element per line."""

    def __init__(self, data: bytes, start: int) -> None:
        self._words, self._line = Words(data, start), 0

    def has_more(self) -> bool:
        return self._line < len(self._words.first)

    def read(self, element: Element) -> dict[str, Column]:
        words, rows = self._words, slice(self._line, self._line + element.count)
        if not element.properties:
            return {}
        at = words.first[rows].copy()
        if len(at) < element.count:
            raise truncated(element.count, len(at), f"{element.name} rows")
        self._line += element.count
        ends, columns = at + words.counts[rows], dict[str, Column]()

        def refuse(is_bad: np.ndarray, cause: str) -> None:
            if is_bad.any():
                raise words.error(ends[is_bad.argmax()] - 1, f"the {element.name} row {cause}")

        for name, item, length in element.properties:
            refuse(at >= ends, f"is incomplete: it lacks {name}")
            if length is None:
                columns[name] = words.numbers(at), None
            else:
                sizes = words.integers(at)
                refuse((sizes < 0) | (sizes >= ends - at), f"is incomplete: {name} ends early")
                parse = words.numbers if item.kind == "f" else words.integers
                columns[name] = parse(runs(at + 1, sizes)), sizes
                at += sizes
            at += 1
        refuse(at < ends, "has more values than the header declares")
        return columns


class _BinaryBody:
    def __init__(self, data: bytes, start: int, encoding: str) -> None:
        self._data, self._at, self._is_big = data, start, "big" in encoding

    def has_more(self) -> bool:
        return bool(self._data[self._at :].strip(b"\0\r\n "))

    def read(self, element: Element) -> dict[str, Column]:
        if not element.properties:
            return {}
        layout = np.array(
            [
                (item.itemsize, 0 if length is None else length.itemsize)
                for _, item, length in element.properties
            ]
        )
        shortest = int(np.where(layout[:, 1], layout[:, 1], layout[:, 0]).sum())
        # A header that lies must not decide how much is allocated.
        n_rows = min(element.count, max(len(self._data) - self._at, 0) // shortest)
        is_list, start = layout[:, 1] > 0, self._at
        sizes = np.empty((int(is_list.sum()), n_rows), np.int64)
        if is_list.any():
            data = np.frombuffer(self._data, np.uint8)
            n_rows, self._at = _list_sizes(data, start, layout, self._is_big, sizes)
        else:
            self._at += n_rows * shortest
        if n_rows < element.count:
            raise truncated(element.count, n_rows, f"{element.name} rows")
        if n_rows and (sizes == sizes[:, :1]).all():
            return self._even_rows(element, start, sizes)
        row_bytes = shortest + layout[is_list, 0] @ sizes
        return self._uneven_rows(element, start + np.cumsum(row_bytes) - row_bytes, sizes)

    def _even_rows(self, element: Element, at: int, sizes: np.ndarray) -> dict[str, Column]:
        columns, lists = dict[str, Column](), iter(sizes)
        stride = (self._at - at) // element.count
        for name, item, length in element.properties:
            counts = None if length is None else next(lists)
            width = 1 if counts is None else int(counts[0])
            at += 0 if length is None else length.itemsize
            shape, strides = (element.count, width), (stride, item.itemsize)
            columns[name] = np.ndarray(shape, item, self._data, at, strides).reshape(-1), counts
            at += width * item.itemsize
        return columns

    def _uneven_rows(
        self, element: Element, at: np.ndarray, sizes: np.ndarray
    ) -> dict[str, Column]:
        columns, lists = dict[str, Column](), iter(sizes)
        for name, item, length in element.properties:
            at_every_byte = np.ndarray(
                len(self._data) - item.itemsize + 1, item, self._data, 0, (1,)
            )
            if length is None:
                columns[name] = at_every_byte[at], None
                at += item.itemsize
            else:
                counts = next(lists)
                at += length.itemsize
                columns[name] = at_every_byte[runs(at, counts, item.itemsize)], counts
                at += counts * item.itemsize
        return columns


def _index_lists(columns: dict[str, Column]) -> tuple[np.ndarray, np.ndarray]:
    for name, (items, sizes) in columns.items():
        if sizes is not None and name.lower() in ("vertex_indices", "vertex_index"):
            return items, sizes
    if any(len(values) for values, _ in columns.values()):
        raise InputError("the faces have no list property named vertex_indices")
    return np.empty(0, np.int64), np.empty(0, np.int64)


def _strip_triangles(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An index of −1 starts a new strip, as does a new row."""
    is_break = corners == -1
    strip = np.cumsum(is_break) + np.repeat(np.arange(len(sizes)), sizes)
    return unstrip(corners[~is_break], np.bincount(strip[~is_break]))


@kernel
def _list_sizes(
    data: np.ndarray, at: int, layout: np.ndarray, is_big: bool, sizes: np.ndarray
) -> tuple[int, int]:
    """Walk the rows; return how many are complete, and where they end."""
    for row in range(sizes.shape[1]):
        n_lists = 0
        for column in range(len(layout)):
            item_bytes, length_bytes, size = layout[column, 0], layout[column, 1], 1
            if length_bytes:
                if at + length_bytes > len(data):
                    return row, at
                size = 0
                for byte in range(length_bytes):
                    size = 256 * size + data[at + (byte if is_big else length_bytes - 1 - byte)]
                    size = min(size, len(data))
                sizes[n_lists, row] = size
                n_lists += 1
            at += length_bytes + size * item_bytes
        if at > len(data):
            return row, at
    return sizes.shape[1], at
