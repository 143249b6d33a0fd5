"""A panel's colours: diverging and centred on zero, with limits of its own."""

from dataclasses import dataclass
from functools import cached_property

import matplotlib
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap

MISSING_COLOUR = "#5c5f55"

# Zero is off-white, so that shading still shows the shape against a white page.
_DIVERGING = LinearSegmentedColormap.from_list(
    "diverging",
    ["#10306e", "#2468b4", "#7db4dc", "#ebe9e4", "#f5ae6e", "#d9482b", "#7d0a20"],
    N=2049,
)
_SHADES = 4095
_MILD_EMPHASIS = 1.7
_TOWERING = 10


@dataclass(frozen=True)
class Panel:
    """One signal, ``(n,)`` with NaN where there is no data, and how to colour it.

    An ``emphasis`` above one strengthens the colours of small values, such as a wavelet's rim.
    It bends the colour map, and the scale beside it stays linear.
    """

    title: str
    values: np.ndarray
    emphasis: float = 1.0
    cmap: str | Colormap | None = None

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Symmetric about zero, unless all values lie far to one side and would look alike."""
        finite = self.values[np.isfinite(self.values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        largest = max(-low, high) or 1.0
        if 1e-4 < (high - low) / largest < 0.75:
            return low, high
        return -largest, largest

    @cached_property
    def colormap(self) -> Colormap:
        ramp = np.linspace(-1, 1, _SHADES)
        if self.limits[0] == -self.limits[1]:
            # The offset keeps the first shades beside zero close to it.
            bent = (abs(ramp) + 1e-3) ** (1 / self.emphasis)
            base, ramp = self.cmap or _DIVERGING, np.sign(ramp) * (bent - bent.min()) / np.ptp(bent)
        else:
            base = self.cmap or "viridis"
        shades = matplotlib.colormaps.get_cmap(base)((ramp + 1) / 2)
        return ListedColormap(shades).with_extremes(bad=MISSING_COLOUR)

    @property
    def fractions(self) -> np.ndarray:
        """Each value's place between the limits, from 0 to 1."""
        low, high = self.limits
        return (self.values - low) / (high - low)


def wavelet_emphasis(values: np.ndarray) -> float:
    """Mild, unless a few points tower over the rest, as a source does in the finest band."""
    magnitudes = np.sort(abs(np.nan_to_num(values)))[-_TOWERING:]
    if len(values) < 10 * _TOWERING or magnitudes[0] <= 1e-4 * magnitudes[-1]:
        return _MILD_EMPHASIS
    # The exponent that gives the next points 40% of full colour.
    return float(np.clip(np.log(magnitudes[0] / magnitudes[-1]) / np.log(0.4), _MILD_EMPHASIS, 4))
