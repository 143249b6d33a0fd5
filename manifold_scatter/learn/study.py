"""What every study script shares: its arguments, its table, its JSON file and its cache."""

import argparse
import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..datasets.download import DATA_VARIABLE
from ..errors import InputError
from ..io.atomic import atomic_path
from ..progress import show_progress

Arrays = TypeVar("Arrays", np.ndarray, dict[str, np.ndarray])

_CACHE_FORMAT = 1


def result_row(dataset: str, method: str, metric: str, scores: Any) -> dict[str, Any]:
    """One row of a results file, from the scores of the runs or folds."""
    values = np.atleast_1d(np.asarray(scores, dtype=np.float64))
    return {
        "dataset": dataset.lower(),
        "method": method.lower(),
        "metric": metric.lower(),
        "mean": float(values.mean()),
        "std": float(values.std()),
        "runs": values.size,
    }


def write_rows(path: str | os.PathLike[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Write ``{"rows": [...]}``, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps({"rows": list(rows)}, indent=2) + "\n", encoding="utf-8")


class Study:
    """A script that reproduces published results.

    Add the script's own options to ``parser``, then call :meth:`run` with a function that reads
    ``args`` and calls :meth:`report` for each result.

    Parameters
    ----------
    description : str
    datasets, methods : sequence of str, optional
        The lower-case choices of ``--datasets`` and ``--methods``. All methods run by default.
        ``args.datasets`` is None by default, since what can run depends on the data at hand.
    runs : int, optional
        The default of ``--runs``; without it there is no such option.
    aliases : mapping, optional
        Other names that users may type for a data set or a method.
    """

    def __init__(
        self,
        description: str | None,
        *,
        datasets: Sequence[str] = (),
        methods: Sequence[str] = (),
        runs: int | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.parser = _Parser(description=description)
        add = self.parser.add_argument
        add("--data", metavar="DIR", help=f"the data folder (default: ${DATA_VARIABLE})")
        add("--download", action="store_true", help="fetch data that is not at hand")
        self._choices = {"datasets": list(datasets), "methods": list(methods)}
        for option, choices in self._choices.items():
            if choices:
                add(f"--{option}", nargs="+", metavar="NAME", help=", ".join(choices))
        if runs is not None:
            add("--runs", type=int, default=runs, help=f"runs per result (default: {runs})")
        add("--seed", type=int, default=0, help="the first random seed (default: 0)")
        add("--device", default="cpu", help="cpu or cuda (default: cpu)")
        add("--json", type=Path, metavar="FILE", help="also write the table to this file")
        add("--cache", type=Path, metavar="DIR", help="keep finished steps here, and resume")
        self._aliases = aliases or {}
        self.args = argparse.Namespace()
        self.rows: list[dict[str, Any]] = []
        self._lines: list[list[str]] = []

    def run(self, main: Callable[["Study"], None], argv: Sequence[str] | None = None) -> None:
        """Parse the arguments, call ``main(self)`` and print the table. Errors take one line."""
        try:
            self._parse(argv)
            with show_progress():
                main(self)
            if self.args.json:
                write_rows(self.args.json, self.rows)
        except InputError as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt:
            sys.exit(130)
        finally:
            self._print_table()

    def note(self, message: str) -> None:
        """Tell the user something, apart from the table."""
        print(message, file=sys.stderr, flush=True)

    def report(
        self,
        dataset: str,
        method: str,
        scores: Any,
        *,
        metric: str = "accuracy",
        published: float | None = None,
    ) -> None:
        """Record the runs' scores. They and ``published`` are rates from 0 to 1."""
        row = result_row(dataset, method, metric, scores)
        ours = f"{100 * row['mean']:.2f} ± {100 * row['std']:.2f}"
        self.rows.append(row)
        self._add_line(dataset, method, metric, ours, str(row["runs"]), published)
        self.note(f"{row['dataset']}, {row['method']}: {metric} {ours}")
        if self.args.json:  # an interrupted study keeps what it had finished
            write_rows(self.args.json, self.rows)

    def skip(
        self, dataset: str, method: str, *, metric: str = "accuracy", published: float | None = None
    ) -> None:
        """Mark a result as not run. It appears in the table and not in the JSON file."""
        self._add_line(dataset, method, metric, "not run", "", published)

    def cached(self, name: str, settings: Any, compute: Callable[[], Arrays]) -> Arrays:
        """``compute()``, an array or a dict of arrays, kept under ``--cache`` if that is given.

        ``settings`` holds whatever the result depends on, the seed included, as JSON values.
        """
        if self.args.cache is None:
            return compute()
        key = json.dumps([_CACHE_FORMAT, name, settings, self.args.data], sort_keys=True)
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        path = self.args.cache / f"{re.sub('[^A-Za-z0-9]+', '-', name)}-{digest}.npz"
        if path.is_file():
            with np.load(path) as stored:
                return stored["arr_0"] if stored.files == ["arr_0"] else dict(stored)  # type: ignore[return-value]
        result = compute()
        arrays: dict[str, Any] = result if isinstance(result, dict) else {"arr_0": result}
        with atomic_path(path) as scratch:
            np.savez(scratch, **arrays)
        return result

    def _parse(self, argv: Sequence[str] | None) -> None:
        args = self.args = self.parser.parse_args(argv)
        for option, choices in self._choices.items():
            given = ",".join(getattr(args, option, None) or ()).lower()
            typed = filter(None, map(str.strip, given.split(",")))
            names = list(dict.fromkeys(self._aliases.get(name, name) for name in typed))
            if unknown := [name for name in names if name not in choices]:
                raise InputError(f"--{option}: {unknown[0]!r} is not one of {', '.join(choices)}")
            setattr(args, option, names or (choices if option == "methods" else None))
        if getattr(args, "runs", 1) < 1 or args.seed < 0:
            raise InputError("--runs must be positive and --seed must not be negative")
        args.data = args.data or os.environ.get(DATA_VARIABLE) or None
        if args.data and not Path(args.data).expanduser().is_dir():
            raise InputError(f"{args.data}: the data folder does not exist")
        if args.json and args.json.is_dir():
            raise InputError(f"{args.json}: --json needs a file, not a folder")
        if args.device != "cpu":
            from ..operators.signals import resolve_device

            resolve_device(args.device)

    def _add_line(
        self, dataset: str, method: str, metric: str, ours: str, runs: str, published: float | None
    ) -> None:
        theirs = "" if published is None else f"{100 * published:.2f}"
        self._lines.append([dataset.lower(), method.lower(), metric, ours, runs, theirs])

    def _print_table(self) -> None:
        if not self._lines:
            return
        lines = [["dataset", "method", "metric", "ours, %", "runs", "published, %"], *self._lines]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        for line in lines:
            print("| " + " | ".join(map(str.ljust, line, widths)) + " |")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise InputError(message)
