"""``manifold-scatter classify``."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from .. import viz
from ..errors import InputError
from ..io.collections import as_text, find_files
from ..io.spreadsheet import write_csv
from ..learn.shape_classifier import ShapeClassifier, check_labels
from ..learn.study import result_row, write_rows
from ..memory import require_memory
from ..viz.formats import IMAGE_SUFFIXES
from .collection import fit_features, gather_rows
from .labelling import group_table, label_files
from .outputs import check_targets
from .printing import one_line

_WIDEST_MATRIX = 20
_MOST_CONFUSIONS = 15


def run(options: Namespace) -> list[str]:
    if not options.folder.is_dir():
        raise InputError(f"{options.folder}: no such folder")
    if options.folds < 3 or options.seed < 0:
        raise InputError("--folds must be three or more, and --seed must not be negative")
    tables = list(filter(None, [options.labels, group_table(options)]))
    found = find_files([options.folder], ignore=tables)
    targets = [
        (options.json, ()),
        (options.confusion, (".csv", *IMAGE_SUFFIXES)),
        (options.predictions, (".csv",)),
        (options.save, ()),
    ]
    check_targets(targets, [*found, *tables])
    files, all_labels, all_groups, sources = label_files(options, found)
    check_labels(all_labels, all_groups, len(files))

    features = fit_features(options, files)
    shape = len(files), len(features.get_feature_names_out())
    require_memory(8 * 8 * shape[0] * shape[1], f"classifying by {shape[1]:,} features")
    table = np.full(shape, np.nan)
    summary = gather_rows(options, features, files, table.__setitem__)
    good = np.flatnonzero(~np.isnan(table[:, 0]))
    labels, groups = np.array(all_labels)[good], all_groups and [all_groups[i] for i in good]
    classifier = ShapeClassifier(n_folds=options.folds, runs=options.runs, seed=options.seed)
    classifier.fit_table(features, table[good], labels, groups)

    _write(options, classifier, [files[place] for place in good], labels)
    held = f"{len(set(groups))} groups, each held out whole" if groups else "no groups"
    sizes, recalls = classifier.confusion_.sum(axis=1), classifier.confusion_.diagonal()
    n_folds = len(classifier.evaluations_[0].scores)
    picks = Counter(c["family"] for run in classifier.evaluations_ for c in run.choices)
    lines = [
        f"{options.folder}: {summary}; {len(sizes)} classes; {held}",
        sources,
        f"accuracy            {_percent(classifier.scores_)} over {options.runs} nested "
        f"{n_folds}-fold cross-validations",
        f"without scattering  {_percent(classifier.descriptor_scores_)}",
        f"mean over classes   {(recalls / sizes).mean():.1%}",
        f"commonest class     {sizes.max() / sizes.sum():.1%}",
        "inner folds chose   "
        + ", ".join(f"{name} ({n} times)" for name, n in picks.most_common()),
        "",
        *_confusion_lines(classifier.confusion_ / options.runs, classifier.classes_.tolist()),
        *(f"wrote {path}" for path, _ in targets if path),
    ]
    return list(map(one_line, lines))


def _write(
    options: Namespace, classifier: ShapeClassifier, files: list[Path], labels: np.ndarray
) -> None:
    classes = classifier.classes_.tolist()
    if options.save:
        classifier.save(options.save)
    if options.json:
        name = as_text(options.folder.resolve().name)
        methods = {"scattering": classifier.scores_, "descriptors": classifier.descriptor_scores_}
        write_rows(options.json, [result_row(name, m, "accuracy", s) for m, s in methods.items()])
    if options.predictions:
        guesses = np.stack([labels, *(run.predictions for run in classifier.evaluations_)], axis=1)
        header = ["file", "label", *(f"run {run + 1}" for run in range(options.runs))]
        write_csv(options.predictions, header, list(map(as_text, files)), guesses)
    if options.confusion and options.confusion.suffix.lower() == ".csv":
        counts = classifier.confusion_ / options.runs
        write_csv(options.confusion, ["true class", *classes], classes, counts)
    elif options.confusion:
        viz.plot_confusion(classifier.confusion_, classes, options.confusion)


def _percent(scores: np.ndarray) -> str:
    return f"{scores.mean():.1%} ± {100 * scores.std():.1f}"


def _confusion_lines(counts: np.ndarray, classes: list[str]) -> list[str]:
    if len(classes) > _WIDEST_MATRIX:
        errors = counts - np.diag(counts.diagonal())
        worst = zip(
            *np.divmod((-errors).argsort(None)[:_MOST_CONFUSIONS], len(classes)), strict=True
        )
        return [
            "commonest confusions, in files per run (--confusion writes the whole matrix):",
            *(
                f"{errors[a, b]:6.1f}  {classes[a]} as {classes[b]}"
                for a, b in worst
                if errors[a, b]
            ),
        ]
    names = [f"{place + 1:2} {name}" for place, name in enumerate(classes)]
    cells = [[f"{round(count, 1):g}" if count else "." for count in row] for row in counts]
    rows = [("", [str(place + 1) for place in range(len(names))]), *zip(names, cells, strict=True)]
    left, width = max(map(len, names)), 2 + max(len(cell) for _, row in rows for cell in row)
    return [
        "confusion matrix, in files per run (rows: true class; columns: predicted):",
        *(name.ljust(left) + "".join(cell.rjust(width) for cell in row) for name, row in rows),
    ]
