import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter import graphs
from manifold_scatter.graphs import LEGS, Graph, LearnedScales

KARATE = Graph.from_networkx(nx.karate_club_graph())


@given(st.integers(1, 6), st.sampled_from([0.1, 3, 100]), st.integers(0, 999))
def test_any_weights_keep_the_frame_bounds(n_scales, spread, seed):
    bank, op = LearnedScales(n_scales), KARATE.random_walk()
    generator = torch.Generator().manual_seed(seed)
    torch.nn.init.normal_(bank.logits, std=spread, generator=generator)
    modes = op.spectrum(34).vectors
    gains = op.inner(bank(op, modes), modes)
    assert gains.min() > -1e-12
    assert_allclose(gains.sum(axis=0), 1)
    assert 1 / (n_scales + 1) <= np.square(gains).sum(axis=0).min() + 1e-12
    assert bank.selection().min() >= 0


@pytest.mark.parametrize(
    "op", [KARATE.random_walk(), ms.datasets.icosphere(1).laplacian()], ids=["walk", "mesh"]
)
def test_fixed_scales_are_the_dyadic_wavelets(op, rng):
    x, scales = rng.random(op.n_points), op.default_scales(8)[:5]
    expected = ms.Wavelets(scales=scales)(op, x)
    assert_allclose(LearnedScales(learnable=False)(op, x), expected, atol=1e-6)


def test_descent_finds_the_scales_behind_some_bands(rng):
    op, x = Graph.from_networkx(nx.cycle_graph(30)).random_walk(), torch.tensor(rng.random((30, 4)))
    target, bank = ms.Wavelets([3, 6])(op, x), LearnedScales(2, 8)
    optimizer = torch.optim.Adam(bank.parameters(), 0.3)
    for _ in range(100):
        optimizer.zero_grad()
        (bank(op, x) - target).square().sum().log().backward()
        optimizer.step()
    assert_allclose(bank.selection().detach().numpy() @ np.arange(1.0, 9), [3, 6], atol=0.3)


@pytest.mark.parametrize("head", LEGS.HEADS)
def test_each_head_learns_and_predicts_a_graph_alone_as_in_a_batch(head):
    dataset = ms.datasets.generate_graphs(150)
    signals = [
        np.column_stack([ms.descriptors.clustering(g), np.ones(g.n_nodes)]) for g in dataset.graphs
    ]
    with graphs.seeded(0):
        model = LEGS(2, 3, head, hidden=16)
    before = model.scattering.wavelets.selection().detach()
    examples = dataset.graphs[:105], signals[:105], dataset.labels[:105]
    graphs.train_graphs(model, *examples, epochs=12, batch_size=16)
    guesses = graphs.predict_graphs(model, dataset.graphs[105:], signals[105:])
    assert np.mean(guesses == dataset.labels[105:]) > 0.6  # chance is a third
    assert torch.equal(before, model.scattering.wavelets.selection()) == (head == "fixed")
    together = model(Graph.batch(dataset.graphs[:2]).random_walk(), np.vstack(signals[:2]))
    torch.testing.assert_close(model(dataset.graphs[1], signals[1]), together[1])


def test_bad_settings_name_their_cause():
    for call, cause in [
        (lambda: LearnedScales(5, 3), "max_steps"),
        (lambda: ms.Scattering()(KARATE, np.ones(34)), "random_walk"),
        (lambda: LEGS(2, 2, "svm"), "head"),
        (lambda: LEGS(2, 2)(KARATE.random_walk(), np.ones(34)), r"\(n, 2\)"),
    ]:
        with pytest.raises(ms.InputError, match=cause):
            call()
