import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import manifold_scatter as ms
from manifold_scatter.graphs import Graph, geometric_scattering


@pytest.fixture(scope="module")
def dataset():
    return ms.datasets.generate_graphs(60)


def labelled(labels):
    return Graph(nx.adjacency_matrix(nx.path_graph(len(labels))), signals={"atom": labels})


def test_a_row_is_the_scattering_of_its_graph_under_its_names(dataset):
    features = ms.ScatteringFeatures(["clustering", "degree"]).set_output(transform="pandas")
    table = features.fit_transform(dataset.graphs)
    graph = dataset.graphs[7]
    clustering = np.array(list(nx.clustering(graph.to_networkx()).values()))
    band = ms.Wavelets(n_scales=5)(graph.random_walk(), clustering)[2]
    assert table["psi2/clustering/q3"][7] == pytest.approx(np.mean(abs(band) ** 3))
    assert_allclose(features.transform([graph]).iloc[0], table.iloc[7], rtol=1e-12)


def test_every_form_of_graph_gives_the_same_table(dataset):
    graphs, features = dataset.graphs[:4], ms.ScatteringFeatures()
    batch = Graph.batch(graphs)
    mixed = [graphs[0].to_networkx(), graphs[1].to_pyg(), graphs[2].adjacency.toarray(), graphs[3]]
    for items in (mixed, batch, batch.to_pyg()):
        assert_allclose(features.fit_transform(items), features.fit_transform(graphs))


def test_it_works_in_a_search_and_survives_cloning_and_pickling(dataset):
    pipeline = make_pipeline(ms.ScatteringFeatures(), StandardScaler(), SVC())
    search = GridSearchCV(pipeline, {"scatteringfeatures__order": [1, 2]}, cv=3)
    assert search.fit(dataset.graphs, dataset.labels).best_score_ > 0.7
    preset = ms.ScatteringFeatures("clustering", scattering=geometric_scattering())
    table = preset.fit_transform(dataset.graphs)
    assert table.shape == (60, 64)
    assert_allclose(pickle.loads(pickle.dumps(preset)).transform(dataset.graphs), table)
    with pytest.raises(NotFittedError):
        clone(preset).transform(dataset.graphs)


def test_one_hot_columns_are_fixed_by_fit():
    features = ms.ScatteringFeatures("one_hot:atom", order=0)
    features.fit([labelled(["C", "O"]), labelled(["N", "C", "C"])])
    assert list(features.get_feature_names_out()[::4]) == [f"x/atom={a}/q1" for a in "CNO"]
    assert_allclose(features.transform([labelled(["O", "S", "O", "C"])])[0, ::4], [0.25, 0, 0.5])


def test_a_function_sees_one_graph_at_a_time(dataset):
    features = ms.ScatteringFeatures(lambda graph: graph.degrees / graph.degrees.sum(), order=0)
    means = features.fit_transform(dataset.graphs)[:, 0]
    assert_allclose(means, [1 / graph.n_nodes for graph in dataset.graphs])


@pytest.mark.parametrize("kind", ["spatial", "spectral"])
@pytest.mark.parametrize("readout", ["moments", "normalized"])
def test_renumbered_copies_stay_equal_once_standardised(kind, readout, rng):
    """The degree is in the null space, and a dense graph's coarse bands decay to nothing."""
    adjacency = nx.to_numpy_array(nx.gnp_random_graph(40, 0.8, seed=0))
    orders = [rng.permutation(40) for _ in range(6)]
    features = ms.ScatteringFeatures(
        ["degree", "clustering"], n_scales=9, kind=kind, readout=readout
    )
    table = features.fit_transform([adjacency[np.ix_(order, order)] for order in orders])
    names = features.get_feature_names_out()
    vanishing = [name.startswith("psi") and ("degree" in name or "psi8" in name) for name in names]
    assert (StandardScaler().fit_transform(table)[:, vanishing] == 0).all()
    assert_allclose(table, table[:1].repeat(6, axis=0), rtol=1e-3)


def test_errors_name_the_item():
    good, features = labelled([1.0, 2.0]), ms.ScatteringFeatures("atom")
    for items, cause in [
        ([good, labelled([1.0, np.nan])], "item 1.*NaN"),
        ([good, good, Graph([[0, 1], [1, 0]])], "item 2.*no signal 'atom'"),
        ([good, labelled(np.ones((2, 2)))], "item 1.*channels"),
        ([good, [[0, 1], [0, 0]]], "item 1.*directed"),
        ([], "empty"),
        (nx.path_graph(3), "list"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            features.fit_transform(items)


def test_a_bare_batch_vector_divides_the_rows():
    import torch
    from torch_geometric.data import Data

    edges = torch.tensor([[0, 2, 3, 4], [1, 3, 4, 2]])
    data = Data(
        edge_index=torch.hstack([edges, edges.flip(0)]),
        batch=torch.tensor([0, 0, 1, 1, 1]),
        num_nodes=5,
    )
    table = ms.ScatteringFeatures("degree", order=0).fit_transform(data)
    assert table[:, 0].tolist() == pytest.approx([1, 2])
