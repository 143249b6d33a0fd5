"""Signatures from the lowest eigenpairs. No bending changes them, nor the file's units."""

import numbers
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InputError
from ..operators.base import Operator
from ..operators.signals import as_times
from .geometry import as_array

HEAT_SCALES = (2.0**-8, 2.0**-7, 2.0**-6, 2.0**-5, 2.0**-4, 2.0**-3)

# Eigenvalues below this, in units of the shape's size, belong to its connected pieces.
_ZERO = 1e-8
_WAVE_WIDTH = 0.07
_modes: WeakKeyDictionary[Operator, tuple[int, np.ndarray, np.ndarray]] = WeakKeyDictionary()


def heat_kernel_signature(op: Any, scales: Any = HEAT_SCALES, *, k: int = 100) -> np.ndarray:
    """``V Σ_i exp(−t λ_i) u_i(x)²`` for a domain of volume ``V``: ``(n, T)`` (Sun et al. 2009).

    ``op`` is a Laplacian, or a domain that has one. The times are ``scales`` times its
    ``time_unit``. The sum runs over the lowest ``k`` modes, and any others equal to the last. On
    a surface, the first mode left out weighs about ``exp(−4π k · scale)``.
    """
    values, squares = _squared_modes(_operator(op), k)
    return squares @ np.exp(-values[:, None] * as_array(as_times(scales)))


def wave_kernel_signature(op: Any, n_energies: int = 8, *, k: int = 100) -> np.ndarray:
    """Means of ``V u_i(x)²`` under Gaussians in ``log λ``: ``(n, n_energies)`` (Aubry et al. 2011).

    Their width is 7% of the range of the positive eigenvalues' logarithms, and their centres are
    spread evenly to within two widths of its ends. Each column has mean one over the domain.
    ``op`` and ``k`` are as for :func:`heat_kernel_signature`.
    """
    _check_count("n_energies", n_energies)
    values, squares = _squared_modes(_operator(op), k)
    if not (is_positive := values > _ZERO).any():
        raise InputError(
            f"the wave kernel signature needs a positive eigenvalue, and the shape has "
            f"{len(values):,} separate pieces; raise k"
        )
    logs = np.log(values[is_positive])
    width = _WAVE_WIDTH * max(logs[-1] - logs[0], 1e-3)
    energies = np.linspace(logs[0] + 2 * width, logs[-1] - 2 * width, n_energies)
    gains = np.exp(-0.5 * ((logs[:, None] - energies) / width) ** 2)
    return squares[:, is_positive] @ (gains / gains.sum(axis=0))


def shape_dna(op: Any, k: int = 50) -> np.ndarray:
    """The ``k`` eigenvalues after the first, times the area: ``(k,)`` (Reuter et al. 2006)."""
    _check_count("k", k)
    op = _operator(op)
    if k >= op.n_modes:
        raise InputError(f"ShapeDNA of length {k} needs more than {op.n_modes} points; lower k")
    return as_array(op.spectrum(k + 1).values)[1:] * op.time_unit


def _operator(op: Any) -> Operator:
    from ..domains.mesh import as_mesh

    if not isinstance(op, Operator):
        op = (op if hasattr(op, "laplacian") else as_mesh(op)).laplacian()
    if op.measure.is_batch:
        raise InputError("signatures belong to one shape or graph, not to a batch")
    return op


def _squared_modes(op: Operator, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Unitless eigenvalues and squared eigenvectors, kept while the operator lives."""
    _check_count("k", k)
    if op not in _modes or _modes[op][0] != k:
        basis = op.truncated(min(k, op.n_modes))
        spectrum = basis.spectrum(basis.n_modes)
        squares = as_array(spectrum.vectors) ** 2 * float(op.measure.inner_weights.sum())
        _modes[op] = k, as_array(spectrum.values) * op.time_unit, squares
    return _modes[op][1:]


def _check_count(name: str, value: Any) -> None:
    if not (isinstance(value, numbers.Integral) and int(value) > 0):
        raise InputError(f"{name} must be a positive whole number, got {value!r}")
