"""A HEALPix sphere as a surface, for the globe views of the ``plot_`` functions."""

from typing import TYPE_CHECKING

import numpy as np

from ..memory import require_memory
from ..operators.sphere.rings import import_healpy, ring_layout

if TYPE_CHECKING:
    import pyvista

    from ..domains.sphere import Sphere

_BYTES_PER_PIXEL = 600  # with the copies that rendering makes


def sphere_surface(sphere: "Sphere") -> "pyvista.PolyData":
    """A closed triangle mesh, facing outwards, whose point ``i`` is the centre of pixel ``i``."""
    import pyvista

    n = sphere.n_points
    require_memory(_BYTES_PER_PIXEL * n, f"a globe of {n} pixels", "use the Mollweide view")
    first, sizes, shifted = ring_layout(sphere.nside)

    def teeth(pixels: np.ndarray, step: int) -> np.ndarray:
        """Each pixel, its eastern neighbour, and the pixel between them in the next ring."""
        ring = np.searchsorted(first, pixels, side="right") - 1
        other, place, size = ring + step, pixels - first[ring], sizes[ring]
        # Two rings break ties in opposite ways, so that their triangles interlock.
        reach = (2 * place + 1 + shifted[ring]) * sizes[other] + ~shifted[other] * size - (step < 0)
        apex = first[other] + reach // (2 * size) % sizes[other]
        return np.stack([pixels, apex, first[ring] + (place + 1) % size][::step], axis=1)

    cap = np.array([[0, 1, 2], [0, 2, 3]])
    faces = np.vstack([cap, teeth(np.arange(n - 4), 1), teeth(np.arange(4, n), -1), n - 1 - cap])
    if sphere.nested:
        faces = import_healpy().ring2nest(sphere.nside, faces)
    return pyvista.PolyData.from_regular_faces(sphere.points, faces)
