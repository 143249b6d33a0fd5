"""Rows of features on disk, found by what an item holds and by the settings."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.results import fingerprint, load_arrays, save_arrays

# Raise this whenever a descriptor, a default or a Laplacian changes what a setting gives. Cached
# rows are then computed again, and saved classifiers are refused.
FEATURES_VERSION = 1

_CONTENT = "row of features"


class FeatureCache:
    """One small file for each row, written atomically. A damaged one counts as absent."""

    def __init__(self, folder: str | os.PathLike[str], settings: Mapping[str, Any]) -> None:
        self.folder = Path(folder).expanduser()
        versions = FEATURES_VERSION, version("manifold-scatter")
        self._settings = json.dumps([versions, settings], sort_keys=True).encode()

    def key(self, domain: Any) -> str:
        """A digest of the settings, and of the domain's kind, geometry and signals."""
        digest = hashlib.sha256(self._settings)
        digest.update(f"{type(domain).__name__} {fingerprint(domain)}".encode())
        for name, values in sorted(getattr(domain, "signals", {}).items()):
            array = np.asarray(values)
            array = array.astype(str) if array.dtype.hasobject else array
            digest.update(ascii((name, array.shape, array.dtype.str)).encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def get(self, key: str) -> tuple[np.ndarray, list[str]] | None:
        """The row and the repairs that its item needed, if they are stored."""
        with suppress(InputError, KeyError):
            stored = load_arrays(self._path(key), _CONTENT, None, {"key": key})
            return stored["row"], stored["repairs"].tolist()
        return None

    def put(self, key: str, row: np.ndarray, repairs: Sequence[str]) -> None:
        arrays = {"row": row, "repairs": np.array(repairs, dtype=str)}
        save_arrays(self._path(key), _CONTENT, arrays, None, {"key": key})

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key[2:]}.npz"
