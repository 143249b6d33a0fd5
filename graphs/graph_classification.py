"""Graph classification on the TU data sets, by nested ten-fold cross-validation."""

from functools import cached_property
from pathlib import Path

import numpy as np

import manifold_scatter as ms
from manifold_scatter import descriptors, graphs, learn
from manifold_scatter.io.atomic import atomic_path

# Accuracies of GS-SVM and the WL kernel in Gao, Wolf and Hirn (2019).
PUBLISHED = {
    "mutag": {"gs-svm": 0.8357},
    "enzymes": {"gs-svm": 0.5683, "wl": 0.5522}
    | {"train-80": 0.5383, "train-70": 0.5250, "train-40": 0.4450, "train-20": 0.3638}
    | {"pca-50": 0.2967, "pca-80": 0.4533, "pca-90": 0.5067, "pca-99": 0.5250},
    "proteins": {"gs-svm": 0.7411, "wl": 0.7292},
    "nci1": {"gs-svm": 0.7914, "wl": 0.8446},
    "imdb-binary": {"gs-svm": 0.7120, "wl": 0.7160}
    | {"train-80": 0.7080, "train-70": 0.7060, "train-40": 0.6910, "train-20": 0.6781},
    "imdb-multi": {"gs-svm": 0.4873},
    "reddit-binary": {"gs-svm": 0.8965, "wl": 0.7852},
    "collab": {"gs-svm": 0.7994, "wl": 0.7782},
    "reddit-multi-5k": {"gs-svm": 0.5333, "wl": 0.5077},
    "reddit-multi-12k": {"gs-svm": 0.4523, "wl": 0.3457},
}
ALIASES = {"imdb-b": "imdb-binary", "imdb-m": "imdb-multi", "reddit-b": "reddit-binary"}
ALIASES |= {"reddit-5k": "reddit-multi-5k", "reddit-12k": "reddit-multi-12k", "legs": "legs-fcn"}
PUBLISHED_GRID = {
    "penalties": (0.001, 0.01, 0.1, 1, 10, 25, 50, 100, 1000),
    "gammas": 10.0 ** np.arange(-5, 3),
    "relative": False,
}
PENALTIES = (0.3, 1, 3, 10, 30, 100)
TRAINING_FOLDS = (2, 4, 7, 8)
VARIANCES = (0.5, 0.8, 0.9, 0.99)


class Task:
    """One data set. Each method maps a seed to the ten folds' scores, by row of the table."""

    def __init__(self, dataset, device):
        self.name, self.graphs, self.device = dataset.name.lower(), dataset.graphs, device
        self.classes = np.unique(dataset.labels, return_inverse=True)[1]
        self.batch = graphs.Graph.batch(dataset.graphs)
        self.label = "label" if "label" in self.batch.signals else None

    def folds(self, seed):
        return learn.assign_folds(self.classes, 10, stratify=False, seed=seed)

    def evaluate(self, families, seed, vote=False):
        folds = self.folds(seed)
        return learn.nested_cross_validation(families, self.classes, folds, vote=vote).scores

    def scatter(self, scattering, signal, alpha=0.5):
        return scattering(self.batch.random_walk(alpha, device=self.device), signal)

    @cached_property
    def structure(self):
        signals = descriptors.degree, descriptors.clustering, descriptors.eccentricity
        return np.column_stack([signal(self.batch) for signal in signals])

    def published_features(self, normalized=True, alpha=0.5):
        if self.label:
            signal = descriptors.one_hot(self.batch.signals["label"])
        else:
            signal = self.structure[:, :2] if "reddit" in self.name else self.structure
        features = self.scatter(graphs.geometric_scattering(normalized=normalized), signal, alpha)
        return features.reshape(len(features), -1)

    def gs_svm(self, seed, alpha=0.5, row="gs-svm"):
        machines = learn.RbfSvms(self.published_features(alpha=alpha), **PUBLISHED_GRID)
        return {row: self.evaluate(machines, seed, vote=True)}

    def gs_svm_averaging(self, seed):
        """The wavelets of P annihilate the degree signal; those of its transpose do not."""
        return {} if self.label else self.gs_svm(seed, alpha=-0.5, row="gs-svm-averaging")

    def best(self, seed):
        """The inner folds choose between moments of order two and whole distributions of bands."""
        degree, clustering, eccentricity = self.structure.T
        sizes = np.diff(self.batch.offsets)
        signal = np.column_stack([np.log1p(degree), 2 * clustering, np.log1p(eccentricity)])
        walk = self.batch.random_walk(-0.5, device=self.device)
        *bands, low_pass = ms.Wavelets(n_scales=3)(walk, signal)
        nodes = np.column_stack(
            [signal, 3 * np.hstack(bands), low_pass, np.log(sizes).repeat(sizes)]
        )
        matches = graphs.matching_kernel(self.batch, nodes, signal=self.label, seed=seed) - 1
        gaps = graphs.quantile_distances(self.batch, nodes)

        signal = np.column_stack([signal, degree / sizes.repeat(sizes)])
        if self.label:
            signal = np.hstack([signal, descriptors.one_hot(self.batch.signals["label"])])
        moments = self.scatter(ms.Scattering(ms.Wavelets(n_scales=5), bands=range(6)), signal, -0.5)
        norms = (moments ** (1 / np.arange(1, 5))).reshape(len(sizes), -1)
        families = {
            "moments": learn.RbfSvms(
                np.column_stack([norms, np.log(sizes)]), PENALTIES, (0.1, 0.3, 1, 3)
            ),
            "sum": learn.KernelSvms(np.exp(-5 * gaps) + np.exp(2 * matches), PENALTIES),
            "product": learn.KernelSvms(np.exp(matches - 2 * gaps), PENALTIES),
        }
        return {"best": self.evaluate(families, seed)}

    def wl(self, seed):
        families = {
            f"{rounds} rounds": learn.KernelSvms(
                graphs.subtree_kernel(self.batch, rounds, signal=self.label, normalize=True)
            )
            for rounds in range(1, 6)
        }
        return {"wl": self.evaluate(families, seed)}

    def legs(self, seed, head):
        """One fold tests, the next decides when to stop, and eight train."""
        signals = np.split(self.structure[:, 1:].astype(np.float32), self.batch.offsets[1:-1])
        folds, scores = self.folds(seed), []
        options = {"batch_size": min(max(len(folds) // 24, 16), 128), "epochs": 40, "patience": 5}
        for fold in range(10):
            with graphs.seeded(10 * seed + fold):
                model = graphs.LEGS(2, int(self.classes.max()) + 1, head).to(self.device)
            test, ranks = np.flatnonzero(folds == fold), (folds - fold) % 10
            examples = self.graphs, signals, self.classes
            graphs.train_graphs(model, *examples, ranks > 1, ranks == 1, seed=seed, **options)
            held_out = [self.graphs[i] for i in test], [signals[i] for i in test]
            scores.append(np.mean(graphs.predict_graphs(model, *held_out) == self.classes[test]))
        return {f"legs-{head}": np.array(scores)}

    def training_size(self, seed):
        machines = learn.RbfSvms(self.published_features(normalized=False), **PUBLISHED_GRID)
        scores = learn.accuracy_by_training_size(
            machines, self.classes, TRAINING_FOLDS, self.folds(seed)
        )
        return {f"train-{10 * size}": row for size, row in zip(TRAINING_FOLDS, scores, strict=True)}

    def pca(self, seed):
        if self.name not in ("enzymes", "synthetic"):
            return {}
        features, rows = self.published_features(normalized=False), {}
        for variance in VARIANCES:
            machines = learn.RbfSvms(features, **PUBLISHED_GRID, variance=variance)
            rows[f"pca-{100 * variance:.0f}"] = self.evaluate(machines, seed, vote=True)
            kept = [machines.coordinates(self.folds(seed) != fold).shape[1] for fold in range(10)]
            rows[f"dimensions-{100 * variance:.0f}"] = np.array(kept)
        return rows


METHODS = {
    "gs-svm": Task.gs_svm,
    "gs-svm-averaging": Task.gs_svm_averaging,
    "best": Task.best,
    "wl": Task.wl,
    **{f"legs-{h}": lambda task, seed, h=h: task.legs(seed, h) for h in graphs.LEGS.HEADS},
    "training-size": Task.training_size,
    "pca": Task.pca,
}


def load_tasks(study):
    args, missing = study.args, []
    for name in args.datasets or PUBLISHED:
        try:
            if name == "synthetic":
                yield Task(ms.datasets.generate_graphs(seed=args.seed), args.device)
            else:
                yield Task(
                    ms.datasets.load_tu(name, args.data, download=args.download), args.device
                )
        except ms.datasets.DataNotFoundError as error:
            missing.append(name)
            if args.datasets and len(missing) == len(args.datasets):
                raise
            if args.datasets:
                study.note(str(error))
    for name in missing:
        study.skip(name, "gs-svm", published=PUBLISHED[name]["gs-svm"])
    if not args.datasets and len(missing) == len(PUBLISHED):
        study.note("No TU data at hand (see --data, --download): running on generated graphs.")
        yield Task(ms.datasets.generate_graphs(seed=args.seed), args.device)


def plot(study, curves, label, name):
    """Accuracy with its standard error, for each data set's (x, scores) pairs."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for dataset, points in curves.items():
        places, scores = zip(*points, strict=True)
        errors = 100 * np.std(scores, axis=1) / np.sqrt(10)
        axes.errorbar(places, 100 * np.mean(scores, axis=1), errors, marker="o", label=dataset)
    axes.set(xlabel=label, ylabel="accuracy, %")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    with atomic_path(study.args.plots / name) as scratch:
        figure.savefig(scratch, dpi=110)
    study.note(f"wrote {study.args.plots / name}")


def main(study):
    args, by_size, by_dimension = study.args, {}, {}
    for task in load_tasks(study):
        for method in args.methods:
            runs = [
                study.cached(
                    f"{task.name} {method}",
                    [seed, args.seed * (task.name == "synthetic")],
                    lambda t=task, m=method, s=seed: METHODS[m](t, s),
                )
                for seed in range(args.seed, args.seed + args.runs)
            ]
            rows = {row: np.concatenate([run[row] for run in runs]) for row in runs[0]}
            for row, scores in rows.items():
                kind, _, share = row.partition("-")
                if kind == "train":
                    by_size.setdefault(task.name, []).append((int(share), scores))
                elif kind == "pca":
                    kept = rows[f"dimensions-{share}"].mean()
                    by_dimension.setdefault(task.name, []).append((kept, scores))
                    study.note(f"{share}% of the variance lies in {kept:.1f} dimensions")
                if kind != "dimensions":
                    published = PUBLISHED.get(task.name, {}).get(row)
                    study.report(task.name, row, scores, published=published)
    if by_size:
        plot(study, by_size, "graphs used for training, %", "training_size.png")
    if by_dimension:
        plot(study, by_dimension, "principal components", "pca_dimension.png")


if __name__ == "__main__":
    names = [*PUBLISHED, "synthetic"]
    study = learn.Study(__doc__, datasets=names, methods=list(METHODS), runs=1, aliases=ALIASES)
    study.parser.add_argument(
        "--plots", type=Path, default=Path("output"), metavar="DIR", help="(default: output)"
    )
    study.run(main)
