"""A confusion matrix as a picture."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..errors import InputError
from .sheet import save_figure

_MOST_WITH_NUMBERS = 25
_MOST_WITH_NAMES = 100


def plot_confusion(
    counts: Any, classes: Sequence[Any], path: str | os.PathLike[str] | None = None
) -> Figure:
    """The share of each true class, a row of ``counts``, that was given each label.

    The figure is saved to ``path`` (PNG, JPEG, PDF or SVG) if there is one. It needs no OpenGL.
    """
    table, n = np.asarray(counts, np.float64), len(classes)
    if table.shape != (n, n):
        raise InputError(f"{n} classes need counts of shape ({n}, {n}), got {table.shape}")
    percent = 100 * table / table.sum(axis=1, keepdims=True).clip(1e-300)
    side = min(3.5 + 0.3 * n, 16)
    figure = Figure(figsize=(side + 1, side), dpi=120, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, label="% of the true class", shrink=0.7)
    axes.set(xlabel="predicted", ylabel="true")
    if n <= _MOST_WITH_NAMES:
        names = [str(name)[:30] for name in classes]
        style: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9}
        axes.set_xticks(range(n), names, rotation=45, ha="right", rotation_mode="anchor", **style)
        axes.set_yticks(range(n), names, **style)
    for row, column in np.argwhere(percent * (n <= _MOST_WITH_NUMBERS)):
        value = percent[row, column]
        colour = "white" if value > 60 else "#222"
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, fontsize=9)
    if path is not None:
        save_figure(figure, path)
    return figure
