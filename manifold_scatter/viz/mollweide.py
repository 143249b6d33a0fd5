"""Whole HEALPix maps in Mollweide's equal-area projection, which needs no OpenGL."""

import io
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..errors import InputError, check_whole
from ..memory import require_memory
from ..operators.sphere.rings import import_healpy
from .colours import Panel
from .formats import MAX_PANELS, check_panel_size
from .sheet import compose, save_figure

_OVERSAMPLING = 2


class MollweideGallery:
    """What the ``plot_`` functions return for ``view="mollweide"``.

    The sphere is seen from outside, as on its globe: north is up, and longitude grows to the right
    of the centre. Astronomers' sky maps are the mirror image. The centre is at longitude zero,
    unless there is a ``focus``. ``up`` is ignored, and the rest is as for :class:`Gallery`.
    """

    def __init__(
        self,
        sphere: Any,
        panels: Sequence[Panel],
        *,
        focus: int | None = None,
        up: Any = None,
        columns: int | None = None,
        size: int | None = None,
    ) -> None:
        check_whole("the number of panels", len(panels), 1, MAX_PANELS)
        check_whole("focus", focus, 0, sphere.n_points - 1)
        check_whole("columns", columns, 1, MAX_PANELS)
        check_panel_size(size)
        self.sphere, self.panels = sphere, list(panels)
        self.centre = 0.0 if focus is None else math.atan2(*sphere.points[focus, 1::-1])
        self.columns = min(columns or math.ceil((len(panels) / 1.5) ** 0.5), len(panels))
        self.size = size or min(1000, max(400, 1440 // self.columns))

    def __repr__(self) -> str:
        return f"MollweideGallery({len(self.panels)} panels of nside {self.sphere.nside})"

    def figure(self) -> Figure:
        """The panels as a Matplotlib figure."""
        size = self.size, self.size // 2
        require_memory(40 * math.prod(size) * (len(self.panels) + 10), "the picture", "shrink it")
        pixels, inside = self._pixels(_OVERSAMPLING * size[0], _OVERSAMPLING * size[1])

        def image(panel: Panel) -> np.ndarray:
            colours = np.full((*inside.shape, 3), 255, np.uint8)
            colours[inside] = panel.colormap(panel.fractions[pixels], bytes=True)[:, :3]
            return colours

        return compose(self.panels, map(image, self.panels), self.columns, size)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an image: PNG, JPEG, PDF or SVG."""
        save_figure(self.figure(), path)

    def show(self) -> None:
        """Open a Matplotlib window."""
        from matplotlib import pyplot

        figure = self.figure()
        pyplot.figure(figsize=figure.get_size_inches(), dpi=figure.dpi)
        pyplot.figimage(pyplot.imread(io.BytesIO(_png(figure))))
        pyplot.show()

    def _repr_png_(self) -> bytes:
        return _png(self.figure())

    def _pixels(self, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """The sphere's pixel for each point inside the ellipse, and which points those are."""
        x = (2 * np.arange(width) + 1) / width - 1
        y = 1 - (2 * np.arange(height)[:, None] + 1) / height
        angle = np.arcsin(y)
        longitudes = np.pi * x / np.cos(angle)
        colatitudes = np.arccos((2 * angle + np.sin(2 * angle)) / np.pi) + 0 * x
        inside = abs(longitudes) <= np.pi
        pixels = import_healpy().ang2pix(
            self.sphere.nside,
            colatitudes[inside],
            longitudes[inside] + self.centre,
            nest=self.sphere.nested,
        )
        return pixels, inside


def require_sphere(domain: Any) -> Any:
    """The domain, if it has a Mollweide view."""
    if not hasattr(domain, "nside"):
        raise InputError("the Mollweide view is for HEALPix spheres")
    return domain


def _png(figure: Any) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi="figure")
    return buffer.getvalue()
