"""Checks of where and how results will be written, made before the work starts."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..viz import opengl
from ..viz.camera import as_direction
from ..viz.formats import (
    GALLERY_SUFFIXES,
    IMAGE_SUFFIXES,
    check_panel_size,
    gallery_suffix,
    is_mollweide,
)

# Formats of modelling programs, whose convention is that y points up.
_Y_UP_SUFFIXES = (".obj", ".off", ".glb", ".gltf")


def check_outputs(options: Namespace, data_suffixes: Sequence[str]) -> None:
    """Refuse outputs that could not be written, or that would replace an input."""
    suffixes = (*data_suffixes, *GALLERY_SUFFIXES)
    inputs = [getattr(options, name, None) for name in ("file", "signal", "mask")]
    for path in options.output:
        check_targets([(path, suffixes)], inputs)
        if is_gallery(path) and is_mollweide(options.view):
            if path.suffix.lower() not in IMAGE_SUFFIXES:
                raise InputError(f"{path}: a Mollweide view is an image, such as .png")
        elif is_gallery(path) and gallery_suffix(path) in IMAGE_SUFFIXES:
            opengl.start_probe()
    picture_options(options)


def check_targets(
    targets: Iterable[tuple[Path | None, Sequence[str]]], inputs: Iterable[Path | None]
) -> None:
    """Refuse outputs, each with its extensions, that could not be written or would lose a file."""
    taken = dict.fromkeys(map(os.path.realpath, filter(None, inputs)), "an input")
    for path, suffixes in targets:
        if path is None:
            continue
        if path.is_dir():
            raise InputError(f"{path}: cannot write: it is a folder")
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: the output's name must end in one of {', '.join(suffixes)}")
        if (real := os.path.realpath(path)) in taken:
            raise InputError(f"{path}: the output would replace {taken[real]}")
        taken[real] = "another output"
        check_folder(path.parent)


def check_folder(folder: Path) -> None:
    """Refuse a folder that can neither be written to nor be made."""
    nearest = next(part for part in (folder, *folder.absolute().parents) if os.path.lexists(part))
    if not nearest.is_dir():
        raise InputError(f"cannot write in {folder}: {nearest} is not a folder")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None


def is_gallery(path: Path) -> bool:
    return path.suffix.lower() in GALLERY_SUFFIXES


def picture_options(options: Namespace) -> dict[str, Any]:
    """The checked arguments for a ``plot_`` function."""
    check_panel_size(options.size)
    view = options.view or None
    if view and not is_mollweide(view):
        view = as_direction(view, "--view")
    up = as_direction(options.up or default_up(options.file), "--up")
    return {"view": view, "up": up, "size": options.size, "show": False}


def default_up(path: Path) -> str:
    return "y" if path.suffix.lower() in _Y_UP_SUFFIXES else "z"


def point_keys(domain: Any) -> tuple[str, Sequence[Any]]:
    """The heading and the cells of the column that says which point a row belongs to."""
    return (
        ("node", domain.labels) if hasattr(domain, "labels") else ("point", range(domain.n_points))
    )
