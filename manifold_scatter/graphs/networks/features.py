"""Node features, kept sparse where they are mostly zero."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ...errors import InputError
from ...memory import require_memory
from ...operators.base import Operator
from ...operators.signals import as_tensor
from ...solvers import narrow
from ...solvers.aggregation import compress
from .dropout import activate, as_array, has_kernels
from .edges import as_operator
from .matrix import SparseMatrix

Features = Tensor | SparseMatrix

# Features at least this wide, and at most this full, are faster as compressed rows.
_FEWEST_COLUMNS = 64
_MOST_FILLED = 0.25
_SAMPLED_ROWS = 32


def as_features(x: Any) -> Features:
    """Finite ``(n, C)`` features: a tensor, or a :class:`SparseMatrix` if they are mostly zero.

    ``x`` is an array, a tensor, or a SciPy or torch sparse matrix; ``(n,)`` is one channel. Models
    call this on every pass, so a training loop saves time by calling it once beforehand.
    """
    if isinstance(x, SparseMatrix):
        return x
    if isinstance(x, Tensor) and x.layout != torch.strided and x.ndim == 2 and not x.requires_grad:
        entries = x.cpu().to_sparse_coo().coalesce()
        x = scipy.sparse.coo_array((entries.values().numpy(), entries.indices().numpy()), x.shape)
    if scipy.sparse.issparse(x) and x.ndim == 2 and x.dtype.kind != "c":
        rows = scipy.sparse.csr_array(x, dtype=np.result_type(x.dtype, np.float32), copy=True)
        try:
            rows.check_format()  # the kernels trust the indices
        except ValueError as error:
            raise InputError(f"the sparse features are malformed: {error}") from None
        rows.sum_duplicates()
        return _finite(SparseMatrix.from_scipy(rows))
    values = as_tensor(x, "the features")
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.numel() == 0:
        raise InputError(f"the features must have shape (n, C), got {tuple(values.shape)}")
    values = values if values.is_floating_point() else values.to(torch.get_default_dtype())
    return _finite(_compressed(values))


def resolve_inputs(
    domain: Any, x: Any, n_features: int | None, like: Tensor | None
) -> tuple[Operator, Features]:
    """The operator and the features of a call, in the dtype and on the device of ``like``."""
    op = as_operator(domain)
    if x is None:
        x = getattr(domain, "x", None) if hasattr(domain, "edge_index") else None
        if x is None:
            raise InputError("features are missing: call model(graph, x), or set data.x")
    features = as_features(x)
    expected = op.n_points, n_features or features.shape[1]
    if tuple(features.shape) != expected:
        raise InputError(
            f"the features have shape {tuple(features.shape)}, but {expected[0]} nodes with "
            f"{expected[1]} features each were expected"
        )
    return op, features.to(like) if isinstance(features, Tensor) and like is not None else features


def project(x: Features, weight: Tensor, dropout: float = 0.0) -> Tensor:
    """``dropout(x) @ weight``. Sparse features draw no mask for their zeros."""
    if isinstance(x, SparseMatrix):
        return x.multiply(weight, dropout=dropout)
    x = activate(x, rate=dropout)
    if weight.shape[1] <= narrow.LANES and has_kernels(x) and x.dtype == weight.dtype:
        return _NarrowProduct.apply(x, weight)
    return x @ weight


class _NarrowProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return torch.from_numpy(narrow.narrow_product(as_array(x), as_array(weight)))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        (x, weight), outer, to_x = context.saved_tensors, as_array(gradient), None
        if context.needs_input_grad[0]:
            to_x = torch.from_numpy(narrow.narrow_product(outer, as_array(weight.T)))
        return to_x, torch.from_numpy(narrow.narrow_gram(as_array(x), outer))


def drop_nodes(x: Features, rate: float) -> Features:
    """Dropout of whole rows (DropNode; Feng et al., 2020)."""
    if isinstance(x, Tensor):
        return x * activate(x.new_ones(len(x), 1), rate=rate)
    kept = activate(torch.ones(x.shape[0], device="cpu"), rate=rate).numpy()
    values = x.values * np.repeat(kept, np.diff(x.starts))
    return SparseMatrix(x.starts, x.columns, values, x.shape[1])


def densify(x: Features, like: Tensor | None) -> Tensor:
    """The features as a tensor like ``like``."""
    if isinstance(x, Tensor):
        return x
    require_memory(2 * x.shape[0] * x.shape[1] * x.values.itemsize, f"a dense copy of {x}")
    values = torch.from_numpy(x.to_scipy().toarray())
    return values if like is None else values.to(like)


def normalize_rows(x: Any, order: int = 1) -> scipy.sparse.csr_array | np.ndarray:
    """Each node's features divided by their L1 or L2 norm. Rows of zeros stay zero."""
    from sklearn.preprocessing import normalize

    if order not in (1, 2):
        raise InputError(f"order must be 1 or 2, got {order!r}")
    return normalize(as_matrix(x), norm=f"l{order}")


def as_matrix(x: Any) -> Any:
    """Checked features as a SciPy sparse matrix or a NumPy array."""
    features = as_features(x)
    return features.detach().cpu().numpy() if isinstance(features, Tensor) else features.to_scipy()


def _compressed(values: Tensor) -> Features:
    if values.requires_grad or values.shape[1] < _FEWEST_COLUMNS or not has_kernels(values):
        return values
    sample = values.numpy()[:: len(values) // _SAMPLED_ROWS + 1]
    if np.count_nonzero(sample) > _MOST_FILLED * sample.size:
        return values
    rows = compress(values.contiguous().numpy(), int(_MOST_FILLED * values.numel()))
    return values if rows is None else SparseMatrix(*rows, values.shape[1])


def _finite(features: Features) -> Features:
    if isinstance(features, SparseMatrix):
        if (is_finite := np.isfinite(features.values)).all():
            return features
        entry = is_finite.argmin()
        row, column = features.starts.searchsorted(entry, "right") - 1, features.columns[entry]
    elif features.detach().sum().isfinite() or features.isfinite().all():
        return features
    else:
        row, column = (~features.isfinite()).nonzero()[0].tolist()
    raise InputError(f"the features are NaN or infinite at node {row}, column {column}")
