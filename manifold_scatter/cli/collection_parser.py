"""The options of the commands that work on many files. Nothing heavy is imported here."""

import argparse
from collections.abc import Callable
from pathlib import Path

Parser = argparse.ArgumentParser


def add_collection_commands(
    command: Callable[[str, str], Parser],
    add_reading: Callable[[Parser], None],
    count: Callable[[str], int],
) -> None:
    """Register ``features``, ``classify`` and ``predict``."""
    features = command("features", "one row of named scattering features per file")
    _add_paths(features)
    features.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        required=True,
        metavar="OUT",
        help="the table (.csv, .parquet, .npz). May be repeated",
    )
    _add_features(features, count, ("moments", "integrals", "normalized"))

    classify = command("classify", "cross-validated accuracy for a folder of labelled shapes")
    classify.add_argument(
        "folder", type=Path, metavar="DIR", help="with one sub-folder per class, or see --labels"
    )
    _add_validation(classify, count)
    _add_features(classify, count, ("moments", "integrals"))

    predict = command("predict", "apply a saved classifier to new files")
    predict.add_argument("model", type=Path, metavar="MODEL", help="from classify --save")
    _add_paths(predict)
    predict.add_argument("-o", "--output", type=Path, metavar="OUT", help="also write a .csv")

    for parser in (features, classify, predict):
        _add_work(parser)
        add_reading(parser)


def _add_paths(parser: Parser) -> None:
    parser.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="files, or folders to search"
    )


def _add_features(parser: Parser, count: Callable[[str], int], readouts: tuple[str, ...]) -> None:
    add = parser.add_argument_group("features").add_argument
    add(
        "--signals",
        "--signal",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        action="extend",
        metavar="A,B",
        help="shapes: intrinsic, extrinsic (the defaults), aligned, regional, curvature, hks, wks, "
        "shot, shot:RADIUS; graphs: constant, log_degree, clustering (the defaults), degree, "
        "eccentricity, triangles; or any that the files hold, also as one_hot:NAME",
    )
    add("--order", type=int, choices=range(4), help="of the longest paths (default: 2)")
    add("--n-scales", type=count, metavar="N", help="dyadic scales (default: 8; on graphs 5)")
    add("--kind", choices=("spatial", "spectral"), help="of the wavelets (default: spatial)")
    add("--readout", choices=readouts, help="(default: moments, which ignore a shape's size)")
    add("--truncate", type=count, metavar="K", help="use only the lowest K modes: inexact")
    add("--dtype", choices=("float32", "float64"), help="(default: float64)")


def _add_validation(parser: Parser, count: Callable[[str], int]) -> None:
    group = parser.add_argument_group("labels and folds")
    add = group.add_argument
    add("--labels", type=Path, metavar="TABLE", help="columns file, label and perhaps group")
    add("--label-column", metavar="COLUMN", help="by name, or by number from 1")
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--groups",
        metavar="COLUMN|TABLE",
        help="files of one group, such as a subject, are held out together",
    )
    either(
        "--group-pattern",
        metavar="REGEX",
        help=r"take the group from the path under DIR, as in 'subject(\d+)'",
    )
    add("--folds", type=count, default=5, metavar="N", help="(default: 5)")
    add("--runs", type=count, default=5, metavar="N", help="each with other folds (default: 5)")
    add("--seed", type=int, default=0, help="of the first run (default: 0)")
    add = parser.add_argument_group("results").add_argument
    add("--json", type=Path, metavar="FILE", help="the accuracies")
    add("--confusion", type=Path, metavar="FILE", help="the matrix (.csv, .png, .pdf, .svg)")
    add("--predictions", type=Path, metavar="FILE", help="each file's label while held out (.csv)")
    add("--save", type=Path, metavar="MODEL", help="the classifier, trained on all files (.npz)")


def _add_work(parser: Parser) -> None:
    group = parser.add_argument_group("work")
    either = group.add_mutually_exclusive_group().add_argument
    either("-j", "--jobs", type=int, metavar="N", help="worker processes (default: every core)")
    either("--scheduler", metavar="ADDRESS", help="work on this Dask cluster")
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--cache",
        type=Path,
        metavar="DIR",
        help="where rows are kept (default: under $MANIFOLD_SCATTER_CACHE or the user's cache)",
    )
    either("--no-cache", action="store_true", help="neither read nor keep rows")
    group.add_argument("--device", help="cpu (default) or cuda")
