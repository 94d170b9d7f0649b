import pytest
import torch

from tests.cli.conftest import command

__all__ = ["command"]


@pytest.fixture(autouse=True)
def without_a_gpu(monkeypatch):
    """The released results are a CPU's, and another back end draws other samples."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
