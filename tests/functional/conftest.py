import pytest

from tests.support import BACKENDS, make_ops
from torchtopics.core.training.runtime import Runtime


@pytest.fixture(params=BACKENDS)
def device(request, monkeypatch):
    """With the functions on each back end in turn."""
    ops = make_ops(request.param)
    monkeypatch.setattr(Runtime, "ops", lambda *arguments: ops)
    return ops.device
