"""glTF 2 and GLB: the triangles of the default scene, placed by their nodes' transforms."""

import base64
import json
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from ...domains.arrays import as_triangles, check_count, fan, unstrip
from ...domains.repairs import naming
from ...errors import InputError
from ...memory import require_memory
from .contents import Contents, check_declared, read_bytes, truncated

MAX_PRIMITIVES = 100_000

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_BYTES_PER_VALUE = 40


def read(path: Path) -> Contents:
    data = read_bytes(path)
    text, binary = _chunks(data) if data.startswith(b"glTF") else (data, None)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the file is truncated, or is not glTF: {error}") from None
    try:
        with np.errstate(all="ignore"):  # coordinates are checked afterwards
            return _Asset(document, binary, path.parent).contents()
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"the glTF description is damaged: {error!r:.100}") from None


def _chunks(data: bytes) -> tuple[bytes, memoryview | None]:
    if len(data) < 20:
        raise InputError("the file is truncated: it ends within the header")
    version, length, text_length = struct.unpack_from("<III", data, 4)
    if version != 2:
        raise InputError(f"glTF version {version} is not supported, only 2")
    end = 20 + text_length
    if max(length, end) > len(data):
        raise truncated(max(length, end), len(data), "bytes")
    return data[20:end], memoryview(data)[end + 8 :] if data[
        end + 4 : end + 8
    ] == b"BIN\0" else None


def _whole(value: Any) -> int:
    if not (isinstance(value, int | float) and value >= 0 and value == int(value)):
        raise ValueError(f"{value!r} is not a count or an index")
    return int(value)


class _Asset:
    def __init__(self, document: Any, binary: memoryview | None, folder: Path) -> None:
        self._document, self._binary, self._folder = document, binary, folder.resolve()
        self._buffers: dict[Any, Any] = {}

    def contents(self) -> Contents:
        if not str(self._document["asset"]["version"]).startswith("2"):
            raise InputError("only glTF version 2 is supported")
        for name in self._document.get("extensionsRequired", []):
            if name.endswith(("_compression", "_instancing")):
                raise InputError(f"the extension {name!r:.50} is not supported; export without it")
        placed = list(self._placed_meshes())
        modes = self._check_size([index for index, _, _ in placed])
        parts = [
            self._primitive(primitive, transform, weights)
            for index, transform, weights in placed
            for primitive in self._item("meshes", index)["primitives"]
            if primitive.get("mode", _TRIANGLES) in modes and "POSITION" in primitive["attributes"]
        ]
        if not parts:
            raise InputError("the scene is empty: it holds no triangles and no points")
        starts = np.cumsum([0, *(len(part.points) for part in parts[:-1])])
        signals = {
            name: np.concatenate([part.signals[name] for part in parts])
            for name, values in parts[0].signals.items()
            if all(
                name in part.signals and part.signals[name].shape[1:] == values.shape[1:]
                for part in parts
            )
        }
        faces = np.vstack([part.faces + start for part, start in zip(parts, starts, strict=True)])
        points = np.vstack([part.points for part in parts])
        return Contents(points, faces, signals, needs_welding=len(faces) > 0)

    def _item(self, kind: str, index: Any) -> Any:
        if _whole(index) >= len(self._document.get(kind, [])):
            raise InputError(f"the file refers to entry {index} of its {kind}, which is missing")
        return self._document[kind][int(index)]

    def _placed_meshes(self) -> Iterator[tuple[int, np.ndarray, list[float]]]:
        """Each use of a mesh: its index, its 4 × 4 transform and its morph weights."""
        nodes = self._document.get("nodes", [])
        if not nodes:
            nodes = [{"mesh": index} for index in range(len(self._document.get("meshes", [])))]
            self._document |= {"nodes": nodes, "scenes": []}
        if self._document.get("scenes"):
            roots = self._item("scenes", self._document.get("scene", 0)).get("nodes", [])
        else:
            children = {child for node in nodes for child in node.get("children", [])}
            roots = [index for index in range(len(nodes)) if index not in children]
        stack, seen = [(root, np.eye(4)) for root in reversed(roots)], set()
        while stack:
            index, parent = stack.pop()
            if index in seen:
                raise InputError(f"node {index} has two parents, or is its own ancestor")
            seen.add(index)
            node = self._item("nodes", index)
            transform = parent @ _local_transform(node)
            stack += [(child, transform) for child in reversed(node.get("children", []))]
            if "mesh" in node:
                weights = node.get("weights", self._item("meshes", node["mesh"]).get("weights", []))
                # A skinned mesh is read in its bind pose, which its node does not move.
                yield node["mesh"], np.eye(4) if "skin" in node else transform, weights

    def _check_size(self, uses: list[int]) -> set[int]:
        """Refuse a scene that instancing makes too large; return the modes worth reading."""
        modes, n_points, n_corners, n_values, n_parts = set(), 0, 0, 0, 0
        for index, times in Counter(uses).items():
            for primitive in self._item("meshes", index)["primitives"]:
                if "POSITION" in (attributes := primitive["attributes"]):
                    points = times * self._count(attributes["POSITION"])
                    corners = times * self._count(primitive.get("indices", attributes["POSITION"]))
                    modes.add(primitive.get("mode", _TRIANGLES))
                    n_points, n_corners = n_points + points, n_corners + corners
                    n_values += 3 * points * len(attributes) + corners
                n_parts += times
        check_declared(n_points, n_corners // 3)
        check_count(n_parts, MAX_PRIMITIVES, "placed primitives")
        require_memory(_BYTES_PER_VALUE * n_values, "the scene")
        return modes & {_TRIANGLES, _STRIP, _FAN} or {_POINTS}

    def _count(self, index: Any) -> int:
        """An accessor's length, checked against its data unless it is sparse."""
        accessor = self._item("accessors", index)
        return _whole(accessor["count"]) if "sparse" in accessor else len(self._accessor(index))

    def _primitive(self, primitive: Any, transform: np.ndarray, weights: list[float]) -> Contents:
        attributes, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
        points = self._accessor(attributes["POSITION"]).astype(np.float64)
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points += weight * self._accessor(target["POSITION"], len(points))
        # Unlike a matrix product, this rounds every copy of a vertex alike.
        x, y, z = points.T[:, :, None]
        points = (
            x * transform[:3, 0] + y * transform[:3, 1] + z * transform[:3, 2] + transform[:3, 3]
        )
        signals = {
            name: values[:, 0] if values.shape[1] == 1 else values
            for name in attributes
            if name.startswith(("COLOR_", "_"))
            for values in [self._accessor(attributes[name], len(points))]
        }
        if mode == _POINTS:
            return Contents(points, signals=signals)
        corners = np.arange(len(points))
        if "indices" in primitive:
            corners = self._accessor(primitive["indices"]).ravel()
        if mode == _TRIANGLES and len(corners) % 3:
            raise InputError(f"a list of triangles is incomplete: it has {len(corners)} corners")
        split = {_STRIP: unstrip, _FAN: fan}.get(mode)
        faces = split(corners, np.array([len(corners)])) if split else corners.reshape(-1, 3)
        faces = as_triangles(faces, len(points)) if len(faces) else np.empty((0, 3), np.int64)
        is_mirrored = np.linalg.det(transform[:3, :3]) < 0
        return Contents(points, faces[:, ::-1] if is_mirrored else faces, signals)

    def _accessor(self, index: Any, expected: int | None = None) -> np.ndarray:
        accessor = self._item("accessors", index)
        shape = _whole(accessor["count"]), _WIDTHS[accessor["type"]]
        if expected not in (None, shape[0]):
            raise InputError(f"accessor {index} has {shape[0]} values for {expected} vertices")
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        if "bufferView" in accessor:
            values = self._view(accessor, shape, dtype)
        elif "sparse" in accessor:
            values = np.zeros(shape, dtype)
        else:
            raise InputError(f"accessor {index} has no data")
        if sparse := accessor.get("sparse"):
            count, rows = _whole(sparse["count"]), sparse["indices"]
            rows = self._view(rows, (count, 1), np.dtype(_COMPONENTS[rows["componentType"]]))
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], (count, shape[1]), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _view(self, user: Any, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        view, row_bytes = self._item("bufferViews", user["bufferView"]), shape[1] * dtype.itemsize
        data = self._buffer(view["buffer"])[_whole(view.get("byteOffset", 0)) :]
        data = data[_whole(user.get("byteOffset", 0)) : _whole(view["byteLength"])]
        stride = max(_whole(view.get("byteStride", 0)), row_bytes)
        if shape[0] > (held := (len(data) + stride - row_bytes) // stride):
            raise truncated(shape[0], held, "values in an accessor")
        return np.ndarray(shape, dtype, data, 0, (stride, dtype.itemsize))

    def _buffer(self, index: Any) -> memoryview:
        uri = self._item("buffers", index).get("uri")
        if uri is None:
            if self._binary is None:
                raise InputError("the file is truncated: its binary chunk is missing")
            return self._binary
        if uri.startswith("data:"):
            if uri not in self._buffers:
                self._buffers[uri] = base64.b64decode(uri.partition(",")[2])
            return memoryview(self._buffers[uri])
        sidecar = (
            None
            if urlsplit(uri).scheme or uri.startswith(("/", "\\"))
            else self._folder / unquote(uri)
        )
        if sidecar is None or not (sidecar := sidecar.resolve()).is_relative_to(self._folder):
            raise InputError(f"the buffer {uri!r:.80} is not a file under the glTF's own folder")
        if sidecar not in self._buffers:
            with naming(f"buffer {uri!r:.80}"):
                self._buffers[sidecar] = read_bytes(sidecar)
        return memoryview(self._buffers[sidecar])


def _local_transform(node: Any) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    transform = np.diag([*node.get("scale", [1, 1, 1]), 1]).astype(np.float64)
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        transform[:3] = Rotation.from_quat(node["rotation"]).as_matrix() @ transform[:3]
    transform[:3, 3] = node.get("translation", 0)
    return transform
