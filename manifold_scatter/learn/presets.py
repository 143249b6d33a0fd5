"""The published features of meshes."""

from collections.abc import Sequence
from typing import Any

from ..transforms.readouts import Moments
from ..transforms.scattering import Scattering
from ..transforms.wavelets import Wavelets
from .features import ScatteringFeatures

_OCTAVES = range(-11, 1)


def shot_scattering(
    radii: Sequence[float] = (0.1,), *, truncate: int | None = 512, **options: Any
) -> ScatteringFeatures:
    """SHOT scattered as by Perlmutter, Gao, Wolf and Hirn (2020): 79 paths × 352 for each radius.

    The filters are ``√(exp(−2^j λ) − exp(−2^(j+1) λ))`` for ``j = −11..0``, in square metres, so
    they suit people measured in metres. Each path is integrated over the surface. As published,
    the basis is truncated to 512 modes and there is no high-pass; ``truncate=None`` gives the
    exact filters. The work is in float32. ``options`` go to :class:`ScatteringFeatures`.
    """
    times = [2.0**octave for octave in (*_OCTAVES, _OCTAVES.stop)]
    scattering = Scattering(
        Wavelets(times, "spectral"), bands=range(1, len(times)), readout=Moments([1], mean=False)
    )
    signals = [f"shot:{radius:g}" for radius in radii]
    options.setdefault("dtype", "float32")
    return ScatteringFeatures(signals, scattering=scattering, truncate=truncate, **options)
