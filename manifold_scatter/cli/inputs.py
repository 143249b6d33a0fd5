"""From options to a domain and its operator."""

import inspect
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..io.domains import load
from ..io.signals import load_mask
from ..progress import task
from ..viz.formats import is_mollweide
from .printing import one_line

if TYPE_CHECKING:
    from ..operators.base import Operator

READING_OPTIONS = ("decimal", "header", "coordinates", "weight", "symmetrize", "ordering")
# The Laplacians' arguments, and the options that set them.
_OPERATOR_OPTIONS = {
    "kind": "--laplacian",
    "boundary": "--boundary",
    "mask": "--mask",
    "join": "--no-join",
    "n_neighbors": "--neighbors",
    "dimension": "--dimension",
    "lmax": "--lmax",
}


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that were set."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def read_domain(options: Namespace) -> Any:
    with task(f"Reading {options.file.name}"):
        domain = load(options.file, options.domain, **given(options, *READING_OPTIONS))
    if is_mollweide(getattr(options, "view", None)) and not hasattr(domain, "nside"):
        raise InputError(f"{options.file}: --view mollweide is for HEALPix maps")
    return domain


def build_operator(
    domain: Any, options: Namespace, *, prefer_walk: bool = False
) -> tuple["Operator", dict[str, Any]]:
    """The operator, and the settings that a stored result should record."""
    settings = given(options, *(name for name in _OPERATOR_OPTIONS if name != "kind"))
    kind = options.laplacian or ("walk" if prefer_walk and hasattr(domain, "random_walk") else None)
    is_walk = kind == "walk" and hasattr(domain, "random_walk")
    if kind and not is_walk:
        settings["kind"] = kind
    build = domain.random_walk if is_walk else domain.laplacian
    if "mask" in settings:
        settings["mask"] = load_mask(options.mask, domain, decimal=options.decimal)
    arguments = dict(settings)
    if "mask" in arguments and hasattr(domain, "nside"):  # a sphere holds its mask itself
        mask = arguments.pop("mask") & (True if domain.mask is None else domain.mask)
        build = type(domain)(domain.nside, domain.ordering, mask=mask).laplacian
    for name in arguments:
        if name not in inspect.signature(build).parameters:
            raise InputError(
                f"{_OPERATOR_OPTIONS[name]} does not apply to a {type(domain).__name__}"
            )
    with task("Building the operator"):
        op = build(**arguments, **given(options, "dtype", "device", "tolerance"))
    return op, settings | ({"kind": "walk"} if is_walk else {})


def report(domain: Any, options: Namespace, *findings: str) -> list[str]:
    """The lines that say what was read, found and written."""
    read = f"{options.file}: {type(domain).__name__} of {domain.n_points:,} points"
    return list(map(one_line, [read, *findings, *(f"wrote {path}" for path in options.output)]))
