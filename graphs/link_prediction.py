"""Link prediction with a graph autoencoder, on seeded 85/5/10 splits of the edges.

Runs on the data sets at hand, or else on a built-in graph. The encoder sees training edges only.
`gae` has the published encoder, a GCN of 32 and 16 units; `linear-gae` has a single layer.
"""

from functools import partial

import numpy as np

from manifold_scatter import datasets, graphs
from manifold_scatter.learn import Study

ENCODERS = {
    "gae": {"n_outputs": 16, "hidden": 32, "dropout": 0.0},
    "linear-gae": {"n_outputs": 16, "n_layers": 1, "dropout": 0.0},
}
SCHEDULE = {"epochs": 200, "learning_rate": 0.01}
METRICS = ("auc", "average-precision")
# Kipf and Welling (2016).
PUBLISHED = {"cora": (0.910, 0.920), "citeseer": (0.895, 0.899), "pubmed": (0.964, 0.965)}


def test_scores(data, method, seed, device):
    split, x = graphs.split_edges(data.graph, seed=seed), graphs.as_features(data.features)
    with graphs.seeded(seed):
        model = graphs.GraphAutoencoder(graphs.GCN(data.n_features, **ENCODERS[method]))
    graphs.train_links(model.to(device), split, x, seed=seed, **SCHEDULE)
    scores = graphs.score_links(model, split, x)
    return np.array([scores[metric] for metric in METRICS])


def at_hand(study):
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
    return found or [datasets.generate_communities()]


def main(study):
    args = study.args
    for data in at_hand(study):
        for method in args.methods:
            runs = [
                study.cached(
                    f"links {data.name}",
                    [ENCODERS[method], SCHEDULE, seed],
                    partial(test_scores, data, method, seed, args.device),
                )
                for seed in range(args.seed, args.seed + args.runs)
            ]
            figures = PUBLISHED.get(data.name) if method == "gae" else None
            for place, metric in enumerate(METRICS):
                scores, published = np.array(runs)[:, place], figures and figures[place]
                study.report(data.name, method, scores, metric=metric, published=published)


if __name__ == "__main__":
    names = [*datasets.NODE_DATASETS, "communities"]
    Study(__doc__, datasets=names, methods=list(ENCODERS), runs=10).run(main)
