"""Compile the Triton kernels for an H100 (sm_90), which needs no GPU, and print registers and spills."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from torchtopics.ops.count.triton_kernel import count_kernel
from torchtopics.ops.cvb0.triton_kernel import cvb0_documents_kernel, cvb0_words_kernel
from torchtopics.ops.dirichlet.triton_kernel import log_gamma_kernel
from torchtopics.ops.em.triton_kernel import documents_kernel, words_kernel
from torchtopics.ops.resample.triton_kernel import long_kernel, short_kernel
from torchtopics.ops.tiles import row_tile

TYPES = {
    "*i16": "z remembered new_remembered",
    "*i32": "docs words keys tokens rows counts by_word docs_by_word prior_rows",
    "*i64": "indptr word_indptr",
    "*fp32": "phi scale priors theta prior out values doc_topic word_topic offset ratio "
    "shares new_shares beta factors own",
    "fp32": "omega",
    "i64": "size",
    "*fp64": "log_likelihood",
}


def build(kernel, launch, **types):
    types = {name: kind for kind, names in TYPES.items() for name in names.split()} | types
    constants = {name: value for name, value in launch.items() if name != "num_warps"}
    signature = {
        name: "constexpr" if name in constants else types.get(name, "i32") for name in kernel.arg_names
    }
    # As at a launch: tensors are aligned, and the width is a multiple of 16.
    aligned = {
        (i,): [["tt.divisibility", 16]]
        for i, (name, kind) in enumerate(signature.items())
        if kind[0] == "*" or name == "width"
    }
    source = ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": launch["num_warps"]})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cubin").write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", "kernel.cubin"]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", log).groups())  # spills go to the stack
    return {"kernel": kernel.__name__, "launch": launch, "registers": registers, "spilled_bytes": spilled}


def builds():
    yield build(log_gamma_kernel, {"BLOCK": 128, "num_warps": 1})
    yield build(count_kernel, {"BLOCK": 1024, "num_warps": 4}, out="*i32")
    for width in 32, 128, 1024:
        for kernel, elements in (
            (short_kernel, 128),
            (long_kernel, 1024),
            (documents_kernel, 2048),
            (words_kernel, 2048),
            (cvb0_documents_kernel, 1024),
            (cvb0_words_kernel, 1024),
        ):
            yield build(kernel, row_tile(width, 1, True, elements))


if __name__ == "__main__":
    if "--json" in sys.argv:
        print(json.dumps(list(builds())))
    else:
        print(*builds(), sep="\n")
