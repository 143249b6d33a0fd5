"""Pixels without data, which HEALPix software marks by the value UNSEEN or by a masked array."""

import numpy as np

from ...errors import InputError
from ..signals import Signal, as_tensor

UNSEEN = -1.6375e30
_ROUNDING = 1e-5  # as in healpy: files hold UNSEEN in single precision


def missing_values(x: Signal) -> np.ndarray | None:
    """Which entries of ``x`` are UNSEEN or masked, or None if there are none."""
    if isinstance(x, list | tuple) and any(map(np.ma.isMaskedArray, x)):
        as_tensor(x, "the signal")  # refuses a ragged list
        x = np.ma.array(x)  # a plain conversion would drop the masks
    is_masked = np.ma.isMaskedArray(x)
    values = as_tensor(np.ma.getdata(x) if is_masked else x, "the signal").detach()
    missing = np.ma.getmaskarray(x) if is_masked else np.zeros((), bool)
    # One quick pass settles the usual case. The comparison also fails for NaN.
    if values.is_floating_point() and values.numel() and not float(values.amin()) > UNSEEN / 2:
        missing = missing | ((values.double() / UNSEEN - 1).abs() < _ROUNDING).cpu().numpy()
    return missing if missing.any() else None


def missing_pixels(x: Signal, n_pixels: int) -> np.ndarray | None:
    """The pixels ``(n,)`` that the maps ``(..., n, C)`` all lack, or None if they are whole."""
    missing = missing_values(x)
    if missing is None or missing.shape[-2:][:1] != (n_pixels,):
        return None
    by_pixel = np.moveaxis(missing, max(missing.ndim - 2, 0), 0).reshape(n_pixels, -1)
    differs = (by_pixel != by_pixel[:, :1]).any(axis=1)
    if differs.any():
        raise InputError(
            f"pixel {differs.argmax()} is UNSEEN or masked in some of the maps only; pass the maps "
            "one at a time, or give the Sphere a mask that covers all their gaps"
        )
    return by_pixel[:, 0]
