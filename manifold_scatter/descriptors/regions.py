"""Signals confined to regions that a shape's own geometry marks out, with no correspondence."""

from typing import Any

import numpy as np

from ..operators.base import Operator
from .extrinsic import aligned_signals
from .geometry import shares, with_operator
from .spectral import heat_kernel_signature

_SCALES = {"fine": 2.0**-8, "coarse": 2.0**-4}
_N_WINDOWS = 8
# Signatures within this share of each other are tied, so that rounding does not rank them.
_TIE = 1e-6


def intrinsic_windows(shape: Any, op: Operator | None = None) -> dict[str, np.ndarray]:
    """Named ``(n,)`` windows that bending leaves in place: two sets of eight, each summing to one.

    With ``r`` the share of the area whose heat kernel signature is below the point's, window ``k``
    is ``max(1 − |7 r − k|, 0)``. At the time ``2⁻⁸``, ``fine0`` to ``fine7`` run from thick parts
    to thin ones. At ``2⁻⁴``, ``coarse0`` to ``coarse7`` run from the middle to the extremities.
    """
    shape, op = with_operator(shape, op)
    signatures, weights = heat_kernel_signature(op, [*_SCALES.values()]), shares(op)
    windows = {}
    for name, heat in zip(_SCALES, signatures.T, strict=True):
        order = heat.argsort()
        below = np.r_[0, weights[order].cumsum()]
        ranks = below[heat[order].searchsorted(np.outer([1 - _TIE, 1 + _TIE], heat))].mean(axis=0)
        for k in range(_N_WINDOWS):
            windows[f"{name}{k}"] = np.maximum(1 - abs((_N_WINDOWS - 1) * ranks - k), 0)
    return windows


def regional_signals(shape: Any, op: Operator | None = None) -> dict[str, np.ndarray]:
    """Each of :func:`aligned_signals` times each of :func:`intrinsic_windows`: 192 named ``(n,)``.

    A small part that moves, such as a head, is then not drowned by the rest of the shape.
    """
    shape, op = with_operator(shape, op)
    signals = aligned_signals(shape, op)
    return {
        f"{region}:{name}": window * signal
        for region, window in intrinsic_windows(shape, op).items()
        for name, signal in signals.items()
    }
