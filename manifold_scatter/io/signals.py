"""Signals and masks from files, or from a domain's own properties."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .signal_tables import read_signal_table
from .tables import read_table

Source = str | os.PathLike[str]


def load_signal(
    source: Source,
    domain: Any = None,
    *,
    columns: str | Sequence[str] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> np.ndarray:
    """A signal in float64: ``(n,)`` for one channel, ``(n, C)`` for more, NaN where missing.

    Parameters
    ----------
    source
        The name of one of ``domain.signals``, or a file: a typed table, NPY, GIFTI, MGH or
        FreeSurfer morphometry. A table's rows may come in any order if a column holds vertex
        numbers or, on a graph, node names.
    domain : optional
        What the signal is for. Its length is checked, and node names are looked up there.
    columns : optional
        The channels to keep, by name or by number from ``"1"``; by default all numeric ones.
    header, decimal
        For tables that leave them open; see :func:`~manifold_scatter.io.tables.read_table`.
    """
    values, _ = load_named_signal(source, domain, columns=columns, header=header, decimal=decimal)
    return values[:, 0] if values.shape[1] == 1 else values


def load_named_signal(
    source: Source,
    domain: Any = None,
    *,
    columns: str | Sequence[str] | None = None,
    header: bool | None = None,
    decimal: str | None = None,
) -> tuple[np.ndarray, list[str]]:
    """:func:`load_signal`, always as ``(n, C)``, and a name for each channel."""
    wanted = None if columns is None else [columns] if isinstance(columns, str | int) else columns
    wanted = wanted and list(map(str, wanted))
    array = _read_array(source, domain)
    if array is None:
        values, names = read_signal_table(source, domain, wanted, header, decimal)
    else:
        values = _as_channels(source, array, domain)
        numbers = list(map(str, range(1, values.shape[1] + 1)))
        if wanted and not set(wanted) <= set(numbers):
            raise InputError(
                f"{source}: its columns are numbered 1 to {len(numbers)}, got {wanted}"
            )
        values = values[:, list(map(numbers.index, wanted))] if wanted else values
        names = [""] * values.shape[1]
    if domain is not None and len(values) != domain.n_points:
        raise InputError(
            f"{source}: the signal has {len(values)} rows, but the domain has "
            f"{domain.n_points} points"
        )
    stem = Path(source).name.removesuffix(".gz")
    stem = stem if stem.startswith(("lh.", "rh.")) else Path(stem).stem
    defaults = [stem] if len(names) == 1 else [f"{stem} {i + 1}" for i in range(len(names))]
    return values, [name or default for name, default in zip(names, defaults, strict=True)]


def load_mask(source: Source, domain: Any, *, decimal: str | None = None) -> np.ndarray:
    """``(n,)`` booleans: true where a signal is neither zero nor NaN, or in a FreeSurfer label."""
    if Path(source).suffix.lower() == ".label":
        table = read_table(source, header=False)
        vertices = table.numbers([0])[:, 0]
        if (is_bad := (vertices < 0) | (vertices >= domain.n_points) | (vertices % 1 != 0)).any():
            place = table.place(int(is_bad.argmax()))
            raise InputError(f"{place}: the vertices are numbered 0 to {domain.n_points - 1}")
        return np.bincount(vertices.astype(np.int64), minlength=domain.n_points) > 0
    values = load_signal(source, domain, decimal=decimal)
    if values.ndim > 1:
        raise InputError(f"{source}: a mask has one column, got {values.shape[1]}")
    return np.nan_to_num(values) != 0


def _read_array(source: Source, domain: Any) -> Any:
    """The source's values, or None if it is a typed table."""
    from .neuro import is_vertex_data, read_vertex_data
    from .npy import read_npy

    signals = getattr(domain, "signals", {})
    if isinstance(source, str) and source in signals:
        return signals[source]
    if domain is not None and not os.path.lexists(source):
        alike = [name for name in signals if name.casefold() == str(source).casefold()]
        if len(alike) == 1:
            return signals[alike[0]]
        known = ", ".join(map(repr, signals)) or "there are none"
        raise InputError(f"{source}: no such file, and not one of the domain's signals ({known})")
    if Path(source).suffix.lower() == ".npy":
        return read_npy(source)
    return read_vertex_data(source) if is_vertex_data(source) else None


def _as_channels(source: Source, array: Any, domain: Any) -> np.ndarray:
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{source}: expected real numbers of shape (n,) or (n, channels), got {array.dtype} "
            f"of shape {array.shape}"
        )
    values = np.ma.filled(array.astype(np.float64), np.nan).reshape(len(array), -1)
    is_row = domain is not None and values.shape == (1, domain.n_points)
    return values.T if is_row else values
