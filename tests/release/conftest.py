import pytest
import torch

from tests.cli.conftest import command

__all__ = ["command"]


@pytest.fixture(autouse=True)
def without_a_gpu(monkeypatch):
    """The released results are a CPU's, and another back end draws other samples."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)


def comparable(metrics, names=None):
    """Without the perplexities. These corpora have copies, which the releases held out from each other."""
    assert set(names or ()) <= set(metrics)
    return {name: metrics[name] for name in names or metrics if "perplexity" not in name}
