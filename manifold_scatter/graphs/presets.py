"""Scattering transforms as they were published."""

from ..transforms.readouts import NormalizedMoments
from ..transforms.scattering import Scattering
from ..transforms.wavelets import Wavelets


def geometric_scattering(*, normalized: bool = True) -> Scattering:
    """The features of GS-SVM (Gao, Wolf and Hirn, 2019): 16 paths, 4 moments each.

    The wavelets are ``P^(2^(j−1)) − P^(2^j)`` for ``j = 1..5``, without ``I − P`` or a low-pass.
    The moments are mean, variance, sample skewness and excess kurtosis, or with
    ``normalized=False`` the sums of ``|U|^q``.
    """
    readout = NormalizedMoments(sample_skew=True) if normalized else "integrals"
    return Scattering(Wavelets(n_scales=6), order=2, bands=range(1, 6), readout=readout)


def blis(n_scales: int = 5, order: int = 3, kind: str = "spatial") -> Scattering:
    """Bi-Lipschitz scattering: every filter follows every other, and both signs are kept.

    Order ``m`` has ``(2 n_scales + 2)^m`` paths, pooled by the sums of their powers.
    """
    return Scattering(
        Wavelets(kind=kind, n_scales=n_scales),
        order,
        readout="integrals",
        paths="all",
        bands=range(n_scales + 1),
        nonlinearity="blis",
    )
