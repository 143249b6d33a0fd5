"""The Point Cloud Library's PCD: text, binary, or binary compressed with LZF."""

import re
import struct
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...jit import kernel
from ...memory import require_memory
from .contents import Contents, check_declared, color_signals, read_bytes, surplus, truncated
from .words import Words

MAX_HEADER_BYTES = 1 << 16

_TYPES = {"f4", "f8", *(f"{kind}{size}" for kind in "iu" for size in "1248")}
# Three bytes of LZF stand for 264 at most.
_MAX_LZF_RATIO = 88

Field = tuple[str, np.dtype, int]  # name, type, and values per point


def read(path: Path) -> Contents:
    data = read_bytes(path)
    end = re.search(
        rb"(?im)(?:^|\r)[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r\n?|\n)", data[:MAX_HEADER_BYTES]
    )
    if not end:
        raise InputError("the file is truncated, or is not a PCD file: its header has no DATA line")
    fields, n_points = _header(data[: end.start()].decode("utf-8-sig", errors="replace"))
    readers = {b"ascii": _text, b"binary": _binary, b"binary_compressed": _compressed}
    if end[1].lower() not in readers:
        raise InputError(f"unknown kind of DATA: {end[1][:30].decode()!r}")
    signals: dict[str, np.ndarray] = {}
    columns = readers[end[1].lower()](data, end.end(), fields, n_points)
    for (name, _, count), values in zip(fields, columns, strict=True):
        if name.lower() in ("rgb", "rgba") and count == 1:
            signals |= color_signals(_unpack_colors(values[:, 0])[:, : len(name)])
        elif name != "_":  # padding
            name = name.lower() if name in ("X", "Y", "Z") else name
            signals[name] = values[:, 0] if count == 1 else values
    if not all(axis in signals and signals[axis].ndim == 1 for axis in "xyz"):
        raise InputError("the header's FIELDS do not include x, y and z")
    points = np.stack([signals.pop(axis) for axis in "xyz"], axis=1)
    return Contents(points, signals=signals, has_gaps=True)


def _header(text: str) -> tuple[list[Field], int]:
    entries = {words[0].upper(): words[1:] for words in map(str.split, text.splitlines()) if words}

    def whole(key: str, default: list[int]) -> list[int]:
        if key not in entries:
            return default
        if not re.fullmatch(r"([0-9]{1,18} )+", " ".join(entries[key]) + " "):
            raise InputError(f"the header's {key} must be whole numbers")
        return list(map(int, entries[key]))

    names = entries.get("FIELDS") or entries.get("COLUMNS", [])
    kinds = entries.get("TYPE", ["f"] * len(names))
    sizes, counts = whole("SIZE", [4] * len(names)), whole("COUNT", [1] * len(names))
    if not 0 < len(names) == len(kinds) == len(sizes) == len(counts):
        raise InputError(
            "the header's FIELDS, SIZE, TYPE and COUNT are missing or differ in length"
        )
    types = [f"{kind.lower()}{size}" for kind, size in zip(kinds, sizes, strict=True)]
    if not _TYPES.issuperset(types):
        raise InputError("the header's TYPE and SIZE do not name a kind of number")
    n_points = whole("POINTS", [whole("WIDTH", [0])[0] * whole("HEIGHT", [1])[0]])[0]
    check_declared(n_points)
    if n_points == 0:
        raise InputError("the cloud is empty: the header declares no points")
    return list(
        zip(names, map(np.dtype, ["<" + code for code in types]), counts, strict=True)
    ), n_points


def _text(data: bytes, start: int, fields: list[Field], n_points: int) -> list[np.ndarray]:
    words, counts = Words(data, start), [count for *_, count in fields]
    if len(words.first) < n_points:
        raise truncated(n_points, len(words.first), "points")
    if len(words) > n_points * sum(counts):
        raise surplus(f"{n_points:,} points of {sum(counts)} values")
    table = words.table(np.arange(n_points), min(sum(counts), len(words) + 1), "the point")
    return np.split(table, np.cumsum(counts)[:-1], axis=1)


def _binary(data: bytes, start: int, fields: list[Field], n_points: int) -> list[np.ndarray]:
    widths = [dtype.itemsize * count for _, dtype, count in fields]
    size = n_points * sum(widths)
    if len(data) - start < size:
        raise truncated(n_points, (len(data) - start) // sum(widths), "points")
    if data[start + size :].strip(b"\0\r\n"):
        raise surplus(f"{n_points:,} points")
    rows = np.frombuffer(data, np.uint8, size, start).reshape(n_points, sum(widths))
    return _typed(np.split(rows, np.cumsum(widths)[:-1], axis=1), fields, n_points)


def _compressed(data: bytes, start: int, fields: list[Field], n_points: int) -> list[np.ndarray]:
    """Here each field's values lie together."""
    n_packed, size = struct.unpack("<II", data[start : start + 8].ljust(8, b"\xff"))
    packed = np.frombuffer(data, np.uint8)[start + 8 : start + 8 + n_packed]
    if len(packed) < n_packed:
        raise truncated(n_packed, len(packed), "compressed bytes")
    blocks = [n_points * dtype.itemsize * count for _, dtype, count in fields]
    if size != sum(blocks) or size > _MAX_LZF_RATIO * n_packed:
        raise InputError(f"the compressed data does not hold the {n_points:,} points declared")
    require_memory(4 * size, "unpacking the file")
    unpacked = np.empty(size, np.uint8)
    if not _unpack_lzf(packed, unpacked):
        raise InputError("the compressed data is damaged")
    return _typed(np.split(unpacked, np.cumsum(blocks)[:-1]), fields, n_points)


def _typed(blocks: list[np.ndarray], fields: list[Field], n_points: int) -> list[np.ndarray]:
    return [
        np.ascontiguousarray(block).reshape(-1).view(dtype).reshape(n_points, count)
        for block, (_, dtype, count) in zip(blocks, fields, strict=True)
    ]


def _unpack_colors(values: np.ndarray) -> np.ndarray:
    """Bytes packed as 0xAARRGGBB, typed as that integer or as the float with its bits."""
    with np.errstate(all="ignore"):
        is_typed_whole = values.dtype != np.float32 and (values == values.astype(np.uint32)).all()
        is_whole = values.dtype.kind != "f" or is_typed_whole
        return (
            values.astype("<u4" if is_whole else "<f4")
            .view(np.uint8)
            .reshape(-1, 4)[:, [2, 1, 0, 3]]
        )


@kernel
def _unpack_lzf(packed: np.ndarray, out: np.ndarray) -> bool:
    """A control byte under 32 starts a run of literals; any other, a copy of earlier output."""
    at, filled = 0, 0
    while at < len(packed):
        control = np.int64(packed[at])
        at += 1
        if control < 32:
            if at + control >= len(packed) or filled + control >= len(out):
                return False
            for _ in range(control + 1):
                out[filled] = packed[at]
                at, filled = at + 1, filled + 1
            continue
        length = (control >> 5) + 2
        if at + (length == 9) >= len(packed):
            return False
        if length == 9:
            length, at = length + packed[at], at + 1
        back, at = 256 * (control & 31) + packed[at] + 1, at + 1
        if back > filled or filled + length > len(out):
            return False
        for _ in range(length):
            out[filled] = out[filled - back]
            filled += 1
    return filled == len(out)
