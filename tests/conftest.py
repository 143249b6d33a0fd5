import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from simulated_cuda import simulated_cuda

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def card(request):
    """Tests marked `cuda` get the simulated device, unless there is a real one."""
    if request.node.get_closest_marker("cuda") and not torch.cuda.is_available():
        with simulated_cuda() as simulated:
            yield simulated
    else:
        yield None


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets; tests that ask for it are skipped without one."""
    folder = os.environ.get("MANIFOLD_SCATTER_DATA")
    if not folder:
        pytest.skip("MANIFOLD_SCATTER_DATA is not set")
    return Path(folder)
