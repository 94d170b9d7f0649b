"""Default fits on the pretend GPU, with every launch bound by Triton and compiled for an H100.

A compiled kernel cannot run here, so the tensor ops give each operation's result.
It prints the kernels' names.
"""

import json
import warnings
from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np
import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from tests import pretend_gpu
from tests.support import planted
from torchtopics import LDA, PLSA, SAM
from torchtopics.core.inference.spherical.sam_documents import improve_documents
from torchtopics.core.ops import selection
from torchtopics.core.ops.backends import tensor_ops, triton_ops
from torchtopics.core.ops.batch import LONG_ENTRIES

compiled = set()


class H100:
    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def only_compile(kernel, *arguments, grid, warmup, run=JITFunction.run, **options):
    assert all(
        pretend_gpu.on_gpu(each) for each in (*arguments, *options.values()) if isinstance(each, torch.Tensor)
    )
    assert all(type(size) is int for size in grid), f"{kernel.__name__} has the grid {grid!r}"
    with torch._C.DisableTorchFunction():
        assert run(kernel, *arguments, grid=grid, warmup=True, **options).metadata.enable_fp_fusion
    compiled.add(kernel.__name__)


def copied(value):
    if isinstance(value, torch.Tensor):
        return value.clone()
    if isinstance(value, list):
        return [copied(each) for each in value]
    if isinstance(value, tuple):
        return type(value)(*map(copied, value)) if hasattr(value, "_fields") else tuple(map(copied, value))
    return value


def both(device):
    fused = triton_ops(device)
    plain = replace(tensor_ops(device), improve_sam_documents=improve_documents)

    def in_turn(name):
        def operation(*arguments):
            arguments = [list(each) if isinstance(each, Iterator) else each for each in arguments]
            getattr(fused, name)(*copied(arguments))
            return getattr(plain, name)(*arguments)

        return operation

    names = [each.name for each in fields(fused) if callable(getattr(fused, each.name))]
    differing = {name for name in names if getattr(fused, name) is not getattr(plain, name)}
    return replace(fused, **{name: in_turn(name) for name in differing - {"zeros", "replay", "forget"}})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    triton.runtime.driver.set_active(H100())
    counts = planted(12, LONG_ENTRIES + 1, 2, length=20).corpus.counts.toarray()
    counts[0] = 2  # a long document has its own launches
    with pytest.MonkeyPatch.context() as patch, pretend_gpu.install(patch):
        patch.setattr(JITFunction, "run", only_compile)
        patch.setattr(selection, "triton_ops", both)
        where = {"n_topics": np.int64(3), "n_chains": np.int64(1), "device": "cuda", "random_state": 0}
        for model in LDA(max_iter=2, n_starts=2, **where), LDA(method="cvb0", max_iter=2, **where):
            model.fit(counts).transform(counts)
        PLSA(max_iter=2, n_starts=2, **where).fit(counts)
        SAM(max_iter=1, **where).fit(counts)
    print(json.dumps(sorted(compiled)))
