import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from lbpcore._kernels import dispatch
from lbpcore._util import threads

settings.register_profile(
    "lbpcore",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("LBPCORE_EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("lbpcore")


@pytest.fixture(params=dispatch.supported)
def isa(request):
    """Run the test on every build of the kernels that this CPU can run."""
    before = dispatch.isa
    dispatch.use(request.param)
    yield request.param
    dispatch.use(before)


@pytest.fixture(autouse=True)
def eager_threads(monkeypatch):
    """Small test images would not otherwise be worth a second thread."""
    monkeypatch.setattr(threads, "LEAST_WORK", 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photo():
    from skimage import data

    return data.camera()


@pytest.fixture(scope="session")
def data_folder():
    """Find a public data set by its folder's name, or skip."""

    def find(name):
        folder = Path(os.environ.get("LBPCORE_DATA", "")).resolve() / name
        if not folder.is_dir():
            pytest.skip(f"LBPCORE_DATA has no folder {name}")
        return folder

    return find
