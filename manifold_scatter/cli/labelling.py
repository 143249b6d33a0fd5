"""From the options of ``classify`` to the files, their labels and their groups."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..domains.repairs import counted
from ..errors import InputError, report_repair
from ..io.collections import as_text
from ..io.labels import GROUP_WORDS, LABEL_WORDS, UNLABELLED, FileTable

Cells = Sequence[str | None]

_SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


class Labelled(NamedTuple):
    """The files that have a label, those labels, any groups, and where both were found."""

    files: list[Path]
    labels: list[str]
    groups: list[str] | None
    sources: str


def group_table(options: Namespace) -> Path | None:
    """The table that ``--groups`` names, unless it names a column of the labels' table."""
    if options.groups and (options.labels is None or Path(options.groups).is_file()):
        return Path(options.groups)
    return None


def label_files(options: Namespace, files: Sequence[Path]) -> Labelled:
    places = [as_text(file.relative_to(options.folder)) for file in files]
    groups, group_source = _groups_apart(options, files, places)
    labels: Cells
    if options.labels:
        table, held = FileTable(options.labels, options.folder, files), None
        if groups is None and options.groups:
            held = table.column(options.groups, GROUP_WORDS, "--groups")
        column = table.column(options.label_column, LABEL_WORDS, "--label-column", exclude=held)
        # In a study of patients and controls, the column "group" is what is to be predicted.
        if groups is None and held is None and table.find(*GROUP_WORDS) != column:
            held = table.find(*GROUP_WORDS)
        labels, source = table.values(column), table.title(column)
        if held is not None:
            groups, group_source = table.values(held), table.title(held)
    elif options.label_column:
        raise InputError("--label-column needs --labels")
    else:
        labels, source = _folder_labels(places), "sub-folders"
    kept = [index for index, label in enumerate(labels) if label is not None]
    if not kept:
        raise InputError(
            f"{options.folder}: no file has a label; put each class in a sub-folder, or pass "
            "--labels with a table of files and labels"
        )
    if len(kept) < len(files):
        unlabelled = counted(len(files) - len(kept), "file")
        report_repair(f"left out {unlabelled} without a label, such as {files[labels.index(None)]}")
    if groups and (lost := [files[index] for index in kept if groups[index] is None]):
        raise InputError(f"{lost[0]} has no group; with groups, every labelled file needs one")
    return Labelled(
        [files[index] for index in kept],
        [str(labels[index]) for index in kept],
        None if groups is None else [str(groups[index]) for index in kept],
        f"labels from {source}" + (f", groups from {group_source}" if groups else ""),
    )


def _folder_labels(places: Sequence[str]) -> Cells:
    """Each file's first sub-folder, or its second if the first ones are a data set's splits."""
    folders = [place.split("/")[:-1] for place in places]
    tops = {path[0] for path in folders if path and path[0].lower() not in UNLABELLED}
    if tops and all(top.lower() in _SPLITS for top in tops):
        report_repair(f"{', '.join(sorted(tops))}: pooled, and labelled by the folders inside")
        folders = [path[1:] if path and path[0] in tops else [] for path in folders]
    return [path[0] if path and path[0].lower() not in UNLABELLED else None for path in folders]


def _groups_apart(
    options: Namespace, files: Sequence[Path], places: Sequence[str]
) -> tuple[Cells | None, str]:
    """Groups that do not come from the labels' table, and their source."""
    if options.group_pattern:
        try:
            pattern = re.compile(options.group_pattern)
        except re.error as error:
            raise InputError(f"--group-pattern is not a regular expression: {error}") from None
        matches = map(pattern.search, places)
        found = [m and ("/".join(filter(None, m.groups())) or m[0]) for m in matches]
        return found, "the paths"
    if path := group_table(options):
        table = FileTable(path, options.folder, files)
        column = table.column(None, GROUP_WORDS, "--labels and --groups")
        return table.values(column), f"{table.title(column)} of {path.name}"
    return None, ""
