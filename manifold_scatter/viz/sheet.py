"""Rendered panels on one page, each with its title and its colour scale."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..errors import InputError
from ..io.atomic import atomic_path
from .colours import Panel
from .formats import IMAGE_SUFFIXES

_DPI = 100
# In pixels.
_TITLE, _SCALE, _GAP = 34, 46, 10


def compose(
    panels: Sequence[Panel], images: Iterable[np.ndarray], columns: int, size: tuple[int, int]
) -> Figure:
    """A figure with the images in a grid, each ``size`` pixels wide and high."""
    (width, height), rows = size, -(-len(panels) // columns)
    cell = np.array([width + 2 * _GAP, _TITLE + height + _SCALE])
    page = cell * [columns, rows]
    figure = Figure(figsize=tuple(page / _DPI), dpi=_DPI, facecolor="white")
    for index, (panel, image) in enumerate(zip(panels, images, strict=True)):
        row, column = divmod(index, columns)
        corner = cell * [column, rows - 1 - row]

        def picture(pixels: np.ndarray, *box: float, corner: np.ndarray = corner) -> None:
            axes = figure.add_axes((*(corner + box[:2]) / page, *(box[2:] / page)))
            axes.imshow(pixels, aspect="auto")
            axes.set_axis_off()

        def label(text: str, x: float, y: float, points: int, corner: np.ndarray = corner) -> None:
            left, bottom = (corner + np.array([x, y])) / page
            figure.text(
                left,
                bottom,
                text,
                size=points,
                ha="center",
                color="#222",
                parse_math=False,
                usetex=False,
            )

        picture(image, _GAP, _SCALE, width, height)
        label(_fit(panel.title, width // 9), cell[0] / 2, _SCALE + height + 8, 12)
        picture(panel.colormap(np.linspace(0, 1, 255))[None], 0.25 * cell[0], 30, 0.5 * cell[0], 8)
        low, high = panel.limits
        digits = 2 if low == -high else 2 + int(np.log10(max(-low, high) / (high - low)) + 1)
        for fraction in (0, 0.5, 1):
            text = format_number(low + fraction * (high - low), digits)
            label(text, (0.25 + 0.5 * fraction) * cell[0], 14, 9)
    return figure


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure atomically, in the format that the extension names."""
    if Path(path).suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"{path}: a plot's name must end in one of {', '.join(IMAGE_SUFFIXES)}")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi="figure")


def format_number(value: float, digits: int) -> str:
    """A number to so many digits, as 1190 and not as 1.19e+03."""
    return f"{float(f'{value:.{digits}g}'):g}".replace("-", "−")


def _fit(title: str, length: int) -> str:
    return title if len(title) <= length else title[: length - 1] + "…"
