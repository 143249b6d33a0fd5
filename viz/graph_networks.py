"""Three pictures of graph networks, on built-in graphs. Usage: graph_networks.py [FOLDER]"""

import sys
from pathlib import Path

import numpy as np
import torch
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from manifold_scatter import datasets, graphs
from manifold_scatter.io.atomic import atomic_path

SIDES = np.array(["#0072b2", "#d55e00"])


def draw(axes, graph, points, title, **style):
    axes.add_collection(LineCollection(points[graph.to_edges()[0]], colors="0.8", linewidths=0.6))
    axes.set(title=title, xticks=[], yticks=[])
    return axes.scatter(*points.T, s=70, zorder=2, edgecolors="0.2", linewidths=0.5, **style)


def karate_embeddings():
    """A GCN with two output units, before and after it has seen the two leaders' labels."""
    club, figure = datasets.karate_club(), Figure((9, 4), layout="constrained")
    model = graphs.GCN(34, 2, hidden=4, n_layers=3, dropout=0.0, activation="tanh")
    leaders = club.splits[0].train
    for axes, title in zip(figure.subplots(1, 2), ("Untrained", "Trained on ★"), strict=True):
        if title != "Untrained":
            graphs.train_nodes(model, club.graph, club.features, club.labels, leaders, epochs=30)
        with graphs.evaluating(model):
            points = model(club.graph, club.features).numpy()
        draw(axes, club.graph, points, title, c=SIDES[club.labels])
        axes.scatter(*points[leaders].T, marker="*", s=40, c="white", zorder=3)
    figure.suptitle("GCN embeddings of the karate club, coloured by the side each member took")
    return figure


def over_smoothing():
    """With depth, GCN's nodes grow alike and accuracy falls."""
    data, depths = datasets.generate_communities(), [1, 2, 4, 8, 16, 32]
    problem = data.graph, graphs.as_features(data.features), data.labels
    figure = Figure((9, 3.6), layout="constrained")
    spreads, accuracies = np.zeros((2, 3, len(depths)))
    for run, (train, validation, test) in enumerate(data.splits[:3]):
        for place, depth in enumerate(depths):
            with graphs.evaluating(
                wide := graphs.GCN(data.n_features, 64, hidden=64, n_layers=depth)
            ):
                directions = torch.nn.functional.normalize(wide(*problem[:2]), eps=1e-30)
            spreads[run, place] = directions.var(dim=0).sum()
            model = graphs.GCN(data.n_features, data.n_classes, n_layers=depth)
            graphs.train_nodes(model, *problem, train, validation, epochs=100, patience=30)
            guesses = graphs.predict_nodes(model, *problem[:2])
            accuracies[run, place] = 100 * np.mean((guesses == data.labels)[test])
    labels = "Variance of unit embeddings, untrained", "Test accuracy, %"
    for axes, values, label in zip(
        figure.subplots(1, 2), (spreads, accuracies), labels, strict=True
    ):
        axes.plot(depths, values.mean(axis=0), "o-", color=SIDES[0])
        axes.fill_between(depths, values.min(axis=0), values.max(axis=0), alpha=0.2)
        axes.set(xscale="log", xlabel="GCN layers", ylabel=label)
        axes.set_xticks(depths, map(str, depths))
        axes.minorticks_off()
    figure.axes[0].set_yscale("log")
    figure.suptitle("Over-smoothing on the built-in communities: mean and range of three runs")
    return figure


def band_attention():
    """GSAN's attention on band-pass over low-pass channels, for each node."""
    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)

    def log_ratio(data, train):
        model = graphs.GSAN(data.n_features, data.n_classes)
        graphs.train_nodes(model, data.graph, data.features, data.labels, train)
        return model.band_ratio(data.graph, data.features).log2().numpy()

    club, label = datasets.karate_club(), "log₂ (band-pass / low-pass attention)"
    points = club.graph.laplacian("random_walk").spectrum(3).vectors[:, 1:]
    points = (points / club.graph.degrees[:, None]).argsort(axis=0).argsort(axis=0)
    ratios = log_ratio(club, club.splits[0].train)
    dots = draw(
        left, club.graph, points, "Karate club", c=ratios, cmap="RdBu_r", norm=CenteredNorm()
    )
    figure.colorbar(dots, label=label)
    for homophily, colour in zip((0.9, 0.1), SIDES, strict=True):
        data = datasets.generate_communities(homophily=homophily)
        ratios = log_ratio(data, datasets.random_split(data.labels, 0.6, 0.2).train)
        right.hist(ratios, 40, color=colour, alpha=0.6, label=f"homophily {homophily}")
    right.set(title="Built-in communities", xlabel=label, ylabel="Nodes")
    right.legend()
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for picture in (karate_embeddings, over_smoothing, band_attention):
        with graphs.seeded(0), atomic_path(folder / f"{picture.__name__}.png") as scratch:
            picture().savefig(scratch, dpi=100)
