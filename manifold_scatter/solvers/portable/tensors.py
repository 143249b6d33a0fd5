"""Sparse tensors, and the room that a device has left."""

import warnings
from typing import Any

import scipy.sparse
import torch
from torch import Tensor

from ...errors import InputError
from ...memory import available_memory


def _quietly() -> Any:
    return warnings.catch_warnings(action="ignore", category=UserWarning)  # "CSR is in beta"


def csr_tensor(matrix: scipy.sparse.csr_array, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A SciPy matrix in torch's compressed rows."""
    rows = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    starts, columns, values = (
        torch.from_numpy(part).to(device) for part in (rows.indptr, rows.indices, rows.data)
    )
    with _quietly():
        return torch.sparse_csr_tensor(
            starts, columns, values.to(dtype), rows.shape, device=device, check_invariants=False
        )


def from_entries(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """A coordinate tensor in which repeated entries are summed."""
    indices = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(
        indices, values, shape, device=values.device, check_invariants=False
    ).coalesce()


def sparse_product(left: Tensor, right: Tensor) -> Tensor:
    """The product of two coordinate tensors."""
    with _quietly():
        return torch.sparse.mm(left, right).coalesce()


def compressed(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """A coordinate tensor in compressed rows, which multiply dense blocks fastest."""
    with _quietly():
        return matrix.coalesce().to(dtype).to_sparse_csr()


def free_bytes(device: torch.device) -> int:
    """What can still be allocated there, counting memory that torch holds but does not use."""
    if device.type == "cpu":
        return available_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def require_room(device: torch.device, n_bytes: float, job: str, remedy: str) -> None:
    """Raise :class:`InputError` unless ``n_bytes`` more fit on the device."""
    if n_bytes > (free := free_bytes(device)):
        raise InputError(
            f"not enough memory on '{device}' for {job}: it needs about {n_bytes / 1e9:.3g} GB "
            f"and {free / 1e9:.3g} GB are free; {remedy}"
        )
