"""The unit sphere, sampled on a HEALPix grid."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..errors import InputError, report_repair
from ..memory import require_memory
from ..operators.signals import Signal, as_tensor
from ..operators.sphere.missing import missing_values
from ..operators.sphere.operator import SphereOperator
from ..operators.sphere.rings import import_healpy
from ..operators.sphere.rotation import as_rotations, rotate_columns

MAX_NSIDE = 8192  # the last power of two whose pixels 32-bit integers can number
_BYTES_PER_PIXEL = 60


class Sphere:
    """``12 nside²`` pixels of equal area, with named maps on them.

    Parameters
    ----------
    nside : int
    ordering : ``"ring"`` or ``"nested"``
        How the pixels are numbered, in signals and in results.
    mask : (n,) bool, optional
        True where there is data.
    signals : mapping from names to ``(n,)`` or ``(n, C)``, optional
        A pixel where any of them is UNSEEN or masked joins the mask. They are kept with NaN at
        masked pixels. NaN anywhere else is an error.
    """

    def __init__(
        self,
        nside: int,
        ordering: str = "ring",
        *,
        mask: Any = None,
        signals: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(nside, bool) or not (
            isinstance(nside, int | np.integer) and 0 < nside <= MAX_NSIDE
        ):
            raise InputError(f"nside must be a whole number from 1 to {MAX_NSIDE}, got {nside!r}")
        name = str(ordering).strip().lower()
        if name not in ("ring", "nested", "nest"):
            raise InputError(f"ordering must be 'ring' or 'nested', got {ordering!r}")
        self.nside, self.ordering = int(nside), "ring" if name == "ring" else "nested"
        if self.nested and self.nside.bit_count() != 1:
            raise InputError(f"NESTED order needs an nside that is a power of two, got {nside}")
        import_healpy()
        self.mask: np.ndarray | None = None
        self.signals: dict[str, np.ndarray] = {}
        if mask is not None or signals:
            self._resolve_gaps(mask, signals or {})

    @classmethod
    def from_map(cls, values: Any, ordering: str = "ring", *, mask: Any = None) -> "Sphere":
        """The sphere of a map ``(n,)`` or ``(n, C)``, which becomes ``signals["map"]``."""
        shape = np.shape(values)
        if len(shape) == 2 and shape[0] < shape[1] == 12 * math.isqrt(shape[1] // 12) ** 2:
            raise InputError(
                f"the map has shape {tuple(shape)}, like a stack of {shape[0]} maps; transpose it, "
                "so that the pixels lie along the first axis"
            )
        return cls(nside_of(shape[0] if shape else 0), ordering, mask=mask, signals={"map": values})

    def __repr__(self) -> str:
        return f"Sphere(nside={self.nside}, ordering={self.ordering!r})"

    @property
    def n_points(self) -> int:
        return 12 * self.nside**2

    @property
    def nested(self) -> bool:
        return self.ordering == "nested"

    @cached_property
    def points(self) -> np.ndarray:
        """The pixel centres as unit vectors, ``(n, 3)``."""
        require_memory(_BYTES_PER_PIXEL * self.n_points, f"the pixel centres of nside {self.nside}")
        pixels = np.arange(self.n_points)
        return np.stack(import_healpy().pix2vec(self.nside, pixels, nest=self.nested), axis=1)

    def laplacian(
        self,
        lmax: int | None = None,
        *,
        device: torch.device | str | None = None,
        dtype: Any = None,
        tolerance: float | None = None,
    ) -> SphereOperator:
        """The Laplace-Beltrami operator on the harmonics up to degree ``lmax``.

        ``lmax`` is at most, and by default, ``2 nside``. What a signal holds above it goes to a
        bank's finest band. Masked pixels count as zero in every filter.
        """
        limit = 2 * self.nside
        lmax = limit if lmax is None else lmax
        if isinstance(lmax, bool) or not (isinstance(lmax, int | np.integer) and lmax > 0):
            raise InputError(f"the band limit lmax must be a positive whole number, got {lmax!r}")
        if lmax > limit:
            raise InputError(
                f"a grid of nside {self.nside} cannot carry the band limit {lmax}: lmax is at most "
                f"2 nside = {limit}; lower it, or use nside {math.ceil(lmax / 2)} or more"
            )
        require_memory(_BYTES_PER_PIXEL * self.n_points, f"a sphere of nside {self.nside}")
        return SphereOperator(
            self.nside,
            int(lmax),
            nested=self.nested,
            masked=None if self.mask is None else ~self.mask,
            device=device,
            dtype=dtype,
            tolerance=tolerance,
        )

    def rotate(self, x: Signal, rotation: Any) -> Signal:
        """``x`` turned by ``rotation``, so that its value at ``p`` moves to ``R p``.

        ``rotation`` is a matrix or a SciPy ``Rotation``, or ``N`` of them for ``x`` of shape
        ``(N, ..., n, C)``. The result is exact within the band limit ``2 nside``, and what lies
        above is interpolated. With a mask all is interpolated, and the turned gaps are NaN.
        """
        matrices = as_rotations(rotation)
        op = self.laplacian(device=getattr(x, "device", None)).for_signal(x)
        columns, layout = op.to_columns(x, copies=4)
        if matrices.ndim == 3 and layout.leading[:1] != (len(matrices),):
            raise InputError(
                f"{len(matrices)} rotations need a signal of shape ({len(matrices)}, ..., "
                f"{self.n_points}, channels), got {tuple(np.shape(x))}"
            )
        matrices = matrices.reshape(-1, 3, 3)
        turned = [
            rotate_columns(op, self.points, part, matrix)
            for part, matrix in zip(columns.chunk(len(matrices), dim=1), matrices, strict=True)
        ]
        return layout.export(layout.unfold(torch.cat(turned, dim=1)[None])[0])

    def describe(self) -> dict[str, Any]:
        """What the sphere holds, as JSON values."""
        return {
            "kind": "HEALPix sphere",
            "nside": self.nside,
            "ordering": self.ordering,
            "pixels": self.n_points,
            "masked pixels": 0 if self.mask is None else int((~self.mask).sum()),
            "band limit": 2 * self.nside,
            "signals": list(self.signals),
            "repairs": [],
        }

    def fingerprint_arrays(self) -> tuple[np.ndarray, ...]:
        """The arrays that identify the grid and its mask."""
        return np.array([self.nside, self.nested]), *(() if self.mask is None else (self.mask,))

    def _resolve_gaps(self, mask: Any, signals: Mapping[str, Any]) -> None:
        n = self.n_points
        kept = np.ones(n, bool) if mask is None else _as_mask(mask, n)
        counts = set()
        for name, values in signals.items():
            array = as_tensor(values, f"the map {name!r}").detach().cpu().numpy()
            if array.ndim not in (1, 2) or len(array) != n or array.size == 0:
                raise InputError(
                    f"the map {name!r} has shape {array.shape}, but nside {self.nside} needs "
                    f"({n},) or ({n}, channels)"
                )
            self.signals[name] = array.astype(np.result_type(array.dtype, np.float32))
            missing = missing_values(values)
            gaps = np.zeros((n, 1), bool) if missing is None else missing.reshape(n, -1)
            if gaps.all(axis=0).any():
                raise InputError(f"every pixel of the map {name!r} is masked or UNSEEN")
            counts.update(gaps.sum(axis=0).tolist())
            kept = kept & ~gaps.any(axis=1)
        if not kept.any():
            raise InputError("every pixel is masked; the mask is True where there is data")
        if mask is None and min(counts) < n - kept.sum():
            report_repair(
                f"the maps have different gaps; the {n - kept.sum()} pixels in any are masked"
            )
        for name, array in self.signals.items():
            if (bad := ~np.isfinite(array).reshape(n, -1).all(axis=1) & kept).any():
                raise InputError(
                    f"the map {name!r} is NaN or infinite at {bad.sum()} pixels, first at pixel "
                    f"{bad.argmax()}; mark pixels without data as UNSEEN, or mask them"
                )
            array[~kept] = np.nan
        self.mask = None if kept.all() else kept


def nside_of(n_pixels: int) -> int:
    """The ``nside`` of a map of this length."""
    nside = max(math.isqrt(n_pixels // 12), 1)
    if 12 * nside**2 != n_pixels:
        raise InputError(
            f"a map of {n_pixels} pixels is no HEALPix size: the length must be 12 nside², such as "
            f"{12 * nside**2} or {12 * (nside + 1) ** 2}, with the pixels along the first axis"
        )
    return nside


def _as_mask(mask: Any, n_pixels: int) -> np.ndarray:
    values = as_tensor(mask, "the mask").detach().cpu().numpy()
    if values.shape != (n_pixels,) or not np.isin(values, (0, 1)).all():
        raise InputError(
            f"the mask must hold one True or False for each of the {n_pixels} pixels (got shape "
            f"{values.shape}, {values.dtype}); multiply a tapered mask into the map instead"
        )
    return values.astype(bool)
