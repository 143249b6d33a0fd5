"""Wavelet banks, the scattering cascade and its read-outs. None of them knows a domain."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
