"""``manifold-scatter features``."""

from argparse import Namespace
from tempfile import TemporaryFile

from ..io.collections import as_text, find_files
from ..io.feature_tables import TABLE_SUFFIXES, RowFile, check_table_format, write_features
from ..progress import task
from .collection import fit_features, gather_rows
from .outputs import check_targets
from .printing import one_line


def run(options: Namespace) -> list[str]:
    files = find_files(options.paths)
    check_targets(((path, TABLE_SUFFIXES) for path in options.output), files)
    for path in options.output:
        check_table_format(path)
    features = fit_features(options, files)
    columns = features.get_feature_names_out().tolist()
    # The rows wait beside the output, since the temporary folder may be small or in memory.
    beside = next(folder for folder in options.output[0].absolute().parents if folder.is_dir())
    with TemporaryFile(dir=beside) as scratch:
        rows = RowFile(scratch, len(columns))
        summary = gather_rows(options, features, files, rows.add)
        names = [as_text(files[place]) for place in rows.places]
        for path in options.output:
            with task(f"Writing {path.name}"):
                write_features(path, names, columns, rows, features.settings())
    found = f"{len(columns):,} features of {', '.join(features.signals_)}: {summary}"
    return list(map(one_line, [found, *(f"wrote {path}" for path in options.output)]))
