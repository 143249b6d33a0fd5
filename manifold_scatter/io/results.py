"""Stored spectra and coefficients: plain ``.npz`` files that remember their geometry."""

import hashlib
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .archives import read_arrays, write_arrays

if TYPE_CHECKING:
    from ..operators.base import Spectrum

FORMAT_VERSION = 1

_RECORD = ("format_version", "content", "geometry", "settings")


def fingerprint(domain: Any) -> str:
    """A SHA-256 digest of a domain's geometry and numbering, the same on every platform."""
    if domain is None:
        return ""
    digest = hashlib.sha256()
    for array in map(np.asarray, domain.fingerprint_arrays()):
        digest.update(repr(array.shape).encode())
        digest.update(
            np.ascontiguousarray(array, "<f8" if array.dtype.kind == "f" else "<i8").tobytes()
        )
    return digest.hexdigest()


def save_spectrum(
    path: str | os.PathLike[str],
    spectrum: "Spectrum",
    domain: Any,
    *,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Store ``values``, ``vectors`` and ``residuals``, and ``settings`` such as the boundary."""
    if len(spectrum.vectors) != domain.n_points:
        raise InputError(
            f"the eigenvectors have {len(spectrum.vectors)} rows, but the domain has "
            f"{domain.n_points} points"
        )
    save_arrays(path, "spectrum", vars(spectrum), domain, settings)


def load_spectrum(
    path: str | os.PathLike[str], domain: Any, *, settings: Mapping[str, Any] | None = None
) -> "Spectrum":
    """A stored spectrum, if it belongs to ``domain`` and, where given, to these ``settings``."""
    from ..operators.base import Spectrum

    arrays = load_arrays(path, "spectrum", domain, settings)
    values, vectors, residuals = (
        arrays.get(name, np.zeros(())) for name in ("values", "vectors", "residuals")
    )
    if vectors.shape != (domain.n_points, values.size) or residuals.shape != values.shape:
        raise InputError(f"{path}: damaged: its values, vectors and residuals do not go together")
    return Spectrum(values, vectors, residuals)


def save_coefficients(
    path: str | os.PathLike[str],
    arrays: Mapping[str, Any],
    domain: Any,
    *,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Store named arrays of numbers or text, such as ``{"bands": bands, "times": times}``."""
    save_arrays(path, "coefficients", arrays, domain, settings)


def load_coefficients(
    path: str | os.PathLike[str], domain: Any, *, settings: Mapping[str, Any] | None = None
) -> dict[str, np.ndarray]:
    """The stored arrays, if they belong to ``domain`` and, where given, to these ``settings``."""
    return load_arrays(path, "coefficients", domain, settings)


def save_arrays(
    path: str | os.PathLike[str],
    content: str,
    arrays: Mapping[str, Any],
    domain: Any,
    settings: Mapping[str, Any] | None,
) -> None:
    """Store arrays as a kind of ``content``. ``domain`` is None if they belong to none."""
    if taken := set(arrays) & set(_RECORD):
        raise InputError(f"the name {taken.pop()!r} is reserved; call the array something else")
    record = FORMAT_VERSION, content, fingerprint(domain), _as_json(settings)
    entries = dict(zip(_RECORD, record, strict=True))
    if getattr(domain, "labels", None) is not None:
        entries["labels"] = list(map(str, domain.labels))
    write_arrays(path, entries | dict(arrays))


def load_arrays(
    path: str | os.PathLike[str], content: str, domain: Any, settings: Mapping[str, Any] | None
) -> dict[str, np.ndarray]:
    """What :func:`save_arrays` stored, if its record matches the arguments."""
    arrays = read_arrays(path)
    version, stored, geometry, used = (str(arrays.pop(name, "")) for name in _RECORD)
    if not version:
        raise InputError(f"{path}: not a result stored by manifold-scatter")
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path}: format version {version[:20]}; only {FORMAT_VERSION} can be read"
        )
    if stored != content:
        raise InputError(f"{path}: holds {stored[:20]!r}, not {content!r}")
    if geometry != fingerprint(domain):
        raise InputError(f"{path}: was computed on a different geometry; compute it again")
    if settings is not None and used != _as_json(settings):
        raise InputError(f"{path}: was computed with the settings {used}, not {_as_json(settings)}")
    return arrays


def _as_json(settings: Mapping[str, Any] | None) -> str:
    return json.dumps(dict(settings or {}), sort_keys=True, default=_describe)


def _describe(value: Any) -> Any:
    """An array, such as a mask, by its digest."""
    if isinstance(value, np.ndarray):
        return f"sha256:{hashlib.sha256(value.tobytes()).hexdigest()}"
    return value.item() if isinstance(value, np.generic) else str(value)
