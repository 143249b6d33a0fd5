"""Panels as PyVista scenes: rendered one by one to images, or together in an interactive grid."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyvista
from matplotlib.colors import to_rgba
from matplotlib.font_manager import findfont
from vtkmodules.vtkCommonCore import VTK_FONT_FILE, vtkLogger

from .colours import MISSING_COLOUR, Panel
from .geometry import Drawing
from .opengl import require_room

_MARGIN = 1.04
_CREASE_DEGREES = 45
_MAX_DRAWN_EDGES = 200_000


class Scene:
    """A drawing, turned to face the viewer on ``+z`` and scaled to about unit size.

    OpenGL works in single precision, where a scan in map coordinates would fall apart.
    """

    def __init__(self, drawing: Drawing, frame: np.ndarray) -> None:
        self.drawing = drawing
        self._n_cells = len(drawing.faces) or len(drawing.points)
        outline = (drawing.outline - drawing.centre) / drawing.radius @ frame.T
        low, high = outline.min(axis=0), outline.max(axis=0)
        self.points = (drawing.points - drawing.centre) / drawing.radius @ frame.T - (
            low + high
        ) / 2
        # Dots reach beyond their centres.
        self.extent = np.maximum(high - low, 0.01)[:2] * _MARGIN + (not drawing.is_surface) * 0.08
        self.aspect = float(np.clip(self.extent[0] / self.extent[1], 0.7, 1.8))

    def render(self, panels: Sequence[Panel], width: int) -> Iterator[np.ndarray]:
        """An RGB image of each panel. Needs OpenGL."""
        height = round(width / self.aspect)
        require_room(self._n_cells + width * height // 10)
        with quiet_vtk():
            plotter = pyvista.Plotter(off_screen=True, notebook=False, window_size=[width, height])
            try:
                plotter.set_background("white")
                plotter.disable_anti_aliasing()
                self._set_stage(plotter, width, height)
                for panel in panels:
                    self._add(plotter, panel, width, show_scalar_bar=False)
                    plotter.render()
                    yield np.array(plotter.screenshot(return_img=True))
            finally:
                plotter.close()

    def plotter(self, panels: Sequence[Panel], columns: int, **options: Any) -> pyvista.Plotter:
        """All panels in a grid, with one camera."""
        require_room(self._n_cells * max(1, len(panels) // 3))
        rows, width = -(-len(panels) // columns), min(700, 1400 // columns)
        height = min(round(width / self.aspect), 900 // rows)
        with quiet_vtk():
            plotter = pyvista.Plotter(
                shape=(rows, columns),
                window_size=[columns * width, rows * height],
                border=False,
                **options,
            )
        for index, panel in enumerate(panels):
            plotter.subplot(*divmod(index, columns))
            self._set_stage(plotter, width, height, room_below=0.3)
            actor = self._add(plotter, panel, width, show_scalar_bar=False)
            # PyVista shares one scale among bars of equal title, so each gets a key of its own.
            bar = plotter.add_scalar_bar(
                str(index), mapper=actor.mapper, n_labels=2, fmt="%.3g", color="black",
                width=0.6, height=0.1, position_x=0.2, position_y=0.02, vertical=False,
                title_font_size=14, label_font_size=12, render=False,
            )  # fmt: skip
            # VTK's own fonts have no Greek letters.
            bar.GetTitleTextProperty().SetFontFamily(VTK_FONT_FILE)
            bar.GetTitleTextProperty().SetFontFile(str(findfont("DejaVu Sans")))
            # VTK reads text between dollar signs as a formula, and bars as a table's columns.
            bar.SetTitle(panel.title.replace("$", "＄").replace("|", "¦"))
        # A browser draws dots unlit, and pale ones would vanish on white.
        plotter.set_background("white" if self.drawing.is_surface else "#b9bec6")
        plotter.link_views()
        return plotter

    def _set_stage(self, plotter: Any, width: int, height: int, room_below: float = 0) -> None:
        half_height = max(self.extent[1], self.extent[0] * height / width) / 2
        shift = -room_below * half_height
        plotter.camera_position = [(0, shift, 5), (0, shift, 0), (0, 1, 0)]
        plotter.renderer.enable_parallel_projection()
        plotter.camera.parallel_scale = half_height * (1 + room_below)
        if len(self.drawing.edges):
            edges = self.drawing.edges[:: len(self.drawing.edges) // _MAX_DRAWN_EDGES + 1]
            lines = pyvista.PolyData(self.points, lines=pyvista.CellArray.from_regular_cells(edges))
            shade = float(np.interp(np.log10(len(edges)), [2, 4.5], [0.55, 0.82]))
            plotter.add_mesh(
                lines,
                color=(shade,) * 3,
                lighting=False,
                line_width=max(1, width / 600),
                reset_camera=False,
            )

    def _add(self, plotter: Any, panel: Panel, width: int, **options: Any) -> Any:
        table = pyvista.LookupTable(
            values=panel.colormap(np.arange(panel.colormap.N), bytes=True),
            scalar_range=panel.limits,
            nan_color=to_rgba(MISSING_COLOUR),
        )
        if self.drawing.is_surface:
            data = self._surface.copy(deep=False)
            values = panel.values[data.point_data["pyvistaOriginalPointIds"]]
            options |= {"specular": 0.15, "specular_power": 25, "ambient": 0.22, "diffuse": 0.85}
        else:
            data, values = pyvista.PolyData(self._lifted(panel)), panel.values
            size = float(np.clip(self.spacing / self.extent.max() * width, width / 140, width / 25))
            options |= {"point_size": size, "render_points_as_spheres": True}
            options |= {"ambient": 0.45, "diffuse": 0.6}
        data.point_data["values"] = values
        actor = plotter.add_mesh(
            data, scalars="values", cmap=table, clim=panel.limits, name="panel", reset_camera=False,
            render=False, **options,
        )  # fmt: skip
        actor.prop.interpolation = "phong"
        plotter.renderer.reset_camera_clipping_range()
        return actor

    def _lifted(self, panel: Panel) -> np.ndarray:
        """In a flat drawing, nodes lie above the edges, and large values above small ones."""
        if not self.drawing.is_flat:
            return self.points
        heights = 0.05 + 0.2 * abs(np.nan_to_num(panel.fractions - 0.5)) ** 0.25
        return self.points + heights[:, None] * np.array([0, 0, 1])

    @cached_property
    def _surface(self) -> pyvista.PolyData:
        """With normals that are smooth except across creases."""
        return self.drawing.to_polydata(self.points).compute_normals(
            cell_normals=False, split_vertices=True, feature_angle=_CREASE_DEGREES
        )

    @cached_property
    def spacing(self) -> float:
        """A diameter at which dots just cover a surface, or stay apart in a graph."""
        if self.drawing.is_flat or len(self.drawing.edges) or len(self.points) < 8:
            return 0.5 * float(self.extent.max()) / len(self.points) ** 0.5
        from scipy.spatial import KDTree

        probes = self.points[:: len(self.points) // 1000 + 1]
        return 1.3 * float(np.median(KDTree(self.points).query(probes, 7)[0][:, -1]))


@contextmanager
def quiet_vtk() -> Iterator[None]:
    """Silence VTK's warnings about each kind of window that it tries before one works."""
    verbosity = vtkLogger.GetCurrentVerbosityCutoff()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_ERROR)
    try:
        yield
    finally:
        vtkLogger.SetStderrVerbosity(verbosity)
