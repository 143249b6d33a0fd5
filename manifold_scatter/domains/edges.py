"""From a list of edges to the symmetric adjacency matrix of a simple graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from ..errors import InputError, report_repair

_COMBINATIONS = ("max", "mean", "sum")
# Two listings of an edge that differ by less are one weight, rounded in single precision.
_SAME_WEIGHT = 1e-6


class EdgeError(InputError):
    """Some edges cannot be used; ``positions`` are their places in the list that was given."""

    def __init__(self, message: str, positions: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.positions = tuple(map(int, positions))


def simple_adjacency(
    ends: tuple[np.ndarray, np.ndarray],
    weights: Any,
    labels: Sequence[Any],
    *,
    directed: bool,
    symmetrize: str | None,
    report: bool = True,
) -> scipy.sparse.csr_array:
    """The adjacency of edges between valid node indices, without loops, repeats or zeros.

    ``directed`` says that the source lists an undirected edge in both directions, as a matrix
    does, so that a one-way edge is a fault.
    """
    if symmetrize not in (None, *_COMBINATIONS):
        raise InputError(f"symmetrize must be 'max', 'mean' or 'sum', got {symmetrize!r}")
    sources, targets = ends
    n = len(labels)

    def name(position: int) -> str:
        return f"{labels[int(sources[position])]}-{labels[int(targets[position])]}"

    values = None if weights is None else _checked_weights(weights, len(sources), name)
    is_edge = sources != targets
    n_loops = np.count_nonzero(~is_edge if values is None else ~is_edge & (values > 0))
    keys = _pair_keys(sources, targets, n)[is_edge]
    if values is None:
        keys.sort()
        listed = np.broadcast_to(1.0, keys.shape)
    else:
        order = keys.argsort()
        keys, listed = keys[order], values[is_edge][order]
    n_repeats = int(np.count_nonzero(keys[1:] == keys[:-1]))
    is_reversed = (keys & 1).astype(bool)
    keys >>= 1
    starts = np.flatnonzero(np.concatenate([keys[:1] >= 0, keys[1:] != keys[:-1]]))
    pairs, lasts = keys[starts], np.append(starts, len(keys))[1:] - 1
    is_two_way = is_reversed[lasts] & ~is_reversed[starts]

    def listings(pair: int) -> np.ndarray:
        return np.flatnonzero(_pair_keys(sources, targets, n) >> 1 == pair)

    if symmetrize in ("mean", "sum"):
        merged = np.add.reduceat(listed, starts) / (2 if symmetrize == "mean" else 1)
    else:
        merged = np.ones(len(pairs)) if values is None else np.maximum.reduceat(listed, starts)
    if symmetrize is None:
        remedy = "pass symmetrize='max', 'mean' or 'sum' to make the graph undirected"
        if values is not None:
            conflicts = np.minimum.reduceat(listed, starts) < merged * (1 - _SAME_WEIGHT)
            if conflicts.any():
                places = listings(pairs[conflicts.argmax()])
                first, second = sorted(places[[values[places].argmin(), values[places].argmax()]])
                raise EdgeError(
                    f"edge {name(first)} has conflicting weights {values[first]:g} and "
                    f"{values[second]:g}, as in a directed graph; {remedy}",
                    (first, second),
                )
        if directed and (one_way := ~is_two_way & (merged > 0)).any():
            place = listings(pairs[one_way.argmax()])[0]
            raise EdgeError(
                f"the graph is directed: edge {name(place)} has no reverse; {remedy}", (place,)
            )
        if not (directed or is_two_way.all()):  # listing every edge both ways is a convention
            n_repeats = len(keys) - len(pairs)
    repairs = [f"merged {n_repeats} duplicate edge(s)"] if n_repeats and not symmetrize else []
    repairs += [f"dropped {n_loops} self-loop(s)"] if n_loops else []
    if repairs and report:
        report_repair(" and ".join(repairs))
    return _mirror(pairs[merged > 0], merged[merged > 0], n)


def index_dtype(largest: int) -> type[np.integer]:
    """The narrowest type that SciPy takes for indices up to ``largest``."""
    return np.int32 if largest < 2**31 else np.int64


def _checked_weights(weights: Any, count: int, name: Any) -> np.ndarray:
    try:
        if np.iscomplexobj(weights):
            raise TypeError
        values = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("edge weights must be real numbers") from None
    if values.shape not in ((count,), (count, 1)):
        raise InputError(f"{count} edges need {count} weights, got shape {values.shape}")
    values = values.reshape(-1)
    if not (is_finite := np.isfinite(values)).all():
        place = int(is_finite.argmin())
        raise EdgeError(f"edge {name(place)} has the weight {values[place]}", (place,))
    if (is_negative := values < 0).any():
        place = int(is_negative.argmax())
        raise EdgeError(
            f"edge {name(place)} has the negative weight {values[place]:g}; diffusion needs "
            "weights of zero or more, so drop such edges or take absolute values",
            (place,),
        )
    return values


def _pair_keys(sources: np.ndarray, targets: np.ndarray, n: int) -> np.ndarray:
    """Integers that sort by lower end, then higher end, then direction (the lowest bit)."""
    keys = np.minimum(sources, targets, dtype=np.int64)
    keys *= n
    keys += np.maximum(sources, targets)
    keys <<= 1
    keys += sources > targets
    return keys


def _mirror(pairs: np.ndarray, weights: np.ndarray, n: int) -> scipy.sparse.csr_array:
    index = index_dtype(max(2 * len(pairs), n))
    starts = pairs.searchsorted(n * np.arange(n + 1)).astype(index)
    upper = scipy.sparse.csr_array((weights, (pairs % n).astype(index), starts), shape=(n, n))
    return upper + upper.T
