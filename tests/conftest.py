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


# Those that start processes, or compile, or train at length.
SLOW_FILES = "test_processes", "test_process", "test_ranks", "test_study", "test_portability"


def pytest_collection_modifyitems(items):
    """Triton's interpreter is slow too, so the quick tier only compares its kernels with the reference."""
    for item in items:
        is_interpreted = "triton" in item.name and not torch.cuda.is_available()
        if item.path.stem in SLOW_FILES or (is_interpreted and item.path.stem != "test_against_reference"):
            item.add_marker(pytest.mark.slow)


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
