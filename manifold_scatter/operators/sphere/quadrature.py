"""A Gauss-Legendre grid, with transforms for fields of any spin."""

import math

import numpy as np
import scipy.special
import torch
from torch import Tensor

from ...memory import require_memory
from .rings import natural_modes


class GaussGrid:
    """The sphere's :class:`~manifold_scatter.operators.harmonic.Quadrature` up to ``degree``.

    The real harmonic ``(l, m)`` of spin ``s`` is ``α(θ) w_m(φ) + i β(θ) w_−m(φ)``, where ``w_m`` is
    ``cos mφ``, or ``sin |m|φ`` for negative ``m``, and ``α ± β`` are Wigner's ``d^l_{±m,−s}``.
    """

    @torch.inference_mode(False)
    def __init__(self, degree: int) -> None:
        heights, ring_weights = scipy.special.roots_legendre(3 * degree // 2 + 1)
        self._heights, self._n_longitudes = heights, 3 * degree + 1
        self.weights = torch.from_numpy(
            np.repeat(2 * np.pi * ring_weights / self._n_longitudes, self._n_longitudes)
        )
        self._kept: dict[tuple[int, int, torch.device, torch.dtype], tuple[Tensor, ...]] = {}

    def synthesise(self, coefficients: Tensor, spin: int = 0) -> Tensor:
        *leading, n_modes = coefficients.shape
        profiles, waves, slots, _ = self._tables(math.isqrt(n_modes) - 1, spin, coefficients)
        n_parts, n_orders, n_degrees, _ = profiles.shape
        flat = coefficients.reshape(-1, n_modes)
        padded = flat.new_zeros(n_orders * n_degrees, len(flat)).index_copy_(0, slots, flat.T)
        phases = padded.view(n_orders, n_degrees, -1).mT @ profiles
        return (phases.flatten(2).mT @ waves).view(n_parts, *leading, -1)

    def gradient(self, coefficients: Tensor) -> Tensor:
        degrees = natural_modes(math.isqrt(coefficients.shape[-1]) - 1)[0]
        slopes = torch.from_numpy(np.sqrt(degrees * (degrees + 1))).to(coefficients)
        return self.synthesise(coefficients * slopes, spin=1)

    def analyse(self, field: Tensor, degree: int, spin: int = 0) -> Tensor:
        profiles, waves, slots, ring_weights = self._tables(degree, spin, field)
        n_parts, n_orders, _, n_rings = profiles.shape
        rings = field.reshape(n_parts, -1, self._n_longitudes)
        phases = (waves[0] @ rings.mT).view(n_parts, n_orders, -1, n_rings)
        weighted = (profiles * ring_weights).mT
        modes = phases @ weighted[0]
        if spin:  # reversing the orders turns w_m into w_−m
            real, imaginary = phases.flip(1) @ weighted[1]
            modes = modes + torch.stack([imaginary, -real])
        return modes.transpose(1, 2).flatten(2)[..., slots].view(*field.shape[:-1], -1)

    @torch.inference_mode(False)
    def _tables(self, degree: int, spin: int, like: Tensor) -> tuple[Tensor, ...]:
        """``α, β`` by ``(m, l, ring)``; ``w_m, w_−m``; each mode's ``(m, l)``; ring weights."""
        key = degree, spin, like.device, like.dtype
        if key not in self._kept:
            shape = 2 * degree + 1, degree + 1, len(self._heights)
            require_memory(80 * math.prod(shape), f"harmonics up to degree {degree}", "lower it")
            degrees, orders = natural_modes(degree)
            ahead = _wigner(degrees, abs(orders), -spin, self._heights)
            behind = (
                _wigner(degrees, -abs(orders), -spin, self._heights) * (-1.0) ** orders[:, None]
            )
            norms = np.sqrt((2 * degrees + 1) / (8 * np.pi) / (1 + (orders == 0)))[:, None]
            profiles = np.zeros((2, *shape))
            profiles[:, orders + degree, degrees] = norms * np.stack(
                [ahead + behind, np.sign(orders)[:, None] * (ahead - behind)]
            )
            longitudes = np.linspace(0, 2 * np.pi, self._n_longitudes, endpoint=False)
            signed = np.arange(-degree, degree + 1)[:, None]
            waves = np.where(signed < 0, -np.sin(signed * longitudes), np.cos(signed * longitudes))
            n_parts = 2 if spin else 1
            self._kept[key] = (
                torch.from_numpy(profiles[:n_parts]).to(like),
                torch.from_numpy(np.stack([waves, waves[::-1]])[:n_parts]).to(like),
                torch.from_numpy((orders + degree) * (degree + 1) + degrees).to(like.device),
                self.weights[:: self._n_longitudes].to(like),
            )
        return self._kept[key]


def _wigner(degrees: np.ndarray, orders: np.ndarray, other: int, heights: np.ndarray) -> np.ndarray:
    """``d^l_{m, other}(θ)`` by Jacobi polynomials, ``(modes, rings)``; zero below ``|other|``."""
    a, b = abs(orders - other)[:, None], abs(orders + other)[:, None]
    steps = degrees[:, None] - (a + b) // 2
    k, log_factorial = steps.clip(0), lambda n: scipy.special.gammaln(n + 1)
    logs = log_factorial(k) + log_factorial(k + a + b) - log_factorial(k + a) - log_factorial(k + b)
    envelope = np.exp((logs + a * np.log((1 - heights) / 2) + b * np.log((1 + heights) / 2)) / 2)
    signs = (-1.0) ** (orders - other).clip(0)[:, None] * (steps >= 0)
    return signs * envelope * scipy.special.eval_jacobi(k, a, b, heights)
