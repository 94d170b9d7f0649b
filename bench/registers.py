"""Compile the Triton kernels for an H100 (sm_90), which needs no GPU, and read their machine code.

A kernel's loops over tokens or entries are its innermost loops. The instructions in them, over the
tokens that one round takes, are what a token costs. ``--json`` prints the same for a program.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from bench.jobs import table
from torchtopics.ops.count.triton_kernel import count_kernel, terms_kernel
from torchtopics.ops.cvb0.triton_kernel import cvb0_documents_kernel, cvb0_words_kernel
from torchtopics.ops.dirichlet.triton_kernel import log_gamma_kernel
from torchtopics.ops.em.triton_kernel import documents_kernel, words_kernel
from torchtopics.ops.resample.triton_dense import chances_kernel, long_kernel, short_kernel
from torchtopics.ops.resample.triton_sparse import from_prior_kernel, sparse_kernel
from torchtopics.ops.tiles import WARP, entry_tile, token_tile, topic_tile

TYPES = {
    "*i16": "z remembered new_remembered prior_topics",
    "*i32": "docs words keys tokens rows counts by_word docs_by_word prior_rows chunk_words seen",
    "*i64": "indptr chunk_indptr terms",
    "*fp32": "phi scale priors scaled_priors theta prior out values doc_topic word_topic offset ratio "
    "shares new_shares beta factors own parts chances cumulative prior_masses",
    "*fp64": "log_likelihood",
    "fp32": "omega",
    "i64": "size n_items n_tokens n_entries",
}


def _compile(kernel, launch, types):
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
    return triton.compile(source, GPUTarget("cuda", 90, WARP), {"num_warps": launch["num_warps"]}).asm[
        "cubin"
    ]


def _dump(cubin):
    """Its use of resources, and its instructions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cubin").write_bytes(cubin)
        tools = triton.knobs.nvidia
        commands = [tools.cuobjdump.path, "--dump-resource-usage"], [tools.nvdisasm.path, "--print-code"]
        return [subprocess.check_output([*each, "kernel.cubin"], cwd=folder, text=True) for each in commands]


def innermost_loops(listing):
    """The instructions of each loop that holds no other; of the whole kernel, if it has no loop."""
    instructions, labels, loops = [], {}, []
    for label, instruction in re.findall(r"(?m)^(\.L_\w+):|^\s+/\*[0-9a-f]+\*/\s+(.*?);", listing):
        if label:
            labels[label] = len(instructions)
            continue
        instructions.append(instruction)
        jump = re.search(r"BRA\s.*`\((\.L_\w+)\)", instruction)
        # Rare cases are handled after the kernel's end, and jump back without being loops.
        if (
            jump
            and jump[1] in labels
            and "EXIT " not in instructions
            and len(instructions) > labels[jump[1]] + 1
        ):
            loops.append(range(labels[jump[1]], len(instructions)))
    inner = [loop for loop in loops if not any(other.stop - 1 in loop for other in loops if other != loop)]
    return [instructions[loop.start : loop.stop] for loop in inner] or [instructions]


def build(kernel, case, launch, per_round, **types):
    """``per_round`` is the number of tokens, entries or draws that a program takes at a time."""
    usage, listing = _dump(_compile(kernel, launch, types))
    registers, spilled = map(
        int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    )  # spills go to the stack
    looped = [instruction for loop in innermost_loops(listing) for instruction in loop]
    return {
        "kernel": kernel.__name__,
        "case": case,
        "warps": launch["num_warps"],
        "registers": registers,
        "spilled_bytes": spilled,
        "instructions": round(len(looped) * launch["num_warps"] / per_round, 1),
        "barriers": sum(bool(re.search(r"\bBAR\b", instruction)) for instruction in looped) / per_round,
    }


def builds():
    by_token = token_tile(1, True)
    yield build(log_gamma_kernel, "", {"BLOCK": 128, "num_warps": 1}, 128)
    yield build(count_kernel, "", {"BLOCK": 1024, "num_warps": 4}, 1024, out="*i32")
    yield build(terms_kernel, "", by_token, WARP)
    yield build(chances_kernel, "", by_token, WARP)
    yield build(from_prior_kernel, "K=1024", by_token | {"STEPS": 10}, WARP)
    for length in 128, 512, 1024:
        yield build(sparse_kernel, f"{length} tokens", by_token | {"BLOCKS": length // WARP}, 1)
    for width in 32, 128, 608, 1024:
        for kernel in short_kernel, long_kernel:
            tile = topic_tile(width, 1, True)
            yield build(kernel, f"K={width}", tile, tile["ROWS"])
    for width in 32, 128, 1024:
        for kernel in documents_kernel, words_kernel, cvb0_documents_kernel, cvb0_words_kernel:
            tile = entry_tile(width, True)
            yield build(kernel, f"K={width}", tile, tile["ROWS"])


if __name__ == "__main__":
    rows = list(builds())
    header = [
        "Kernel",
        "Case",
        "Warps",
        "Registers",
        "Spilled bytes",
        "Instructions a token",
        "Barriers a token",
    ]
    print(json.dumps(rows) if "--json" in sys.argv else table(header, [row.values() for row in rows]))
