"""Timing and reporting shared by the benchmarks."""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def median_time(job, repeats=5, budget=20.0):
    """Median seconds of `job()` and its last result. Repeats stop after `budget` seconds."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < budget:
        result = None  # frees the previous result before the next run
        time.sleep(0.1)  # lets the last library's idle threads stop spinning
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def _with_peak_memory(job, arguments):
    result = job(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak / (1e9 if sys.platform == "darwin" else 1e6)


def in_fresh_process(job, *arguments):
    """The result of `job(*arguments)` in a new interpreter, and its peak memory in GB."""
    # A fork server's children do not inherit this process's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak_memory, job, arguments).result()


def data_folder():
    """The folder of real data sets, or None."""
    folder = os.environ.get("MANIFOLD_SCATTER_DATA")
    return Path(folder) if folder else None


class Table:
    """A Markdown table that is printed row by row."""

    def __init__(self, *headings):
        print()
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells):
        texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("| " + " | ".join(texts) + " |", flush=True)
