"""From the options of ``classify`` to the files, their labels and their groups."""

import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ..domains.repairs import counted
from ..errors import InputError, report_repair
from ..io.collections import as_text
from ..io.labels import GROUP_WORDS, LABEL_WORDS, FileTable

Cells = Sequence[str | None]


def group_table(options: Namespace) -> Path | None:
    """The table that ``--groups`` names, unless it names a column of the labels' table."""
    if options.groups and (options.labels is None or Path(options.groups).is_file()):
        return Path(options.groups)
    return None


def label_files(
    options: Namespace, files: Sequence[Path]
) -> tuple[list[Path], list[str], list[str] | None]:
    """The files that have a label, those labels, and their groups if there are any."""
    places = [as_text(file.relative_to(options.folder)) for file in files]
    table = options.labels and FileTable(options.labels, options.folder, files)
    if table:
        labels = table.values(table.column(options.label_column, LABEL_WORDS, "--label-column"))
    elif options.label_column:
        raise InputError("--label-column needs --labels")
    else:
        labels = [place.partition("/")[0] if "/" in place else None for place in places]
    kept = [index for index, label in enumerate(labels) if label is not None]
    if not kept:
        raise InputError(
            f"{options.folder}: no file has a label; put each class in a sub-folder, or pass "
            "--labels with a table of files and labels"
        )
    if len(kept) < len(files):
        unlabelled = counted(len(files) - len(kept), "file")
        report_repair(f"left out {unlabelled} without a label, such as {files[labels.index(None)]}")
    groups = _groups(options, files, places, table)
    if groups and (lost := [files[index] for index in kept if groups[index] is None]):
        raise InputError(f"{lost[0]} has no group; with groups, every labelled file needs one")
    return (
        [files[index] for index in kept],
        [str(labels[index]) for index in kept],
        None if groups is None else [str(groups[index]) for index in kept],
    )


def _groups(
    options: Namespace, files: Sequence[Path], places: Sequence[str], labels: FileTable | None
) -> Cells | None:
    if options.group_pattern:
        try:
            pattern = re.compile(options.group_pattern)
        except re.error as error:
            raise InputError(f"--group-pattern is not a regular expression: {error}") from None
        matches = map(pattern.search, places)
        return [match and ("/".join(filter(None, match.groups())) or match[0]) for match in matches]
    if path := group_table(options):
        table = FileTable(path, options.folder, files)
        return table.values(table.column(None, GROUP_WORDS, "--labels and --groups"))
    if labels is None:
        return None
    if options.groups:
        return labels.values(labels.column(options.groups, GROUP_WORDS, "--groups"))
    column = labels.find(*GROUP_WORDS)
    # In a study of patients and controls, the column "group" is what is to be predicted.
    is_label = column == labels.column(options.label_column, LABEL_WORDS, "--label-column")
    return None if column is None or is_label else labels.values(column)
