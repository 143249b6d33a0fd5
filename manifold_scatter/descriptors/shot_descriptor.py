"""SHOT, the signature of histograms of orientations (Tombari, Salti and Di Stefano 2010)."""

import numbers
from typing import Any

import numpy as np

from ..domains.repairs import counted
from ..domains.topology import distinct_rows
from ..errors import InputError
from ..jit import thread_count
from ..memory import require_memory
from ..operators.base import Operator
from .geometry import shares, spatial_points, with_operator
from .orientation import outward_normals
from .shot_kernel import MIN_NEIGHBORS, N_VALUES, SCRATCH_ROWS, describe

# Cells of the search grid along an axis, so that one integer numbers them all.
_MAX_CELLS = 1 << 20


def shot(shape: Any, op: Operator | None = None, *, radius: float = 0.1) -> np.ndarray:
    """The SHOT descriptor of each point of a mesh or cloud: ``(n, 352)``, rows of unit length.

    The neighbours within the radius ``R`` give a frame: x and z are the directions of most and
    least spread, weighted by ``R − distance``, and point to the side with more neighbours. The
    ball is cut into 8 azimuths, 2 hemispheres and 2 shells, and each part holds 11 bins of the
    cosine between z and the neighbours' normals. Value ``11 (4 azimuth + 2 shell + upper) + bin``
    counts azimuths from −x towards −y. As in the Point Cloud Library, a neighbour's linear votes
    along the four axes are added.

    Parameters
    ----------
    shape : Mesh or PointCloud
    op : Operator, optional
        The shape's Laplacian, if it is at hand. It gives the area, and the points in use.
    radius : float
        ``R`` as a fraction of ``√area``. A point with fewer than five neighbours gets zeros.
    """
    if not (isinstance(radius, numbers.Real) and 0 < radius < np.inf):
        raise InputError(f"the radius of SHOT must be a positive number, got {radius!r}")
    shape, op = with_operator(shape, op)
    points, weights = spatial_points(shape, op, "SHOT descriptors"), shares(op)
    used = np.flatnonzero(weights)
    first, copy_of = distinct_rows(points.take(used, axis=0))
    require_memory(16 * N_VALUES * len(points), f"SHOT on {len(points):,} points")
    rows, values = used[first], np.empty((len(points), N_VALUES))
    values[weights == 0] = 0
    data = np.vstack([points.T, outward_normals(shape, points, weights).T]).take(rows, axis=1)
    n_lonely = _fill(values, rows, data, float(radius))
    is_copy = used != rows[copy_of]
    values[used[is_copy]] = values[rows[copy_of[is_copy]]]
    if n_lonely:
        lonely = f"{counted(n_lonely, 'point')} with fewer than {MIN_NEIGHBORS} neighbours"
        shape.repairs.report([f"SHOT is zero at {lonely} within the radius {radius:g}"])
    return values


def _fill(values: np.ndarray, rows: np.ndarray, data: np.ndarray, radius: float) -> int:
    """Write descriptors to their ``rows``, and count the points that have none.

    ``data`` is ``(6, n)``: coordinates and normals.
    """
    offsets = data[:3] - data[:3].min(axis=1, keepdims=True)
    cells = (offsets / max(radius, offsets.max() / _MAX_CELLS)).astype(np.int64) + 1
    side = cells.max() + 2
    keys = (cells[0] * side + cells[1]) * side + cells[2]
    order = keys.astype(np.min_scalar_type(side**3)).argsort(kind="stable")  # radix, if 16 bits do
    keys = keys[order]
    # The 27 cells around one are nine runs of the sorted points.
    is_first = np.diff(keys, prepend=-1) > 0
    occupied, cell_of = keys[is_first], is_first.cumsum() - 1
    middles = occupied[:, None] + (side * (side * np.arange(-1, 2)[:, None] + [-1, 0, 1])).ravel()
    runs = np.stack([keys.searchsorted(middles - 1), keys.searchsorted(middles + 2)], axis=-1)
    scratch = np.empty((thread_count(), SCRATCH_ROWS, np.diff(runs).sum(axis=1).max() + 1))
    data = data.take(order, axis=1)
    counts, chosen = np.empty(len(rows), np.int64), np.empty(scratch[:, 0].shape, np.uint64)
    frames = np.empty((len(scratch), 2, 3, 3))
    describe(data, runs, cell_of, radius, rows[order], scratch, chosen, frames, counts, values)
    return int(np.count_nonzero(counts < MIN_NEIGHBORS))
