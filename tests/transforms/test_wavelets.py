import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matrices import random_surface
from numpy.testing import assert_allclose

import manifold_scatter as ms
from manifold_scatter.operators.sparse import SparseOperator


@pytest.fixture(scope="module")
def op():
    stiffness, mass = random_surface(120)
    return SparseOperator(stiffness, 7 * mass / mass.sum(), dimension=2)


@given(st.lists(st.floats(1e-9, 1e6), min_size=1, max_size=20, unique=True))
def test_gains_partition_unity_at_every_eigenvalue(op, times):
    eigenvalues = np.append(0, np.geomspace(1e-12, 1e14, 200))
    spatial = ms.Wavelets(sorted(times)).response(op, eigenvalues)
    spectral = ms.Wavelets(sorted(times), "spectral").response(op, eigenvalues)
    assert (spatial >= 0).all()
    assert_allclose(spatial.sum(axis=0), 1, rtol=1e-12)
    assert_allclose(spectral**2, spatial, rtol=1e-12, atol=1e-300)


def test_one_time_has_the_lower_frame_bound_one_half(op):
    assert_allclose(ms.Wavelets([0.1]).frame_bounds(op), [0.5, 1], atol=1e-6)


def test_sharp_frame_bounds_are_attained_by_eigenvectors(op):
    wavelets, spectrum = ms.Wavelets(), op.spectrum(120)
    bands = wavelets(op, spectrum.vectors)
    kept = op.inner(bands, bands).sum(axis=0)
    assert_allclose(wavelets.frame_bounds(op, spectrum.values), [kept.min(), kept.max()])


def test_default_and_relative_times_scale_with_the_area(op):
    assert_allclose(ms.Wavelets().times(op), 7 * 2.0 ** np.arange(-12, -4))
    assert_allclose(ms.Wavelets(scales=[0.1, 1]).times(op), [0.7, 7])
    assert_allclose(ms.Wavelets([0.1, 1]).times(op), [0.1, 1])


def test_learned_times_reach_a_target_and_stay_in_order(op, rng):
    x = torch.tensor(rng.standard_normal((120, 2)))
    goal = ms.Wavelets(scales=[0.002, 0.05])
    wavelets = ms.Wavelets(scales=[0.01, 0.02], learnable=True)
    optimiser = torch.optim.LBFGS(wavelets.parameters(), 1, 60, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        value = (wavelets(op, x) - goal(op, x)).square().sum()
        value.backward()
        return value.detach()

    optimiser.step(loss)
    assert_allclose(wavelets.times(op).detach(), goal.times(op), rtol=1e-3)


def test_a_flat_signal_gives_flat_bands_and_back(op, rng):
    x, wavelets = rng.standard_normal(120), ms.Wavelets(kind="spectral")
    bands = wavelets(op, x)
    assert bands.shape == (9, 120)
    assert_allclose(wavelets.inverse(op, bands), x, atol=1e-9)


@pytest.mark.parametrize(
    "awkward",
    [
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f8"),
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: np.asfortranarray(x),
        lambda x: x.tolist(),
        lambda x: x.astype(np.uint16),
        lambda x: x.astype(np.longdouble),
    ],
)
def test_arrays_of_any_make_give_the_same_bands(op, rng, awkward):
    x = rng.integers(9, size=(120, 2)).astype(float)
    assert_allclose(ms.Wavelets()(op, awkward(x)), ms.Wavelets()(op, x), atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"times": [2, 1]}, "increasing"),
        ({"times": [0, 1]}, "positive"),
        ({"times": [1, np.nan]}, "finite"),
        ({"times": []}, "non-empty"),
        ({"times": "soon"}, "numbers"),
        ({"times": [1], "n_scales": 3}, "at most one"),
        ({"n_scales": 0}, "1 to 256"),
        ({"kind": "temporal"}, "kind"),
    ],
)
def test_bad_settings_name_their_cause(arguments, cause):
    with pytest.raises(ms.InputError, match=cause):
        ms.Wavelets(**arguments)


def test_the_inverse_checks_the_number_of_bands(op):
    with pytest.raises(ms.InputError, match=r"shape \(9,"):
        ms.Wavelets().inverse(op, np.ones((8, 120)))
