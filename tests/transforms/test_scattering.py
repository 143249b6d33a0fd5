import copy
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st
from matrices import random_surface
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator
from manifold_scatter.transforms import Moments, Windowed

N = 60
WAVELETS = ms.Wavelets(scales=[0.002, 0.008, 0.03])


@pytest.fixture(scope="module")
def op():
    return SparseOperator(random_surface(N)[0], np.full(N, 0.1), dimension=2)


@pytest.fixture
def x(rng):
    return rng.standard_normal((N, 2))


def by_definition(op, x, bands, nonlinearity=abs):
    for band in bands:
        x = nonlinearity(WAVELETS(op, x)[band])
    return x


@given(order=st.integers(0, 3), seed=st.integers(0, 99), width=st.sampled_from([1, 3, 16]))
def test_any_path_rule_follows_the_definition(op, order, seed, width):
    rng = np.random.default_rng(seed)
    x, allowed = rng.standard_normal((2, N, 2)), rng.random((5, 4)) < 0.7

    def rule(path, band):
        return allowed[path[-1] if path else 4, band]

    expected = [
        path
        for length in range(order + 1)
        for path in itertools.product(range(4), repeat=length)
        if all(rule(path[:step], path[step]) for step in range(length))
    ]
    scattering = ms.Scattering(WAVELETS, order, readout="vertex", paths=rule, bands=range(4))
    assert [path.bands for path in scattering.paths] == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SparseOperator, "batch_width", width)
        signals = scattering(op, x)
    assert_allclose(signals, np.stack([by_definition(op, x, p) for p in expected], 1), atol=1e-12)


def test_names_follow_the_flattened_features(op, x):
    scattering = ms.Scattering(WAVELETS)
    names = scattering.feature_names(["left", "right"])
    features = dict(zip(names, scattering(op, x).ravel(), strict=True))
    assert len(features) == 7 * 2 * 4
    assert features["x/left/q3"] == pytest.approx(np.mean(abs(x[:, 0]) ** 3))
    expected = np.mean(by_definition(op, x[:, 1], [0, 2]) ** 2)
    assert features["psi0.psi2/right/q2"] == pytest.approx(expected)


def test_read_outs_match_their_formulas(op, x):
    def features(readout):
        return ms.Scattering(WAVELETS, readout=readout)(op, x)

    u = features("vertex")
    powers = np.stack([(abs(u) ** q).sum(axis=1) / 10 for q in (0.5, 6)], axis=-1)
    assert_allclose(features(Moments([0.5, 6], mean=False)), powers)
    statistics = [np.mean, np.var, scipy.stats.skew, scipy.stats.kurtosis]
    assert_allclose(features("normalized"), np.stack([f(u, axis=1) for f in statistics], axis=-1))
    windowed = op.diffuse(u, WAVELETS.times(op)[-1])
    assert_allclose(features("windowed"), windowed, atol=1e-12)
    assert_allclose(features(Windowed([5, 0])), windowed[:, [5, 0]].swapaxes(1, 2), atol=1e-12)


def test_a_nonlinearity_with_weights_is_trained(op, x):
    scattering = ms.Scattering(WAVELETS, nonlinearity=torch.nn.PReLU(dtype=torch.float64))
    scattering(op, torch.tensor(x)).sum().backward()
    (slope,) = scattering.parameters()
    assert slope.grad.abs() > 0


@pytest.mark.parametrize("readout", ["moments", "normalized", "windowed", Moments([0.5, 2.5])])
def test_gradients_of_every_read_out(op, x, readout):
    scattering = ms.Scattering(WAVELETS, readout=readout)
    signal = torch.tensor(x, requires_grad=True)
    assert torch.autograd.gradcheck(lambda values: scattering(op, values), signal, fast_mode=True)


def test_spectral_scattering_on_all_paths_conserves_energy(op, x):
    """What the low-passes have not taken is in the last layer."""
    wavelets = ms.Wavelets(n_scales=3, kind="spectral")
    taken = ms.Scattering(wavelets, 1, readout="windowed", paths="all")(op, x)
    left = ms.Scattering(wavelets, 2, readout="vertex", paths="all")(op, x)[4:]
    energy = op.inner(taken, taken).sum(axis=0) + op.inner(left, left).sum(axis=0)
    assert_allclose(energy, op.inner(x, x))


def test_memory_does_not_grow_with_the_number_of_paths(monkeypatch, rng):
    op, x = SparseOperator(*random_surface(2000), dimension=2), rng.standard_normal((2000, 16))
    monkeypatch.setattr(SparseOperator, "batch_width", 16)

    def peak(order):
        scattering = ms.Scattering(ms.Wavelets(n_scales=4), order, paths="all")
        scattering(op, x)
        tracemalloc.start()  # sees the bands, which the solvers allocate with NumPy
        scattering(op, x)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(3) < 1.5 * peak(1) < 40 * x.nbytes  # 85 paths against 5


def test_float32_moments_are_summed_in_float64_and_never_overflow_silently(op, x):
    scattering = ms.Scattering(WAVELETS)
    assert_allclose(scattering(op, np.float32(1e9 * x)), scattering(op, 1e9 * x), rtol=1e-4)
    with pytest.raises(ms.InputError, match="overflow"):
        scattering(op, np.float32(1e11 * x))


def test_the_module_is_copied_and_pickled(op, x):
    scattering = ms.Scattering(ms.Wavelets(n_scales=3, learnable=True), nonlinearity="blis")
    for twin in (copy.deepcopy(scattering), pickle.loads(pickle.dumps(scattering))):
        assert (twin(op, x) == scattering(op, x)).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"order": -1}, "order"),
        ({"order": 9, "paths": "all"}, "paths"),
        ({"paths": "finer"}, "paths"),
        ({"readout": "median"}, "readout"),
        ({"nonlinearity": "sine"}, "nonlinearity"),
        ({"bands": [9]}, "bands"),
        ({"wavelets": [1, 2]}, "bank"),
    ],
)
def test_bad_settings_name_their_cause(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.Scattering(**arguments)
