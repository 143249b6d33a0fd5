"""``manifold-scatter wavelets``."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import transforms, viz
from ..errors import InputError
from ..io.atomic import atomic_path
from ..io.edge_list import node_name
from ..io.results import save_coefficients
from ..io.signals import load_named_signal
from ..io.spreadsheet import write_csv
from ..progress import task
from ..viz import opengl
from ..viz.formats import IMAGE_SUFFIXES
from .inputs import build_operator, given, read_domain, report
from .outputs import check_outputs, default_up, is_gallery, picture_options, point_keys

if TYPE_CHECKING:
    from ..operators.base import Operator


def run(options: Namespace) -> list[str]:
    check_outputs(options, (".npz", ".npy", ".csv"))
    if not options.output and not opengl.has_screen():
        raise InputError("there is no screen for a window; name a file to write, as in -o out.png")
    listed: dict[str, Any] = {
        name: [t for part in parts for t in part]
        for name, parts in given(options, "times", "scales").items()
    }
    wavelets = transforms.Wavelets(kind=options.kind, n_scales=options.n_scales, **listed)
    domain = read_domain(options)
    if hasattr(domain, "nside") and options.view is None and _only_images(options.output):
        options.view = "mollweide"  # a globe would hide half of the map
    loaded = _read_signal(domain, options)
    op, settings = build_operator(domain, options, prefer_walk=True)
    times = wavelets.times(op).cpu().numpy()
    if loaded:
        source, (signal, channels) = None, loaded
        subject = ", ".join(channels)
    else:
        source, (noun, keys) = _find_source(domain, op, options), point_keys(domain)
        signal, channels = viz.point_source(op, source)[:, None], ["source"]
        subject = f"a source at {noun} {keys[source]}"
    _check_finite(signal, op, options)
    with task("Filtering"):
        filters = op.truncated(options.truncate) if options.truncate else op
        bands = wavelets(filters, signal.astype(options.dtype))

    arrays = {"bands": bands, "times": times, "channels": channels}
    if source is not None:
        arrays["source"] = source
    settings |= {"wavelets": options.kind, **given(options, "truncate", "tolerance")}
    for path in options.output:
        if path.suffix.lower() == ".npz":
            save_coefficients(path, arrays, domain, settings=settings)
        elif not is_gallery(path):
            _write_bands(
                path, bands, domain, [f"{b}/{c}" for b in wavelets.band_names for c in channels]
            )
    findings = [f"{len(bands)} bands of {subject}, times {times[0]:.4g} to {times[-1]:.4g}"]
    pictures = [path for path in options.output if is_gallery(path)]
    if pictures or not options.output:
        gallery = viz.plot_wavelets(
            domain, bands, times=times, focus=source, **picture_options(options)
        )
        for path in pictures:
            gallery.save(path)
        if not options.output:
            gallery.show()
        if len(channels) > 1:
            findings.append(f"the picture shows {channels[0]}; choose another with --column")
    return report(domain, options, *findings)


def _only_images(paths: list[Path]) -> bool:
    suffixes = {path.suffix.lower() for path in paths if is_gallery(path)}
    return bool(suffixes) and suffixes <= set(IMAGE_SUFFIXES)


def _read_signal(domain: Any, options: Namespace) -> tuple[np.ndarray, list[str]] | None:
    name = options.signal
    if name is None and options.source is None and hasattr(domain, "nside"):
        name = next(iter(domain.signals), None)
    if name is None and options.column:
        raise InputError("--column picks from a signal, so it needs --signal")
    if name is None:
        return None
    return load_named_signal(name, domain, columns=options.column, decimal=options.decimal)


def _find_source(domain: Any, op: "Operator", options: Namespace) -> int:
    if options.source is None:
        return viz.default_source(domain, op, default_up(options.file))
    if hasattr(domain, "labels"):
        names = [node_name(str(label)) for label in domain.labels]
        if node_name(options.source) not in names:
            raise InputError(f"{options.file}: there is no node named {options.source!r}")
        return names.index(node_name(options.source))
    if not options.source.isdecimal():
        raise InputError(
            f"--source must be a point from 0 to {op.n_points - 1}, got {options.source!r}"
        )
    return int(options.source)


def _check_finite(signal: np.ndarray, op: "Operator", options: Namespace) -> None:
    is_bad = ~np.isfinite(signal).all(axis=1)
    if op.measure.masked is not None:
        is_bad &= ~op.measure.masked.cpu().numpy()
    if is_bad.any():
        raise InputError(
            f"{options.signal}: the signal is missing, NaN or infinite at {is_bad.sum()} point(s), "
            f"first at point {is_bad.argmax()}; fill them in, or leave them out with --mask"
        )


def _write_bands(path: Path, bands: np.ndarray, domain: Any, names: list[str]) -> None:
    if path.suffix.lower() == ".npy":
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.save(file, bands)
    else:
        heading, keys = point_keys(domain)
        write_csv(path, [heading, *names], keys, bands.swapaxes(0, 1).reshape(len(keys), -1))
