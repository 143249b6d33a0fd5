"""The rows of a collection as they become ready: read, looked up, batched and computed."""

import copy
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..domains.graph import Graph
from ..errors import InputError
from ..progress import task
from .cache import FEATURES_VERSION, FeatureCache
from .items import about
from .workers import open_pool

if TYPE_CHECKING:
    from .features import ScatteringFeatures

# Nodes and edges of the graphs that are scattered in one call.
_BATCH_SIZE = 1 << 20
_BATCH_SIZE_OF_WORKERS = 1 << 16
_DEATH = "its worker died, perhaps for lack of memory"

# A row and the repairs that its item needed, or what went wrong.
_Result = tuple[np.ndarray, Sequence[str]] | Exception


@dataclass(frozen=True)
class Outcome:
    """What became of the item at ``place``: its ``row``, or an ``error`` that names it."""

    place: int
    row: np.ndarray | None = None
    error: Exception | None = None
    was_cached: bool = False


Outcomes = Generator[Outcome, None, None]


@dataclass(frozen=True)
class _Entry:
    place: int
    domain: Any
    key: str


def outcomes(features: "ScatteringFeatures", items: Sequence[Any], fork: bool) -> Outcomes:
    """See :meth:`ScatteringFeatures.outcomes`."""
    with task("Features", len(items)) as advance, closing(_run(features, items, fork)) as found:
        for outcome in found:
            advance(1)
            yield outcome


def _run(features: "ScatteringFeatures", items: Sequence[Any], fork: bool) -> Outcomes:
    cache = None if features.cache is None else FeatureCache(features.cache, features.settings())
    portable = copy.copy(features).set_params(scheduler=None)
    job = partial(_compute, portable, FEATURES_VERSION)
    is_local = features.scheduler is None and features.n_jobs in (None, 1)
    room = (_BATCH_SIZE if is_local else _BATCH_SIZE_OF_WORKERS) * features.may_batch

    def finish(entry: _Entry, result: _Result, was_cached: bool = False) -> Outcome:
        if isinstance(result, Exception):
            return Outcome(entry.place, error=about(items[entry.place], entry.place, result))
        if cache and not was_cached:
            cache.put(entry.key, *result)
        if result[1]:
            entry.domain.repairs.report(result[1])
        return Outcome(entry.place, result[0], was_cached=was_cached)

    def collect(done: Iterable[tuple[list[_Entry], list[_Result] | None]]) -> Iterator[Outcome]:
        for entries, results in done:
            yield from map(finish, entries, results or [InputError(_DEATH)] * len(entries))

    with closing(open_pool(job, features.n_jobs, features.scheduler, fork=fork)) as pool:

        def submit(entries: list[_Entry]) -> Iterator[Outcome]:
            return collect(pool.submit(entries, [entry.domain for entry in entries]))

        batch: list[_Entry] = []
        size = 0
        for place, item in enumerate(items):
            try:
                domain = features.read(item)
            except Exception as error:
                yield Outcome(place, error=about(item, place, error))
                continue
            entry = _Entry(place, domain, cache.key(domain) if cache else "")
            if cache and (stored := cache.get(entry.key)):
                yield finish(entry, stored, was_cached=True)
                continue
            if batch and domain.signals.keys() != batch[0].domain.signals.keys():
                yield from submit(batch)
                batch, size = [], 0
            batch.append(entry)
            size += len(domain.adjacency.indptr) + len(domain.adjacency.data) if room else 0
            if size >= room:
                yield from submit(batch)
                batch, size = [], 0
        if batch:
            yield from submit(batch)
        yield from collect(pool.drain())


def _compute(features: "ScatteringFeatures", version: int, domains: list[Any]) -> list[_Result]:
    if version != FEATURES_VERSION:
        raise RuntimeError("a worker computes another version of the features")
    try:
        rows = features.scatter(Graph.batch(domains) if len(domains) > 1 else domains[0])
    except Exception as error:
        if len(domains) == 1:
            return [error]
        # One at a time, the culprit shows.
        return [_compute(features, version, [domain])[0] for domain in domains]
    repairs = domains[0].repairs.reported if hasattr(domains[0], "repairs") else ()
    return [(row, repairs) for row in rows]
