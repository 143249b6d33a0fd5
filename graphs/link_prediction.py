"""Link prediction with a graph autoencoder, on seeded 85/5/10 splits of the edges.

Runs on the data sets at hand, or else on a built-in graph. The encoder sees training edges only.
Its settings are in link_settings.toml. --search uses the validation edges of other splits, which
overlap the test edges of the reported ones.
"""

import json
import tomllib
from functools import partial
from pathlib import Path

import numpy as np

from manifold_scatter import datasets, graphs
from manifold_scatter.learn import Study

SETTINGS = tomllib.loads(Path(__file__).with_name("link_settings.toml").read_text(encoding="utf-8"))
METRICS = ("auc", "average-precision")
# Kipf and Welling (2016).
PUBLISHED = {"cora": (0.910, 0.920), "citeseer": (0.895, 0.899), "pubmed": (0.964, 0.965)}
FIRST_SEARCH_SEED = 1000


def scores_of(study, data, recipe, seed):
    """The test metrics, and last the validation AUC."""

    def compute():
        split, x = graphs.split_edges(data.graph, seed=seed), graphs.as_features(data.features)
        encoder = dict(recipe)
        options = {"learning_rate": encoder.pop("learning_rate"), "patience": 50, "seed": seed}
        with graphs.seeded(seed + 1):
            model = graphs.GraphAutoencoder(graphs.GCN(data.n_features, **encoder))
        history = graphs.train_links(model.to(study.args.device), split, x, **options)
        return np.array([*map(graphs.score_links(model, split, x).get, METRICS), history.score])

    return study.cached(f"links {data.name}", [recipe, seed], compute)


def search(study, data):
    def score(recipe, run):
        return scores_of(study, data, recipe, FIRST_SEARCH_SEED + run)[-1]

    start, space = SETTINGS["any"]["gae"], SETTINGS["space"]
    best = graphs.search(score, [start], space, n_trials=8, n_finalists=2, n_final_runs=3)[0]
    study.report(data.name, "gae", best.scores, metric="validation-auc")
    study.note(f"chosen: {json.dumps(best.recipe)}")


def evaluate(study, data):
    args = study.args
    for method in args.methods:
        recipe = (SETTINGS["any"] | SETTINGS.get(data.name, {}))[method]
        seeds = range(args.seed, args.seed + args.runs)
        runs = np.array(list(map(partial(scores_of, study, data, recipe), seeds)))
        figures = PUBLISHED.get(data.name) if method.startswith("gae") else None
        for place, metric in enumerate(METRICS):
            published = figures and figures[place]
            study.report(data.name, method, runs[:, place], metric=metric, published=published)


def main(study):
    args, found = study.args, []
    for name in args.datasets or PUBLISHED:
        try:
            if name == "communities":
                found.append(datasets.generate_communities())
            else:
                found.append(datasets.load_nodes(name, args.data, download=args.download))
        except datasets.DataNotFoundError:
            if args.datasets:
                raise
            study.skip(name, "gae", metric="auc", published=PUBLISHED[name][0])
    if not found:
        study.note("No data set is at hand (see --data and --download): using a built-in graph.")
    for data in found or [datasets.generate_communities()]:
        (search if args.search else evaluate)(study, data)


if __name__ == "__main__":
    names = [*datasets.NODE_DATASETS, "communities"]
    links = Study(__doc__, datasets=names, methods=list(SETTINGS["any"]), runs=10)
    links.parser.add_argument("--search", action="store_true", help="choose the settings of gae")
    links.run(main)
