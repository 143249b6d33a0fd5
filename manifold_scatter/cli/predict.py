"""``manifold-scatter predict``."""

from argparse import Namespace

import numpy as np

from ..io.collections import as_text, find_files
from ..io.spreadsheet import write_csv
from ..learn.shape_classifier import ShapeClassifier
from .collection import gather_rows, work_options
from .outputs import check_targets
from .printing import one_line


def run(options: Namespace) -> list[str]:
    files = find_files(options.paths)
    check_targets([(options.output, (".csv",))], [*files, options.model])
    classifier = ShapeClassifier.load(options.model, **work_options(options, files))
    labels: dict[int, str] = {}

    def classify(place: int, row: np.ndarray) -> None:
        labels[place] = str(classifier.predict_table(row[None])[0])

    gather_rows(options, classifier.features_, files, classify)
    found = [(as_text(files[place]), labels[place]) for place in sorted(labels)]
    if options.output:
        write_csv(options.output, ["file", "label"], [f for f, _ in found], np.array(found)[:, 1:])
    return ["\t".join(map(one_line, pair)) for pair in found]
