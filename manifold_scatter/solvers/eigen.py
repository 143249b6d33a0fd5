"""The lowest eigenpairs of a sparse matrix: choice of method, components and signs."""

import numpy as np
import torch

from ..errors import InputError
from .dense import dense_blocks
from .krylov import by_polynomials, by_shift_invert
from .lanczos import capacity_for
from .matrix import Semidefinite
from .portable import eigensolvers
from .portable.subspace import block_size
from .portable.tensors import require_room
from .ritz import Eigenpairs

METHODS = ("auto", "dense", "shift-invert", "lanczos", "lobpcg", "chebyshev")

_ALWAYS_DENSE = 400
# Relative residuals at which the block methods stop; eigenvalues err by about their square.
_BLOCK_RESIDUAL = {torch.float64: 5e-7, torch.float32: 3e-4}


def lowest_eigenpairs(matrix: Semidefinite, k: int, dtype: torch.dtype, method: str) -> Eigenpairs:
    """Exactly the lowest ``k`` eigenpairs, with residuals relative to the last eigenvalue.

    The largest entry of each vector is positive; among near ties, the first.
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    job = f"{k:,} eigenvectors of {matrix.n:,} points"
    require_room(matrix.device, matrix.n * k * dtype.itemsize, job, "ask for fewer")
    if k <= matrix.nullity:
        return _null_pairs(matrix, k, dtype)
    solve = _connected if matrix.n_components == 1 else _by_component
    values, vectors, residuals = solve(matrix, k, dtype, method)
    vectors = vectors.to(matrix.device, dtype)
    _fix_signs(vectors)
    return Eigenpairs(values, vectors, residuals / (values[-1] or matrix.upper_bound))


def _null_pairs(matrix: Semidefinite, k: int, dtype: torch.dtype) -> Eigenpairs:
    """Null vectors of the ``k`` largest components that have one."""
    column_of = np.argsort(np.argsort(-matrix.sizes * matrix.is_singular, kind="stable"))
    columns = column_of[matrix.labels]
    rows = np.flatnonzero(columns < k)
    vectors = np.zeros((matrix.n, k))
    vectors[rows, columns[rows]] = matrix.null_vector[rows]
    return Eigenpairs(np.zeros(k), torch.from_numpy(vectors).to(matrix.device, dtype), np.zeros(k))


def _choose(matrix: Semidefinite, k: int, method: str) -> str:
    """The method for one component; dense whenever a basis would not fit inside it."""
    if method == "auto":
        if matrix.n <= _ALWAYS_DENSE:
            return "dense"
        if not matrix.on_host:
            method = "lobpcg" if matrix.is_manifold else "chebyshev"
        else:
            method = "lanczos" if matrix.elimination is None else "shift-invert"
    basis = 3 * block_size(k) if method in ("lobpcg", "chebyshev") else capacity_for(k)
    return "dense" if matrix.n < 1.25 * basis else method


def _connected(matrix: Semidefinite, k: int, dtype: torch.dtype, method: str) -> Eigenpairs:
    if k <= matrix.nullity:
        return _null_pairs(matrix, k, dtype)
    method = _choose(matrix, k, method)
    if method == "dense":
        return _dense(matrix, k)
    if method == "shift-invert":
        if matrix.elimination is None:
            raise InputError("this operator is too well connected to factor; use method='lanczos'")
        pairs = by_shift_invert(matrix, k, np.float32 if dtype == torch.float32 else np.float64)
    elif method == "lanczos":
        pairs = by_polynomials(matrix, k)
    else:
        portable, residual = matrix.portable, _BLOCK_RESIDUAL[dtype]
        values, vectors, residuals = (
            eigensolvers.lobpcg(portable, k, residual, shift=0.1 * matrix.weyl_estimate(k))
            if method == "lobpcg"
            else eigensolvers.chebyshev(portable, k, residual, matrix.upper_bound)
        )
        pairs = Eigenpairs(values.cpu().numpy().clip(0), vectors, residuals.cpu().numpy())
    pairs.values[: matrix.nullity] = 0
    return pairs


def _dense(matrix: Semidefinite, k: int) -> Eigenpairs:
    """The lowest ``k`` pairs of any number of components."""
    blocks, device = dense_blocks(matrix), matrix.device
    values, chosen = torch.cat([block.flatten() for _, block, _ in blocks]).sort(stable=True)
    values, chosen = values[:k], chosen[:k].to(device)
    vectors, first = torch.zeros(matrix.n, k, dtype=torch.float64, device=device), 0
    for rows, _, basis in blocks:
        columns = ((first <= chosen) & (chosen < first + rows.numel())).nonzero()[:, 0]
        places, size = chosen[columns] - first, rows.shape[1]
        components, modes = places // size, places % size
        vectors[rows.to(device)[components], columns[:, None]] = basis[components, :, modes]
        first += rows.numel()
    residuals = (matrix.portable.rows @ vectors - vectors * values.to(device)).norm(dim=0)
    return Eigenpairs(values.numpy(), vectors, residuals.cpu().numpy())


def _by_component(matrix: Semidefinite, k: int, dtype: torch.dtype, method: str) -> Eigenpairs:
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
            if (
                len(lowest) == k
                and _choose(part, count, method) == "shift-invert"
                and part.elimination
            ):
                count = min(count, part.count_below(lowest[-1] * (1 + 2e-6), lowest[-1] * 1e-6))
            parts.append(_connected(part, count, dtype, method))
        lowest = np.sort(np.append(lowest, parts[-1].values[part.nullity :]))[:k]

    values = np.concatenate([pairs.values for pairs in parts])
    chosen = np.argsort(values, kind="stable")[:k]
    vectors, first = torch.zeros(matrix.n, k, dtype=dtype, device=matrix.device), 0
    for rows, pairs in zip(groups, parts, strict=True):
        columns = np.flatnonzero((first <= chosen) & (chosen < first + len(pairs.values)))
        at = (torch.from_numpy(index).to(matrix.device) for index in (rows[:, None], columns))
        vectors[tuple(at)] = pairs.vectors[:, : len(columns)].to(vectors)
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
