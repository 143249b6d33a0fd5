"""The operator and the named signals of each kind of domain. A shape's signals have no units."""

from typing import Any

import numpy as np

from ..domains.graph import Graph
from ..domains.mesh import Mesh
from ..domains.point_cloud import PointCloud
from ..operators.base import Operator
from .curvature import curvatures
from .extrinsic import aligned_signals, extrinsic_signals
from .named import GRAPHS, Channels, Recipe
from .regions import regional_signals
from .shot_descriptor import shot
from .spectral import heat_kernel_signature, wave_kernel_signature

_CURVATURE_SCALE = 2.0**-10


def _intrinsic(shape: Any, op: Operator) -> Channels:
    # The signature is huge on a speck apart from the surface, which its logarithm tames.
    signatures = heat_kernel_signature(op)
    logs = np.log(np.maximum(signatures, 1.0))
    return {f"hks{place}": _without_rounding(column) for place, column in enumerate(logs.T)}


def _curvature(shape: Any, op: Operator) -> Channels:
    found = curvatures(shape, op, scale=_CURVATURE_SCALE)
    return {
        "mean": _without_rounding(found.mean * op.time_unit**0.5),
        "gaussian": _without_rounding(found.gaussian * op.time_unit),
    }


def _without_rounding(values: np.ndarray) -> np.ndarray:
    """A signal of order one that vanishes in theory, as on a flat sheet, is exactly zero."""
    return values * (np.nanmax(abs(values)) > 1e-8)


SHAPES = Recipe(
    "shapes",
    "laplacian",
    {
        "intrinsic": _intrinsic,
        "extrinsic": extrinsic_signals,
        "aligned": aligned_signals,
        "regional": regional_signals,
        "curvature": _curvature,
        "hks": lambda shape, op: heat_kernel_signature(op),
        "wks": lambda shape, op: wave_kernel_signature(op),
        "shot": shot,
    },
    defaults=("intrinsic", "extrinsic"),
    n_scales=8,
    families={"shot": lambda shape, op, radius: shot(shape, op, radius=radius)},
)
SPHERES = Recipe("spheres", "laplacian", {}, defaults=(), n_scales=8, families={})
RECIPES = {recipe.name: recipe for recipe in (GRAPHS, SHAPES, SPHERES)}


def recipe_for(domain: Any) -> Recipe:
    """The recipe of a graph, of a mesh or cloud, or of a domain that is the same for all items."""
    if isinstance(domain, Graph):
        return GRAPHS
    return SHAPES if isinstance(domain, Mesh | PointCloud) else SPHERES
