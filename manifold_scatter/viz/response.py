"""The filter bank's gains over the spectrum."""

import os
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from .sheet import save_figure

if TYPE_CHECKING:
    from ..operators.base import Operator
    from ..transforms.wavelets import Wavelets


def plot_response(
    wavelets: "Wavelets",
    op: "Operator",
    path: str | os.PathLike[str] | None = None,
    *,
    eigenvalues: Any = None,
    show: bool | None = None,
) -> Figure:
    """Each filter's gain against the eigenvalue, and the sum of their squares.

    ``eigenvalues`` are marked along the axis. The figure is saved to ``path`` (PNG, JPEG, PDF or
    SVG) if there is one, and otherwise shown unless ``show`` is false. It needs no OpenGL.
    """
    show = path is None if show is None else show
    highest = op.spectral_bound or 1.0
    times = wavelets.times(op).detach()
    highest = min(highest, 1e3 / float(times[0]))
    grid = np.geomspace(min(0.01 / float(times[-1]), highest / 100), highest, 600)
    gains = wavelets.response(op, grid)
    if show:
        from matplotlib import pyplot
    figure = (pyplot.figure if show else Figure)(figsize=(8, 3.6), dpi=120, layout="constrained")
    axes = figure.subplots()
    colours = matplotlib.colormaps["plasma_r"](np.linspace(0.1, 1, len(gains)))
    for band, (gain, colour) in enumerate(zip(gains, colours, strict=True)):
        is_named = band % -(-len(gains) // 12) == 0
        name = "low-pass" if band == len(gains) - 1 else f"ψ{band}" if is_named else None
        axes.plot(grid, gain, color=colour, label=name)
    axes.plot(grid, (gains**2).sum(axis=0), "k--", linewidth=1, label="Σ gain²")
    if eigenvalues is not None:
        marks = np.array(eigenvalues.tolist() if hasattr(eigenvalues, "tolist") else eigenvalues)
        axes.plot(marks, np.zeros_like(marks), "|", color="#555", label="eigenvalues")
    axes.set(xscale="log", xlim=(grid[0], grid[-1]), xlabel="eigenvalue λ", ylabel="gain")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    if path is not None:
        save_figure(figure, path)
    if show:
        pyplot.show()
    return figure
