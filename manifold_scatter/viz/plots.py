"""Signals, eigenfunctions, wavelets and scattering paths on any domain."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np

from ..errors import InputError
from . import opengl
from .colours import Panel, wavelet_emphasis
from .formats import IMAGE_SUFFIXES, gallery_suffix, is_mollweide
from .gallery import Gallery, in_notebook
from .geometry import Drawing, as_drawing
from .sheet import format_number

Target = str | os.PathLike[str] | None

_DEFAULT_PANELS = 12


def plot_signal(domain: Any, signal: Any, path: Target = None, **options: Any) -> Gallery:
    """A panel for each channel of a signal.

    Parameters
    ----------
    domain
        A mesh, point cloud, sphere or graph, or a trimesh or PyVista mesh.
    signal : (n,) or (n, C), or the name of one of ``domain.signals``
        NaN is drawn in dark grey.
    path : optional
        Where to save the picture; see :meth:`Gallery.save`. Without it a window opens, and in a
        notebook the returned gallery shows itself.
    **options
        For every ``plot_`` function on a domain: ``titles``, one per panel; ``cmap``, a Matplotlib
        colour map; ``positions``, coordinates to draw at; ``show``, whether to open a window; and
        those of :class:`Gallery`. On a sphere, ``view="mollweide"`` gives flat maps.
    """
    drawing, name = _prepare(domain, path, options), "signal"
    if isinstance(signal, str):
        signals = getattr(domain, "signals", {})
        if signal not in signals:
            raise InputError(f"there is no signal {signal!r}; the domain has {list(signals)}")
        name, signal = signal, signals[signal]
    rows = _rows(signal, drawing, "the signal", axis=0)
    titles = [name] if len(rows) == 1 else [f"{name} {channel}" for channel in range(len(rows))]
    return _deliver(drawing, rows, titles, path, **options)


def plot_eigenfunctions(
    domain: Any,
    spectrum: Any,
    path: Target = None,
    *,
    indices: Sequence[int] | None = None,
    **options: Any,
) -> Gallery:
    """Eigenfunctions of a :class:`~manifold_scatter.Spectrum`, by default the first twelve.

    See :func:`plot_signal` for the other arguments.
    """
    drawing = _prepare(domain, path, options)
    if not hasattr(spectrum, "vectors"):
        raise InputError("pass the result of op.spectrum(k), or draw an array with plot_signal")
    values = _as_array(spectrum.values, "the eigenvalues")
    values = np.where(abs(values) < 1e-10 * abs(values).max(), 0, values)
    chosen = _checked_indices(indices, len(values))
    rows = _rows(spectrum.vectors[:, chosen], drawing, "the eigenvectors", axis=0)
    titles = [f"mode {index}, λ = {values[index]:.4g}" for index in chosen]
    return _deliver(drawing, rows, titles, path, **options)


def plot_wavelets(
    domain: Any,
    bands: Any,
    path: Target = None,
    *,
    times: Any = None,
    channel: int = 0,
    **options: Any,
) -> Gallery:
    """One channel of wavelet bands, ``(T + 1, n)`` or ``(T + 1, n, C)``, from fine to coarse.

    The view turns to a point source by itself. ``times``, as from ``wavelets.times(op)``, go into
    the titles. See :func:`plot_signal` for the other arguments.
    """
    drawing = _prepare(domain, path, options)
    rows = _rows(bands, drawing, "the bands", axis=1, channel=channel)
    titles = [*(f"ψ{band}" for band in range(len(rows) - 1)), "low-pass"]
    if times is not None:
        ends = [
            format_number(time, max(3, len(f"{time:.0f}")))
            for time in (0, *_as_array(times, "times").ravel())
        ]
        if len(ends) != len(rows):
            raise InputError(f"{len(rows)} bands need {len(rows) - 1} times, got {len(ends) - 1}")
        spans = [*map("{} to {}".format, ends, ends[1:]), ends[-1]]
        titles = [f"{title}, t = {span}" for title, span in zip(titles, spans, strict=True)]
    options.setdefault("focus", _peak(rows))
    return _deliver(drawing, rows, titles, path, are_wavelets=True, **options)


def plot_paths(
    domain: Any,
    scattering: Any,
    outputs: Any,
    path: Target = None,
    *,
    names: Sequence[str] | None = None,
    channel: int = 0,
    **options: Any,
) -> Gallery:
    """Scattering paths, from ``outputs = scattering(op, x)`` with a pointwise read-out.

    ``names`` picks paths such as ``"psi0.psi3"``; by default twelve are spread over all of them.
    See :func:`plot_signal` for the other arguments.
    """
    drawing = _prepare(domain, path, options)
    known = [step.name for step in scattering.paths]
    if not scattering.readout.pointwise or len(outputs) != len(known):
        raise InputError(
            f"plot_paths needs outputs of shape ({len(known)}, n, channels), from a Scattering "
            "with readout='vertex' or 'windowed'"
        )
    if names is None:
        names = [
            known[i] for i in np.unique(np.linspace(0, len(known) - 1, _DEFAULT_PANELS).astype(int))
        ]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no path {unknown[0]!r}; the last one is {known[-1]!r}")
    rows = _rows(outputs[list(map(known.index, names))], drawing, "the outputs", 1, channel)
    options.setdefault("focus", _peak(rows))
    return _deliver(drawing, rows, names, path, are_wavelets=True, **options)


def _prepare(domain: Any, path: Target, options: dict[str, Any]) -> Any:
    """What the gallery will draw on: a :class:`Drawing`, or for a flat map the sphere itself."""
    if is_mollweide(options.get("view")):
        from .mollweide import require_sphere

        del options["view"]
        return require_sphere(domain)
    if path is not None and gallery_suffix(path) in IMAGE_SUFFIXES:
        opengl.start_probe()
    return as_drawing(domain, options.pop("positions", None))


def _deliver(
    drawing: Any,
    rows: np.ndarray,
    default_titles: Sequence[str],
    path: Target,
    *,
    titles: Sequence[str] | None = None,
    cmap: Any = None,
    are_wavelets: bool = False,
    show: bool | None = None,
    **options: Any,
) -> Gallery:
    titles = default_titles if titles is None else [titles] if isinstance(titles, str) else titles
    if len(titles) != len(rows):
        raise InputError(f"{len(rows)} panels need {len(rows)} titles, got {len(titles)}")
    if isinstance(cmap, str) and cmap not in matplotlib.colormaps:
        raise InputError(f"cmap must name a Matplotlib colour map, got {cmap!r}")
    printable = ("".join(c if c.isprintable() else " " for c in str(title)) for title in titles)
    panels = [
        Panel(title, row, wavelet_emphasis(row) if are_wavelets else 1, cmap)
        for title, row in zip(printable, rows, strict=True)
    ]
    gallery: Any
    if isinstance(drawing, Drawing):
        gallery = Gallery(drawing, panels, **options)
    else:
        from .mollweide import MollweideGallery

        gallery = MollweideGallery(drawing, panels, **options)
    if path is not None:
        gallery.save(path)
    if show is None and path is None and not in_notebook():
        show = opengl.has_screen()
        if not show:
            advice = "" if opengl.has_opengl() else f" Images need OpenGL; {opengl.REMEDY}."
            warnings.warn(
                f"There is no screen: pass a path, or call save() on the result.{advice}",
                stacklevel=3,
            )
    if show:
        gallery.show()
    return gallery


def _as_array(values: Any, what: str) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values if values.is_complex() else values.double()).numpy()
    try:
        array = np.ma.asarray(values)
        return np.ma.filled((abs(array) if np.iscomplexobj(array) else array).astype(float), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be a rectangular array of numbers") from None


def _rows(
    values: Any, drawing: Drawing, what: str, axis: int, channel: int | None = None
) -> np.ndarray:
    """``(panels, n)`` from an array with the points on ``axis``, and perhaps channels behind."""
    array, n = _as_array(values, what), len(drawing.points)
    if array.ndim not in (axis + 1, axis + 2) or array.shape[axis] != n or not array.size:
        expected = f"({n},) or ({n}, channels)" if axis == 0 else f"(panels, {n}[, channels])"
        raise InputError(f"{what} must have shape {expected}, got {array.shape}")
    array = array.reshape(*array.shape[: axis + 1], -1)
    if channel is not None:
        array = array[..., _checked_indices([channel], array.shape[-1], "channel")[0]]
    rows = array.T if axis == 0 else array
    return np.ascontiguousarray(np.where(np.isfinite(rows), rows, np.nan))


def _checked_indices(indices: Sequence[int] | None, count: int, what: str = "indices") -> list[int]:
    chosen = list(range(min(count, _DEFAULT_PANELS)) if indices is None else indices)
    if not chosen or not all(index in range(-count, count) for index in chosen):
        raise InputError(f"{what} must lie between 0 and {count - 1}, got {chosen}")
    return [int(index) % count for index in chosen]


def _peak(rows: np.ndarray) -> int | None:
    """The point at which the first panel's energy gathers, if there is one."""
    magnitudes = abs(np.nan_to_num(rows[0]))
    point = int(magnitudes.argmax())
    if magnitudes[point] == 0:
        return None
    return point if ((magnitudes / magnitudes[point]) ** 2).mean() < 0.01 else None
