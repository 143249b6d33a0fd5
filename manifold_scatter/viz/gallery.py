"""Several signals on one domain, ready to be shown or saved."""

import html
import io
import itertools
import math
import os
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, check_whole
from ..io.atomic import atomic_path
from ..memory import require_memory
from ..progress import task
from . import opengl
from .camera import choose_view
from .colours import Panel
from .formats import IMAGE_SUFFIXES, MAX_PANELS, check_panel_size, gallery_suffix
from .geometry import Drawing
from .scene import Scene, quiet_vtk
from .sheet import compose, save_figure

if TYPE_CHECKING:
    import pyvista
    from matplotlib.figure import Figure

_OVERSAMPLING = 2


class Gallery:
    """A grid of panels with one view and a colour scale each; the ``plot_`` functions make it.

    Parameters
    ----------
    focus : int, optional
        A point that the automatic view must show.
    view, up : optional
        The directions towards the viewer and upwards: vectors, or axes such as ``"-x"``.
    columns : int, optional
    size : int, optional
        The width of a panel in an image, in pixels.
    """

    def __init__(
        self,
        drawing: Drawing,
        panels: Sequence[Panel],
        *,
        focus: int | None = None,
        view: Any = None,
        up: Any = None,
        columns: int | None = None,
        size: int | None = None,
    ) -> None:
        check_whole("the number of panels", len(panels), 1, MAX_PANELS)
        check_whole("focus", focus, 0, len(drawing.points) - 1)
        check_whole("columns", columns, 1, MAX_PANELS)
        check_panel_size(size)
        self.drawing, self.panels = drawing, list(panels)
        self.frame = choose_view(drawing, focus, view, up)
        self.columns = min(columns or _grid_columns(len(panels)), len(panels))
        self.size = size or min(800, max(300, 1320 // self.columns))

    def __repr__(self) -> str:
        return f"Gallery({len(self.panels)} panels of {len(self.drawing.points)} points)"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an image (PNG, JPEG, PDF, SVG), a scene (HTML, glTF, GLB) or the data (VTP).

        Only images need OpenGL. Without it the data is written as VTP beside ``path``, and
        :class:`NoOpenGLError` says so.
        """
        suffix = gallery_suffix(path)
        if suffix in IMAGE_SUFFIXES:
            if not opengl.has_opengl():
                self.save(spare := _unused_name(Path(path), ".vtp"))
                raise opengl.NoOpenGLError(
                    f"{path}: cannot render without OpenGL; {opengl.REMEDY}. The data is in {spare}"
                )
            save_figure(self.figure(), path)
            return
        with atomic_path(path) as scratch:
            if suffix == ".vtp":
                self._write_vtp(scratch)
            elif suffix == ".html":
                scratch.write_text(self._html(), encoding="utf-8")
            else:
                from .gltf import gltf_bytes

                is_binary = suffix == ".glb"
                scratch.write_bytes(
                    gltf_bytes(self._scene, self.panels, self.columns, binary=is_binary)
                )

    def show(self) -> None:
        """Open a window, and return when it is closed; in a notebook, show the scene in place."""
        _require_opengl()
        if not (in_notebook() or opengl.has_screen()):
            raise InputError("there is no screen to show the picture on; save it to a file")
        self.plotter().show()

    def figure(self) -> "Figure":
        """The rendered panels as a Matplotlib figure."""
        _require_opengl()
        size = self.size, round(self.size / self._scene.aspect)
        require_memory(40 * math.prod(size) * len(self.panels), "the picture", "lower its size")
        images = []
        with task("Rendering", len(self.panels)) as advance:
            for image in self._scene.render(self.panels, _OVERSAMPLING * self.size):
                images.append(image)
                advance(1)
        return compose(self.panels, images, self.columns, size)

    def plotter(self, **options: Any) -> "pyvista.Plotter":
        """The panels in a ``pyvista.Plotter`` made with these options, to add to or to show."""
        _require_opengl()
        return self._scene.plotter(self.panels, self.columns, **options)

    def to_polydata(self) -> "pyvista.PolyData":
        """The geometry in its own coordinates, with an array of point data per panel."""
        data = self.drawing.to_polydata()
        for panel in self.panels:
            names = itertools.chain(
                [panel.title or "signal"], (f"{panel.title} ({i})" for i in itertools.count(2))
            )
            data.point_data[next(name for name in names if name not in data.point_data)] = (
                panel.values
            )
        return data

    def _repr_png_(self) -> bytes | None:
        if not opengl.has_opengl():
            print(f"Cannot render without OpenGL; {opengl.REMEDY}", file=sys.stderr)
            return None
        self.figure().savefig(buffer := io.BytesIO(), format="png", dpi="figure")
        return buffer.getvalue()

    @cached_property
    def _scene(self) -> Scene:
        return Scene(self.drawing, self.frame)

    def _write_vtp(self, path: Path) -> None:
        data = self.to_polydata()
        # VTK copies the names into its XML unescaped.
        for array in list(map(data.GetPointData().GetArray, range(len(self.panels)))):
            array.SetName(html.escape(array.GetName()))
        data.save(lower_case := path.with_suffix(".vtp"))
        lower_case.replace(path)

    def _html(self) -> str:
        with quiet_vtk():
            plotter = self._scene.plotter(
                self.panels, self.columns, off_screen=True, notebook=False
            )
            try:
                return plotter.trame.export_html(None).getvalue()
            finally:
                plotter.close()


def in_notebook() -> bool:
    """Whether this code runs in a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _require_opengl() -> None:
    if not opengl.has_opengl():
        raise opengl.NoOpenGLError(
            f"cannot render without OpenGL; {opengl.REMEDY}, or save as .html, .glb or .vtp"
        )


def _grid_columns(count: int) -> int:
    return count if count <= 3 else math.ceil(count**0.5)


def _unused_name(path: Path, suffix: str) -> Path:
    """A name beside ``path`` that overwrites nothing, since the user never asked for this file."""
    stems = itertools.chain([path.stem], (f"{path.stem}-{i}" for i in itertools.count(2)))
    return next(name for stem in stems if not (name := path.with_name(stem + suffix)).exists())
