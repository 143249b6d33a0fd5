"""Node classification: baselines, GCN and GAT, and the hybrid scattering networks.

Runs on the data sets at hand, or else on a built-in graph. Recipes come from node_recipes.toml,
and those that node_search.py chose from node_settings.toml. `hybrid` is the one of Sc-GCN and
GSAN with the better validation accuracy, and `hybrid-low-pass` is it without band-pass channels.
On data that has not been searched, the hybrids are untuned and `gcn-tuned` is not run.
"""

import dataclasses
import functools
import tomllib
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score
from sklearn.preprocessing import scale

from manifold_scatter import InputError, datasets, graphs
from manifold_scatter.learn import Study

HERE = Path(__file__).parent
FIXED, CHOSEN = (
    tomllib.loads((HERE / name).read_text(encoding="utf-8"))
    for name in ("node_recipes.toml", "node_settings.toml")
)
BASELINES = ["constant", "label-propagation", "absorbing-walks", "svm", "scattering-svm"]
NETWORKS = [*FIXED["fixed"]["any"], "gcn-tuned", "sc-gcn-published", "hybrid", "hybrid-low-pass"]
# Min et al. split DBLP by index, and its nodes are nearly sorted by class. A reproduction only.
REPRODUCTION = "dblp-published"
PUBLISHED = {
    "gcn": {"cora": 0.815, "citeseer": 0.703, "pubmed": 0.790, REPRODUCTION: 0.593},
    "gat": {"cora": 0.830, "citeseer": 0.725, "pubmed": 0.790},
    "sc-gcn": {"cora": 0.842, "citeseer": 0.717, "pubmed": 0.794, REPRODUCTION: 0.815}
    | {"texas": 0.603, "chameleon": 0.512},
    "gsan": {"cora": 0.840, "citeseer": 0.713, "pubmed": 0.798, REPRODUCTION: 0.843}
    | {"texas": 0.605, "chameleon": 0.612},
    "sc-gcn-published": {"cora": 0.842, REPRODUCTION: 0.815},
}
ABSORPTIONS = (1e-4, 1e-2, 1.0)


def load(name, args):
    if name == "communities":
        return datasets.generate_communities()
    data = datasets.load_nodes(name.removesuffix("-published"), args.data, download=args.download)
    if name != REPRODUCTION:
        return data
    parts = np.searchsorted([10_000, 12_000, 14_000], np.arange(data.graph.n_nodes), "right")
    split = datasets.Split(*(parts == part for part in range(3)))
    return dataclasses.replace(data, name=name, splits=[split])


def recipe_of(dataset, method):
    chosen = CHOSEN.get(dataset, {})
    if method in chosen:
        return {name: value for name, value in chosen[method].items() if name != "validation"}
    fixed = FIXED["fixed"]
    return fixed["any"].get(method, {}) | fixed.get(dataset, {}).get(method, {})


def baseline(method, data, labels, split, svm_features):
    if method == "constant":
        return np.full(len(labels), np.bincount(labels[split.validation]).argmax())
    if method == "label-propagation":
        return graphs.label_propagation(data.graph, labels, split.train)
    if method == "absorbing-walks":
        guesses = [
            graphs.absorbing_walks(data.graph, labels, split.train, absorption=absorption)
            for absorption in ABSORPTIONS
        ]
        return max(guesses, key=lambda guess: (guess == labels)[split.validation].mean())
    return graphs.node_svm(svm_features(method), labels, split.train, split.validation)


def unit_rows(x):
    return graphs.normalize_rows(x, 2)


def run_dataset(study, data):
    args, finished, prepare = study.args, {}, unit_rows
    # Scaling each node's row suits word counts. It would erase measurements, such as an age.
    is_measured = data.name not in CHOSEN and torch.is_tensor(graphs.as_features(data.features))
    if is_measured:
        data, prepare = dataclasses.replace(data, features=scale(data.features)), np.asarray
    scattered = functools.cache(lambda: graphs.node_scattering(data.graph, prepare(data.features)))

    def svm_features(method):
        return prepare(scattered() if method == "scattering-svm" else data.features)

    def test_scores(method, recipe, run):
        split = data.splits[run % len(data.splits)]
        if not split.test.any():
            raise InputError("the split has no labelled test node")
        labels = np.where(split.test, -1, data.labels)
        if recipe:
            problem = data.graph, data.features, labels, split.train, split.validation
            model, x, _ = graphs.train_recipe(recipe, *problem, seed=run, device=args.device)
            guesses = graphs.predict_nodes(model, data.graph, x)
        else:
            guesses = baseline(method, data, labels, split, svm_features)
        seen = (guesses == labels)[split.validation].mean() if split.validation.any() else 0
        truth, guesses = data.labels[split.test], guesses[split.test]
        return np.array(
            [np.mean(truth == guesses), f1_score(truth, guesses, average="macro"), seen]
        )

    def runs_of(method, recipe):
        if recipe and is_measured:
            recipe = recipe | {"normalize": 0}
        n_runs = args.runs if recipe else min(args.runs, len(data.splits))  # baselines draw nothing
        if (key := str(recipe or method)) not in finished:
            finished[key] = [
                study.cached(
                    f"nodes {data.name}",
                    [recipe or method, run],
                    functools.partial(test_scores, method, recipe, run),
                )
                for run in range(args.seed, args.seed + n_runs)
            ]
        return np.transpose(finished[key])

    def validation_of(method):
        """That of the search if there was one, or else that of the runs here."""
        if method in CHOSEN.get(data.name, {}):
            return CHOSEN[data.name][method]["validation"]
        return runs_of(method, recipe_of(data.name, method))[2].mean()

    for method in args.methods:
        recipe, published = recipe_of(data.name, method), PUBLISHED.get(method, {}).get(data.name)
        if method.startswith("hybrid"):
            recipe = recipe_of(data.name, max(["sc-gcn", "gsan"], key=validation_of))
            recipe = recipe | ({"paths": []} if method == "hybrid-low-pass" else {})
        if method in NETWORKS and not recipe:
            study.skip(data.name, method)
            continue
        accuracies, f1_scores, _ = runs_of(method, recipe)
        study.report(data.name, method, accuracies, published=published)
        if data.name.startswith("dblp"):
            study.report(data.name, method, f1_scores, metric="macro-f1")


def main(study):
    args, has_run = study.args, False
    if args.tables:
        data = datasets.load_node_tables(
            *args.tables, label_column=args.label_column, decimal=args.decimal
        )
        args.cache = None  # it would not notice a change in the files
        return run_dataset(study, dataclasses.replace(data, name="tables"))
    for name in args.datasets or datasets.NODE_DATASETS:
        try:
            data = load(name, args)
        except datasets.DataNotFoundError:
            if args.datasets:
                raise
            study.skip(name, "all")
            continue
        run_dataset(study, data)
        has_run = True
    if not has_run:
        study.note("No data set is at hand (see --data and --download): using a built-in graph.")
        run_dataset(study, load("communities", args))


if __name__ == "__main__":
    names = [*datasets.NODE_DATASETS, REPRODUCTION, "communities"]
    nodes = Study(__doc__, datasets=names, methods=BASELINES + NETWORKS, runs=10)
    add = nodes.parser.add_argument
    add("--tables", nargs=3, metavar=("EDGES", "FEATURES", "LABELS"), help="your own data")
    add("--label-column", metavar="NAME", help="the column of LABELS that holds the classes")
    add("--decimal", choices=".,", help="the tables' decimal mark, where it is ambiguous")
    nodes.run(main)
