"""The tree of paths that a scattering transform follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..errors import InputError
from .bank import Bank

# Given the bands of a path so far and a further band, says whether to follow it.
PathRule = Callable[[tuple[int, ...], int], bool]

MAX_PATHS = 200_000


@dataclass(eq=False)
class Path:
    """One node of the tree.

    Attributes
    ----------
    bands : tuple of int
        The filters applied, first to last; empty for the signal itself.
    name : str
        ``x``, or the steps joined by dots, such as ``psi0.psi3``.
    index : int
        Its place among all paths, which are sorted by order and then by their steps.
    children : dict
        For each band that may follow, one path per branch of the nonlinearity.
    """

    bands: tuple[int, ...]
    name: str
    index: int
    children: dict[int, list["Path"]] = field(default_factory=dict, repr=False)


def grow_paths(
    bank: Bank, order: int, bands: Sequence[int], rule: str | PathRule, branches: Sequence[str]
) -> list[Path]:
    """All paths up to ``order``, the root first."""
    rules: dict[str, PathRule] = {
        "coarser": lambda path, band: not path or bank.follows(path[-1], band),
        "all": lambda path, band: True,
    }
    if not callable(rule) and rule not in rules:
        raise InputError(f"paths must be 'coarser', 'all' or a function, got {rule!r}")
    follows = rule if callable(rule) else rules[rule]
    names = bank.band_names
    paths = [Path((), "x", 0)]
    for parent in paths:  # grows while it is read: a breadth-first walk
        if len(parent.bands) == order:
            break
        prefix = f"{parent.name}." if parent.bands else ""
        for band in bands:
            if follows(parent.bands, band):
                parent.children[band] = [
                    Path((*parent.bands, band), prefix + names[band] + branch, len(paths) + place)
                    for place, branch in enumerate(branches)
                ]
                paths += parent.children[band]
        if len(paths) > MAX_PATHS:
            raise InputError(
                f"order {order} with {len(bands)} bands gives more than {MAX_PATHS:,} paths; "
                "lower the order or use fewer scales"
            )
    return paths
