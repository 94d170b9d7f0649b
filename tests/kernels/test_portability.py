"""What can be checked of other hardware without having it."""

import json
import os
import platform
import subprocess
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.kernels.numba_probes import log_and_exp
from tests.support import CUDA, INTERPRETED, planted
from torchtopics import LDA, InputError
from torchtopics.core.ops import selection
from torchtopics.core.ops.backends import tensor_ops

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


@pytest.fixture
def interpreted_card(monkeypatch, tmp_path):
    """Triton's interpreter stands for a card with an empty cache. Gives the uncached check."""
    from torchtopics.core.ops import triton_first_use

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(triton_first_use, "machine_of", lambda device: ("a card",))
    monkeypatch.setattr(triton_first_use, "only_compiling", nullcontext)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    check = selection._failure.__wrapped__
    return lambda n_topics: check("triton", torch.device("cpu"), n_topics)


@INTERPRETED
def test_auto_checks_triton_and_falls_back_with_a_warning(interpreted_card, monkeypatch):
    monkeypatch.setattr("torchtopics.core.ops.resample.triton_kernel.sweep", lambda *arguments: None)
    monkeypatch.setattr(selection, "_failure", lambda *arguments: interpreted_card(3))
    for _ in range(2):  # a failure is not remembered as a pass
        with pytest.warns(UserWarning, match="instead of the Triton kernels.*resampled tokens"):
            assert selection.select_ops("auto", torch.device("cuda", 0), 1, 3).name == "torch"


@INTERPRETED
def test_a_check_that_passed_is_made_again_only_for_other_kernels_or_another_card(
    interpreted_card, monkeypatch
):
    assert interpreted_card(3) is None
    monkeypatch.setattr("torchtopics.core.ops.triton_first_use.exercise", lambda *arguments: 1 / 0)
    assert interpreted_card(3) is None and interpreted_card(16) is None
    assert "ZeroDivisionError" in interpreted_card(17)
    monkeypatch.setattr("torchtopics.core.ops.triton_first_use.machine_of", lambda device: ("another",))
    assert "ZeroDivisionError" in interpreted_card(3)


@CUDA
@pytest.mark.parametrize("n_topics", [9000, 32767])
def test_the_kernels_take_the_most_topics_that_a_model_may_have(n_topics):
    corpus = planted().corpus
    model = LDA(n_topics, max_iter=4, n_starts=1, backend="triton", random_state=0).fit(corpus)
    assert (model.topic_word_counts_.sum(0) == corpus.word_totals).all()
    assert model.transform(corpus) == pytest.approx(
        model.set_params(backend="torch").transform(corpus), abs=1e-4
    )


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

    pytest.importorskip("triton")
    monkeypatch.setattr(selection, "triton_ops", compile_launcher)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    assert "install gcc and python3-dev" in selection._failure.__wrapped__("triton", torch.device("cpu"), 3)
