"""Ranks under torchrun, on loopback: several on one node, two nodes, and two GPUs."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cli.fit_on_ranks import fit_all
from tests.support import CUDA
from torchtopics import load
from torchtopics.core.memory import host_memory

LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "PYTHONPATH": str(Path(__file__).parents[2]),
}
TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")


@pytest.mark.parametrize(
    ("device", "ranks_by_node"), [("cpu", [2, 1]), pytest.param("cuda", [2], marks=[CUDA, TWO_GPUS])]
)
def test_every_rank_gets_the_single_process_result(device, ranks_by_node, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        job = f"--nnodes={len(ranks_by_node)} --master-addr=127.0.0.1 --master-port={probe.getsockname()[1]}"
    options = {"cwd": tmp_path, "env": os.environ | LOOPBACK, "stderr": subprocess.PIPE, "text": True}
    arguments = (
        f"-m torch.distributed.run {job} --node-rank={node} --nproc-per-node={n} "
        f"-m tests.cli.fit_on_ranks {device}"
        for node, n in enumerate(ranks_by_node)
    )
    nodes = [subprocess.Popen([sys.executable, *each.split()], **options) for each in arguments]
    try:
        for node in nodes:
            errors = node.communicate(timeout=400)[1]
            assert node.returncode == 0, errors
    finally:
        for node in nodes:
            node.terminate()
    for name, single in fit_all(False, device).items():
        for rank in range(sum(ranks_by_node)):
            shared, tolerance = (
                load(tmp_path / f"{name}-{rank}.safetensors"),
                0 if name in ("LDA", "Voted") else 5e-3,
            )
            assert np.abs(shared.doc_topic_ - single.doc_topic_).max() <= tolerance
            assert np.abs(shared.components_ - single.components_).max() <= tolerance
            assert shared.history_ == pytest.approx(single.history_, rel=1e-5 if tolerance else 0, abs=0)


def test_the_ranks_of_a_machine_share_its_memory(monkeypatch):
    whole = host_memory.__wrapped__()
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert host_memory.__wrapped__() == whole // 4
