"""The lowest eigenpairs of a sparse matrix: choice of method, components and signs."""

from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..memory import require_memory
from .dense import dense_blocks
from .krylov import by_polynomials, by_shift_invert
from .lanczos import capacity_for
from .matrix import Semidefinite
from .ritz import Eigenpairs

METHODS = ("auto", "dense", "shift-invert", "chebyshev")

_ALWAYS_DENSE = 400


def lowest_eigenpairs(matrix: Semidefinite, k: int, dtype: Any, method: str) -> Eigenpairs:
    """Exactly the lowest ``k`` eigenpairs, with residuals relative to the last eigenvalue.

    The largest entry of each vector is positive; among near ties, the first.
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    require_memory(
        matrix.n * k * np.dtype(dtype).itemsize,
        f"{k:,} eigenvectors of {matrix.n:,} points",
        "ask for fewer",
    )
    if k <= matrix.nullity:
        return _null_pairs(matrix, k, dtype)
    solve = _connected if matrix.n_components == 1 else _by_component
    values, vectors, residuals = solve(matrix, k, dtype, method)
    vectors = vectors.astype(dtype, copy=False)
    _fix_signs(torch.from_numpy(vectors))
    return Eigenpairs(values, vectors, residuals / (values[-1] or matrix.upper_bound))


def _null_pairs(matrix: Semidefinite, k: int, dtype: Any) -> Eigenpairs:
    """Null vectors of the ``k`` largest components that have one."""
    column_of = np.argsort(np.argsort(-matrix.sizes * matrix.is_singular, kind="stable"))
    columns = column_of[matrix.labels]
    rows = np.flatnonzero(columns < k)
    vectors = np.zeros((matrix.n, k), dtype)
    vectors[rows, columns[rows]] = matrix.null_vector[rows]
    return Eigenpairs(np.zeros(k), vectors, np.zeros(k))


def _is_dense(n: Any, k: int, method: str) -> Any:
    """Whether a component of ``n`` points leaves a Krylov basis no room or no advantage."""
    if method == "dense":
        return n > 0
    return (n < 1.25 * capacity_for(k)) | ((n <= _ALWAYS_DENSE) & (method == "auto"))


def _connected(matrix: Semidefinite, k: int, dtype: Any, method: str) -> Eigenpairs:
    if k <= matrix.nullity:
        return _null_pairs(matrix, k, dtype)
    if _is_dense(matrix.n, k, method):
        return _dense(matrix, k)
    if method != "chebyshev" and matrix.elimination is not None:
        pairs = by_shift_invert(matrix, k, dtype)
    elif method == "shift-invert":
        raise InputError("this operator is too well connected to factor; use method='chebyshev'")
    else:
        pairs = by_polynomials(matrix, k)
    pairs.values[: matrix.nullity] = 0
    return pairs


def _dense(matrix: Semidefinite, k: int) -> Eigenpairs:
    """The lowest ``k`` pairs of any number of components."""
    blocks = [[part.numpy() for part in block] for block in dense_blocks(matrix)]
    everything = np.concatenate([values.ravel() for _, values, _ in blocks])
    chosen = np.argsort(everything, kind="stable")[:k]
    vectors, first = np.zeros((matrix.n, k)), 0
    for rows, values, basis in blocks:
        columns = np.flatnonzero((first <= chosen) & (chosen < first + values.size))
        components, modes = np.divmod(chosen[columns] - first, values.shape[1])
        vectors[rows[components], columns[:, None]] = basis[components, :, modes]
        first += values.size
    residuals = np.linalg.norm(matrix.matrix @ vectors - vectors * everything[chosen], axis=0)
    return Eigenpairs(everything[chosen], vectors, residuals)


def _by_component(matrix: Semidefinite, k: int, dtype: Any, method: str) -> Eigenpairs:
    """Solve the small components together, then each large one for what it can still add."""
    is_small = (matrix.sizes <= _ALWAYS_DENSE) | (method == "dense")
    groups = [np.flatnonzero(is_small[matrix.labels])] if is_small.any() else []
    members = np.split(np.argsort(matrix.labels, kind="stable"), matrix.sizes.cumsum()[:-1])
    groups += sorted((members[c] for c in np.flatnonzero(~is_small)), key=len, reverse=True)
    parts: list[Eigenpairs] = []
    lowest = np.zeros(matrix.nullity)  # the k lowest known so far; every zero is known
    for rows in groups:
        part = matrix.restricted(rows)
        count = min(k - matrix.nullity + part.nullity, part.n)
        if is_small[matrix.labels[rows[0]]]:
            parts.append(_dense(part, count))
        else:
            if len(lowest) == k and method != "chebyshev" and part.elimination is not None:
                count = min(count, part.count_below(lowest[-1] * (1 + 2e-6), lowest[-1] * 1e-6))
            parts.append(_connected(part, count, dtype, method))
        lowest = np.sort(np.append(lowest, parts[-1].values[part.nullity :]))[:k]

    values = np.concatenate([pairs.values for pairs in parts])
    chosen = np.argsort(values, kind="stable")[:k]
    vectors, first = np.zeros((matrix.n, k), dtype), 0
    for rows, pairs in zip(groups, parts, strict=True):
        columns = np.flatnonzero((first <= chosen) & (chosen < first + len(pairs.values)))
        vectors[rows[:, None], columns] = pairs.vectors[:, : len(columns)]
        first += len(pairs.values)
    residuals = np.concatenate([pairs.residuals for pairs in parts])
    return Eigenpairs(values[chosen], vectors, residuals[chosen])


def _fix_signs(vectors: torch.Tensor) -> None:
    highest, lowest = vectors.amax(dim=0), -vectors.amin(dim=0)
    signs = torch.where(highest > lowest, 1, -1).to(vectors)
    # On symmetric shapes the two extremes are equal, and rounding must not decide.
    near = 0.999 * torch.maximum(highest, lowest)
    undecided = (torch.minimum(highest, lowest) > near).nonzero()[:, 0]
    for rows in vectors.split(4096):
        if not len(undecided):
            break
        entries = rows[:, undecided]
        is_near, first = (entries.abs() > near[undecided]).max(dim=0)
        signs[undecided[is_near]] = entries.gather(0, first[None])[0, is_near].sign()
        undecided = undecided[~is_near]
    vectors.mul_(signs)
