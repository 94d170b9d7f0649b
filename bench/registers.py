"""Compile the Triton kernels for an H100 (sm_90), which needs no GPU, and read their machine code.

A kernel's loops over tokens or entries are its innermost loops. The instructions in them, over the
tokens that one round takes, are what a token costs. ``--json`` prints the same for a program.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from bench.jobs import table
from torchtopics.core.ops.count.triton_documents import add_pairs_kernel, terms_kernel
from torchtopics.core.ops.count.triton_kernel import count_kernel, word_terms_kernel
from torchtopics.core.ops.count.triton_tally import TALLY_LANES, tally_kernel
from torchtopics.core.ops.cvb0.triton_kernel import cvb0_documents_kernel, cvb0_words_kernel, relax_kernel
from torchtopics.core.ops.dirichlet.triton_kernel import exponentiate_kernel, log_gamma_kernel
from torchtopics.core.ops.em.triton_kernel import documents_kernel, words_kernel
from torchtopics.core.ops.resample.triton_dense import dense_kernel
from torchtopics.core.ops.resample.triton_prior import prior_table_kernel
from torchtopics.core.ops.resample.triton_sparse import SLOTS, sparse_kernel
from torchtopics.core.ops.tiles import WARP, entry_tile, launch_options, span_tile, table_tile, topic_tile

TYPES = {
    "*i16": "z remembered own_topic",
    "*i32": "docs words keys rows counts by_word docs_by_word prior_rows chunk_words spans pairs n_pairs "
    "long long_counts queues queue_sizes n_taken guide",
    "*i64": "indptr chunk_indptr terms",
    "*fp32": "phi scale priors prior out values doc_topic word_topic offset ratio shares beta "
    "factors own_count parts masses cumulative weights logs largest sums new old sizes",
    "*fp64": "log_likelihood table",
    "fp32": "omega momentum",
    "i64": "size n_tokens n_entries",
}


def _compile(kernel, launch, types):
    types = {name: kind for kind, names in TYPES.items() for name in names.split()} | types
    options = launch_options(launch["num_warps"])
    constants = {name: value for name, value in launch.items() if name not in options}
    signature = {
        name: "constexpr" if name in constants else types.get(name, "i32") for name in kernel.arg_names
    }
    aligned = {
        (each.num,): [["tt.divisibility", 16]]
        for each in kernel.params
        if not (each.do_not_specialize or each.is_constexpr)
    }
    source = ASTSource(kernel, signature, constants, aligned)
    compiled = triton.compile(source, GPUTarget("cuda", 90, WARP), options)
    return compiled.asm["cubin"]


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


def _loads(loop):
    return Counter(re.findall(r"\bLDG\S*", " ".join(loop)))


def rounds(loops):
    """Each loop with the rounds that it makes at once.

    The compiler unrolls a short loop, and follows it with a plain copy for the last few rounds. The
    pair is known by its loads, and counts once.
    """
    while loops:
        loads, following = _loads(loops[0]), _loads(loops[1] if len(loops) > 1 else [])
        factor = loads.total() // max(following.total(), 1)
        unrolled = factor > 1 and loads == Counter({name: factor * n for name, n in following.items()})
        yield loops[0], factor if unrolled else 1
        loops = loops[2 if unrolled else 1 :]


def build(kernel, case, launch, per_round, **types):
    """``per_round`` is the number of tokens, entries or draws that a program takes at a time."""
    usage, listing = _dump(_compile(kernel.jitted, launch, types))
    # Spills go to the stack.
    registers, spilled = map(int, re.search(r"REG:(\d+) STACK:(\d+)", usage).groups())
    loops = list(rounds(innermost_loops(listing)))
    instructions = sum(len(loop) / factor for loop, factor in loops)
    barriers = sum(len(re.findall(r"\bBAR\b", " ".join(loop))) / factor for loop, factor in loops)
    return {
        "kernel": kernel.jitted.__name__,
        "case": case,
        "warps": launch["num_warps"],
        "registers": registers,
        "spilled_bytes": spilled,
        "instructions": round(instructions * launch["num_warps"] / per_round, 1),
        "barriers": barriers / per_round,
    }


def builds():
    yield build(log_gamma_kernel, "", {"BLOCK": 64, "num_warps": 1}, 64)
    yield build(count_kernel, "", {"BLOCK": 128, "num_warps": 1}, 128, out="*i32")
    yield build(tally_kernel, "", span_tile(1, True, TALLY_LANES, 1), TALLY_LANES)
    for kernel in terms_kernel, add_pairs_kernel:
        yield build(kernel, "", span_tile(1, True, 8, 4), WARP)
    yield build(sparse_kernel, "", {"LANES": WARP, "SLOTS": SLOTS, "num_warps": 1}, 1, word_topic="*i32")
    whole = {"beta": "*fp64", "terms": "*fp64", "sizes": "*i64"}
    yield build(word_terms_kernel, "", table_tile((1, 1, 128), True)[1], 128, **whole)
    for kernel in exponentiate_kernel, relax_kernel, prior_table_kernel:
        yield build(kernel, "K=1024", table_tile((1, 1, 1024), True)[1], 1024)
    for width in 32, 128, 608, 1024:
        for case in "short", "long":
            tile = topic_tile(width, 1, True) | {"COLLAPSED": case == "short"}
            yield build(dense_kernel, f"{case}, K={width}", tile, tile["ROWS"], word_topic="*i32")
    for width in 32, 128, 1024:
        for kernel in documents_kernel, words_kernel, cvb0_documents_kernel, cvb0_words_kernel:
            lean = kernel in (documents_kernel, words_kernel)
            tile = entry_tile(width, True, lean=lean) | (
                {"LONG": False} if "LONG" in kernel.jitted.arg_names else {}
            )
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
