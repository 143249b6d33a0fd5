"""Planetoid's Python 2 pickles, read without running anything that they name."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from ..errors import InputError


class _Record:
    """Stands in for an allowed class, and only keeps what the pickle would build it from."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_RECORDED = {
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("scipy.sparse.csr", "csr_matrix"),
    ("__builtin__", "list"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "defaultdict"):
            return lambda *factory: {}
        if (module, name) in _RECORDED:
            return type(name, (_Record,), {})
        raise InputError(f"the pickle asks for {f'{module}.{name}'[:80]!r}, which is not allowed")


def read_plain_pickle(path: Path) -> Any:
    """An array of numbers, a CSR matrix, or a dictionary of lists."""
    with path.open("rb") as stream:
        try:
            content = _Unpickler(stream, encoding="latin1").load()
            if isinstance(content, dict):
                return content
            if type(content).__name__ != "csr_matrix":
                return _array(content)
            parts = (_array(content.state[name]) for name in ("data", "indices", "indptr"))
            return checked_rows(*parts, shape=content.state["_shape"])
        except InputError:
            raise
        except Exception:  # a damaged pickle can raise anything
            raise InputError("damaged, or not one of Planetoid's pickles") from None


def checked_rows(*parts: np.ndarray, shape: Any) -> scipy.sparse.csr_array:
    """A matrix from a file's values, indices and row starts, if they go together."""
    matrix = scipy.sparse.csr_array(parts, shape=tuple(shape))
    matrix.check_format()
    return matrix


def _array(record: _Record) -> np.ndarray:
    _, shape, kind, is_fortran, content = record.state
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    if dtype.kind not in "biuf":
        raise InputError(f"the pickle holds an array of {dtype}, not of numbers")
    values = np.frombuffer(content.encode("latin1"), dtype).astype(dtype.newbyteorder("="))
    return values.reshape(shape, order="F" if is_fortran else "C")
