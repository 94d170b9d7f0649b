"""What can be checked of other hardware without having it."""

import json
import os
import platform
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.kernels.numba_probes import log_and_exp
from tests.support import CUDA, INTERPRETED, planted
from torchtopics import LDA, InputError
from torchtopics.ops import selection
from torchtopics.ops.backends import tensor_ops

ROOT = Path(__file__).parents[2]


def test_vector_log_and_exp_are_accurate_to_float32():
    positive, exponents = (
        np.geomspace(1e-30, 1e30, 4096, dtype=np.float32),
        np.linspace(-54, 40, 4096, dtype=np.float32),
    )
    logs, powers = log_and_exp(positive, exponents)
    assert logs == pytest.approx(np.log(positive.astype(float)), rel=4e-7)
    assert powers == pytest.approx(np.exp(exponents.astype(float)), rel=4e-7, abs=0)


def compiling(*command):
    """What a module prints as JSON, in a process where Triton compiles and does not interpret."""
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_every_launch_of_a_fit_with_its_vote_is_bound_and_compiled():
    assert len(compiling("tests.kernels.compile_launches")) == 17


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
def test_triton_kernels_compile_for_an_h100_without_spills():
    builds = compiling("bench.registers", "--json")
    assert len({build["kernel"] for build in builds}) == 15
    assert not any(
        build["barriers"] for build in builds if build["kernel"] in ("sparse_kernel", "dense_kernel")
    )
    assert all(0 < build["registers"] <= 255 and build["spilled_bytes"] == 0 for build in builds)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets an x86 target")
def test_kernels_built_for_a_processor_without_wide_vectors_are_right(tmp_path):
    target = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    tests = ["tests/kernels/test_posterior.py::test_visits_match_the_posterior[numba-cpu-mixed]"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *tests],
        cwd=ROOT,
        env=os.environ | target,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@INTERPRETED
def test_auto_checks_triton_and_falls_back_with_a_warning(monkeypatch):
    from torchtopics.ops.resample import triton_kernel

    cpu, gpu = torch.device("cpu"), torch.device("cuda", 0)
    check = selection._failure.__wrapped__
    assert check("triton", cpu, 3) is None
    monkeypatch.setattr(triton_kernel, "sweep", lambda *arguments: None)
    monkeypatch.setattr(
        selection, "_failure", lambda backend, device, n_topics: check(backend, cpu, n_topics)
    )
    with pytest.warns(UserWarning, match="instead of the Triton kernels.*resampled tokens"):
        assert selection.select_ops("auto", gpu, 1, 3).name == "torch"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_what_is_asked_for_by_name_runs_or_raises(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET")
    for where, message in ({"device": "cuda"}, "no CUDA GPU"), ({"backend": "triton"}, "needs a CUDA GPU"):
        with pytest.raises(InputError, match=message):
            LDA(**where).fit(planted().corpus)
    assert LDA(max_iter=1).fit(planted().corpus).backend_ == "numba"


@CUDA
@pytest.mark.filterwarnings("error::UserWarning")
def test_auto_uses_triton_on_a_gpu_and_graphs_do_not_change_the_result(monkeypatch):
    corpus, settings = planted().corpus, {"n_topics": 4, "max_iter": 8, "random_state": 0, "device": "cuda"}
    assert LDA(**settings).fit(corpus).backend_ == "triton"
    replayed = LDA(backend="torch", **settings).fit(corpus)
    monkeypatch.setattr(selection, "tensor_ops", lambda device, graphs=False: tensor_ops(device))
    assert (
        LDA(backend="torch", **settings).fit(corpus).doc_topic_counts_ == replayed.doc_topic_counts_
    ).all()


def test_a_driver_that_torch_cannot_use_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.warns(UserWarning, match="Running on the CPU.*driver is probably too old.*pip install"):
        assert LDA(max_iter=1).fit(planted().corpus).backend_ == "numba"
    with pytest.raises(InputError, match="driver is probably too old"):
        LDA(device="cuda").fit(planted().corpus)
    assert selection.count_gpus() == 0


@pytest.mark.parametrize(
    "error", [RuntimeError("Failed to find C compiler."), subprocess.CalledProcessError(1, "gcc")]
)
def test_a_missing_compiler_is_named(monkeypatch, error):
    def compile_launcher(device):
        raise error

    monkeypatch.setattr(selection, "triton_ops", compile_launcher)
    assert "install gcc and python3-dev" in selection._failure.__wrapped__("triton", torch.device("cpu"), 3)
