"""Classify FAUST's meshes by pose and by person, with and without scattering.

Without the data, built-in synthetic figures stand in for it.
"""

from functools import cache, cached_property, partial

import numpy as np
from scipy.spatial.transform import Rotation

import manifold_scatter as ms
from manifold_scatter import learn
from manifold_scatter.datasets import DataNotFoundError, load_faust, load_figures

SOURCES = ("faust", "faust-remeshed", "synthetic")
TASKS = ("pose", "person")
METHODS = ("shape-dna", "shot", "shot-scattering", "descriptors", "scattering", "best")
PUBLISHED = {("faust-pose", "shot-scattering"): 0.95, ("faust-person", "shot-scattering"): 0.81}
# The radius that was published is not known, so the inner folds choose it.
RADII = (0.05, 0.1, 0.2)
PENALTIES = {"pose": (25, 100, 250, 500), "person": (25, 500)}
GAMMAS = {"pose": (1e-5, 1e-4, 1e-3), "person": (1e-5, 1e-4)}
CHUNK = 10


def scrambled(mesh, rng):
    """The mesh, randomly rotated and renumbered."""
    order = rng.permutation(mesh.n_points)
    vertices = Rotation.random(rng=rng).apply(mesh.vertices[order])
    return ms.Mesh(vertices, rng.permutation(order.argsort()[mesh.faces]))


class Collection:
    """One set of meshes, and its tables of features as they are asked for."""

    def __init__(self, study, source):
        self.study, self.source, args = study, source, study.args
        if source == "synthetic":
            self.shapes = load_figures(spacing=0.035)
        else:
            self.shapes = load_faust(args.data, remeshed=source == "faust-remeshed")
        self.meshes = self.shapes.meshes
        if source == "faust-remeshed":
            rng = np.random.default_rng(args.seed)
            self.meshes = [scrambled(mesh, rng) for mesh in self.meshes]
        self.options = {
            "n_jobs": args.jobs,
            "device": None if args.device == "cpu" else args.device,
        }
        self.table = cache(self._table)

    def _table(self, name):
        """The fitted features of that name, and their table."""
        if name == "shot":
            features = learn.shot_scattering(RADII, **self.options)
        else:
            signals = None if name == "default" else name
            order = 1 if name == "regional" else 2  # it has 192 channels
            features = ms.ScatteringFeatures(signals, order=order, **self.options)
        features.fit(self.meshes)
        settings = [learn.FEATURES_VERSION, features.signals_, self.study.args.seed]
        parts = [
            self.study.cached(
                f"{self.source} {name} {start}",
                settings,
                partial(features.transform, self.meshes[start : start + CHUNK]),
            )
            for start in range(0, len(self.meshes), CHUNK)
        ]
        return features, np.concatenate(parts)

    @cached_property
    def spectra(self):
        return [ms.descriptors.shape_dna(mesh) for mesh in self.meshes]

    def families(self, method, task):
        """The classifiers among which the inner folds choose."""
        if method == "shape-dna":
            return {"shape-dna": learn.Discriminants(np.log(self.spectra))}
        if method.startswith("shot"):
            features, table = self.table("shot")
            orders = np.array([len(path.bands) for path in features.scattering_.paths])
            table = table.reshape(len(table), len(orders), len(RADII), -1)
            # The published widths suit tens of thousands of columns, and SHOT alone has 352.
            grid = {} if method == "shot" else {"gammas": GAMMAS[task], "relative": False}
            return {
                f"radius {radius}, order {order}": learn.RbfSvms(
                    table[:, orders <= order, place].reshape(len(table), -1),
                    PENALTIES[task],
                    **grid,
                )
                for order in ([0] if method == "shot" else [2, 1, 0])
                for place, radius in enumerate(RADII)
            }
        families = learn.signal_families(
            *self.table("default"), 0 if method == "descriptors" else 2
        )
        if method == "best":
            families |= self.families("shape-dna", task)
            families |= learn.signal_families(*self.table("aligned"))
            for order in (0, 1):
                (family,) = learn.signal_families(*self.table("regional"), order).values()
                families[f"regional, order {order}"] = family
            # A tie goes to the earlier family, which is then the one with fewer columns.
            families = dict(sorted(families.items(), key=lambda item: item[1].features.shape[1]))
        return families


def main(study):
    args, collect = study.args, cache(partial(Collection, study))
    datasets = args.datasets
    if datasets is None:
        sources = []
        for source in SOURCES[:2]:
            try:
                sources.append(collect(source).source)
            except DataNotFoundError as error:
                study.note(str(error))
        if not sources:
            study.note("Using synthetic figures instead. Their results say nothing about FAUST.")
        datasets = [f"{source}-{task}" for source in sources or SOURCES[2:] for task in TASKS]
    for dataset in datasets:
        source, _, task = dataset.rpartition("-")
        collection = collect(source)
        poses, people = collection.shapes.poses, collection.shapes.people
        labels, groups = (poses, people) if task == "pose" else (people, poses)
        for method in args.methods:
            runs = learn.repeated_validation(
                collection.families(method, task),
                labels,
                groups,
                runs=args.runs,
                seed=args.seed,
                vote=method.startswith("shot"),
            )
            scores = [run.scores.mean() for run in runs]
            study.report(dataset, method, scores, published=PUBLISHED.get((dataset, method)))


if __name__ == "__main__":
    names = [f"{source}-{task}" for source in SOURCES for task in TASKS]
    study = learn.Study(__doc__, datasets=names, methods=METHODS, runs=10)
    study.parser.add_argument("--jobs", type=int, default=-1, help="workers (default: every core)")
    study.run(main)
