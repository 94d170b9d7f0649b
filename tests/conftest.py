import os
from pathlib import Path

# The suite runs a process on each core, and idle library threads would spin against the others.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are imported

try:
    from hypothesis import settings
except ImportError:  # `make test-gpu` does without it
    pass
else:
    settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
    settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line(
        "filterwarnings", "ignore::RuntimeWarning:triton"
    )  # its NumPy evaluates masked lanes


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("TORCHTOPICS_DATA")
    if not folder or not Path(folder, "cranfield").is_dir():
        pytest.skip("TORCHTOPICS_DATA does not hold the real corpora")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def own_cache_of_embeddings(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHTOPICS_CACHE", str(tmp_path / "embedding-cache"))
