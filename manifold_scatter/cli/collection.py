"""What ``features``, ``classify`` and ``predict`` share: from options and files to rows."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.download import cache_folder
from ..domains.repairs import counted
from ..errors import InputError
from ..jit import thread_count
from ..learn.features import ScatteringFeatures
from ..memory import available_memory
from .inputs import READING_OPTIONS, given
from .outputs import check_folder

# Fewer files than this are done sooner with all threads on one at a time.
_FEW_FILES = 4
_BYTES_PER_WORKER = 500_000_000


def work_options(options: Namespace, files: Sequence[Path]) -> dict[str, Any]:
    """The arguments of :class:`ScatteringFeatures` that leave its settings alone."""
    reading = given(options, *READING_OPTIONS)
    cache = None if options.no_cache else options.cache or cache_folder() / "features"
    if cache:
        try:
            check_folder(cache)
        except InputError as error:
            raise InputError(f"{error}; name another --cache, or pass --no-cache") from None
    jobs = options.jobs
    if jobs is None and len(files) >= _FEW_FILES and _is_on_cpu(options.device):
        jobs = max(min(thread_count(), len(files), available_memory() // _BYTES_PER_WORKER), 1)
    return {
        "reading": reading | {"kind": options.domain},
        "n_jobs": jobs,
        "cache": cache,
        **given(options, "scheduler", "device"),
    }


def fit_features(options: Namespace, files: Sequence[Path]) -> ScatteringFeatures:
    """The transformer, fitted to the commonest kind of file, so that a stray one does not rule."""
    settings = given(
        options, "signals", "order", "n_scales", "kind", "readout", "truncate", "dtype"
    )
    counts = Counter(file.suffix.lower() for file in files)
    ranked = sorted(files, key=lambda file: -counts[file.suffix.lower()])
    return ScatteringFeatures(**settings, **work_options(options, files)).fit(ranked, skip_bad=True)


def gather_rows(
    options: Namespace,
    features: ScatteringFeatures,
    files: Sequence[Path],
    keep: Callable[[int, np.ndarray], None],
) -> str:
    """Hand each row to ``keep``, and sum up. Bad files go to ``options.failures``, in order."""
    fork = sys.platform == "linux" and _is_on_cpu(options.device)
    failures, n_cached = {}, 0
    with closing(features.outcomes(files, fork=fork)) as outcomes:
        for outcome in outcomes:
            if outcome.row is not None:
                keep(outcome.place, outcome.row)
                n_cached += outcome.was_cached
            elif isinstance(outcome.error, InputError):
                failures[outcome.place] = str(outcome.error)
            else:
                failures[outcome.place] = f"{files[outcome.place]}: {outcome.error!r}"
    options.failures = [failures[place] for place in sorted(failures)]
    if len(failures) == len(files):
        raise InputError(options.failures.pop(0))
    summary = f"{counted(len(files) - len(failures), 'file')}, {n_cached:,} from the cache"
    return summary + (f"; {len(failures):,} more failed" if failures else "")


def _is_on_cpu(device: str | None) -> bool:
    return device in (None, "cpu")
