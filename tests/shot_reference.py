"""SHOT in vectorised NumPy and SciPy: the tests' reference, and the benchmark's peer."""

import numpy as np
from scipy.spatial import KDTree


def vertex_normals(vertices, faces):
    a, b, c = vertices[faces.T]
    areas = np.cross(b - a, c - a)
    sums = np.stack([np.bincount(faces.ravel(), np.repeat(x, 3)) for x in areas.T], axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def reference_shot(points, normals, radius):
    n = len(points)
    pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
    center, other = np.concatenate([pairs, pairs[:, ::-1]]).T.copy()
    counts = np.bincount(center, minlength=n)
    offsets = np.stack([x[other] - x[center] for x in points.T]) / radius
    distances = np.sqrt(np.einsum("dp,dp->p", offsets, offsets))
    weighted, spread = offsets * (1 - distances), np.empty((n, 3, 3))
    for a, b in zip(*np.tril_indices(3), strict=True):
        spread[:, a, b] = np.bincount(center, weighted[a] * offsets[b], n)
    axes = np.linalg.eigh(spread)[1]

    def along(axis, vectors=offsets):
        return sum(axis[:, d][center] * vectors[d] for d in range(3))

    def signed(axis):
        signs = np.sign(along(axis))
        lead = np.bincount(center, signs, n)
        tied = np.flatnonzero((lead == 0)[center])
        tied = tied[np.lexsort((distances[tied], center[tied]))]
        ranks = np.arange(len(tied)) - center[tied].searchsorted(center[tied])
        middle = tied[abs(ranks - counts[center[tied]] // 2) <= 2]
        lead += np.bincount(center[middle], signs[middle], n)
        return axis * np.sign(lead)[:, None]

    x_axis, z_axis = signed(axes[..., 2]), signed(axes[..., 0])
    x, y, z = along(x_axis), along(np.cross(z_axis, x_axis)), along(z_axis)
    cosines = along(z_axis, [column[other] for column in normals.T]).clip(-1, 1)
    # For each axis: the coordinate in cell widths, the number of cells, and their stride.
    grid = [
        (5.5 + 5 * cosines, 11, 1),
        (2 - np.arccos((z / distances).clip(-1, 1)) * 2 / np.pi, 2, 11),
        (2 * distances, 2, 22),
        (4 + np.arctan2(y, x) * 4 / np.pi, 8, 44),
    ]
    cells = [np.minimum(place.astype(np.int64), size - 1) for place, size, _ in grid]
    own = 352 * center + sum(cell * stride for cell, (*_, stride) in zip(cells, grid, strict=True))
    histograms, kept = np.zeros(352 * n), 4.0
    for cell, (place, size, stride) in zip(cells, grid, strict=True):
        offset = place - cell - 0.5
        beside, share = cell + np.where(offset > 0, 1, -1), abs(offset)
        kept = kept - share
        if size != 8:
            share *= (beside >= 0) & (beside < size)
        histograms += np.bincount(own + (beside % size - cell) * stride, share, 352 * n)
    histograms = (histograms + np.bincount(own, kept, 352 * n)).reshape(n, 352)
    histograms[counts < 5] = 0
    return histograms / np.linalg.norm(histograms, axis=1, keepdims=True).clip(1e-300)
