"""``make bench-gpu``: the kernels, whole fits and the command on a GPU. It writes docs/results/gpu.md.

It needs 20 Newsgroups and about 60 GB of the host's memory, and generates its other corpora.
``--smoke`` runs most of the same code on tiny problems without a GPU, and prints the page.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import scipy.sparse as sp
import torch
from joblib import Parallel, delayed

from bench.corpora import write_texts, zipfian
from bench.gpu import fits, rates
from bench.gpu.clock import DEVICE, SMOKE, now, seconds_of
from bench.jobs import ROOT, matrix, table, write_page
from torchtopics import Corpus
from torchtopics.core.ops.selection import select_threads
from torchtopics.corpus.corpus import Origin, unchecked

GENERATED = (6, 30, 4) if SMOKE else (300_000, 100_000, 333)  # documents, words and mean length
N_PARTS, N_COPIES = (2, 2) if SMOKE else (10, 40)  # of the largest corpus; and of the repeated posts


def commit():
    """``BENCH_COMMIT`` names it in a copy of the checkout that has no history."""
    command = ["git", "describe", "--always", "--dirty"]
    return (
        os.environ.get("BENCH_COMMIT")
        or subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    )


def generate(texts):
    """The parts of the largest corpus, which have the same topics, and a CSV file as large as one of them."""
    jobs = [delayed(write_texts)(texts, *((30, 30, 8) if SMOKE else GENERATED))]
    jobs += [delayed(zipfian)(*GENERATED, part=part) for part in range(N_PARTS)]
    return Parallel(n_jobs=-1, prefer="threads")(jobs)[1:]


def command_sentence(texts):
    keys = [f"dataset.path={texts}", f"device={DEVICE}", f"output_dir={texts.with_name('out')}"]
    keys += ["n_topics=2"] if SMOKE else ["n_topics=100"]
    command = [sys.executable, "-m", "torchtopics.run", *keys]
    seconds = seconds_of(partial(subprocess.run, command, check=True, capture_output=True))
    return (
        f"The whole command takes {seconds:.0f} s on a CSV file of 100 M generated tokens, with 100 topics."
    )


def page(texts):
    parts, speed = generate(texts), rates.bandwidth()
    large = Corpus(parts[0])
    part, small = (large[: max(len(large) // share, 3)] for share in (40, 200))
    posts = part if SMOKE else Corpus(matrix("newsgroups"))
    repeated = unchecked(sp.vstack([posts.counts] * N_COPIES, format="csr"), None, Origin())
    few, some, many = (2, 3, 4) if SMOKE else (20, 128, 1024)
    card = "No GPU, so nothing here counts" if SMOKE else torch.cuda.get_device_name()
    yield "# Speed on a GPU"
    yield (
        f"Written by `make bench-gpu`, at commit {commit()}. {card}, with a measured bandwidth of "
        f"{speed / 1e9:,.0f} GB/s; torch {torch.__version__}, Triton {version('triton')}, "
        f"{select_threads(None)} CPU threads. Each figure is of one run."
    )
    yield (
        f"The **posts** are 20 Newsgroups, with {posts.lengths.sum():,} tokens. The **repeated posts** are "
        f"{N_COPIES} copies of them: real documents, enough to fill the card, though their topics come "
        f"out sharper than a real corpus's would. The **generated** corpus has {len(large):,} documents, "
        f"{large.shape[1]:,} words and {large.lengths.sum():,} tokens. Its documents hold many more topics, "
        "so that fetching their weights from memory is the limit."
    )

    yield "## Whole fits of LDA"
    yield "Times are from a corpus on the host to results on the host, with the kernels compiled."
    cases = [("Posts", posts, size, fit) for size in (few, some) for fit in fits.FITS]
    cases += [("Repeated posts", repeated, size, "The default") for size in (some, many)]
    cases += [("Generated", large, some, fit) for fit in fits.FITS] + [
        ("Generated", large, many, "The default")
    ]
    rows = [fits.fit_row(*case) for case in (cases[:3] if SMOKE else cases)]
    largest = unchecked(sp.vstack(parts, format="csr"), None, Origin())
    rows.append(fits.fit_row(f"Generated, {N_PARTS} times as many", largest, many, "The default", False))
    del parts, largest
    header = [
        "Corpus",
        "K",
        "Fit",
        "Starts",
        "Iterations",
        "G tokens a second",
        "`fit` (s)",
        "`transform` (s)",
    ]
    yield table(header, rows)
    yield (
        f"With K = {many:,}, α = 50/K, β = 0.01 and the textbook start, sweeps 3 to 22 take "
        f"{fits.textbook_rate(repeated, many):,.0f} M tokens a second of the repeated posts, and "
        f"{fits.textbook_rate(large, many):,.0f} M of the generated corpus."
    )
    yield command_sentence(texts)

    yield "## Topics that three seeds share, on the posts"
    rows = [
        fits.agreement_row(posts, size, 2 if SMOKE else 3) for size in ([few] if SMOKE else [20, 100, 400])
    ]
    yield table(["K", "Starts", "Shared", "Mean `topic_stability_`", "`fit` (s)"], rows)
    if not SMOKE:
        yield "## Launches and compiling"
        yield table(["A default fit of the posts", "Launches", "Seconds"], fits.launch_rows(posts))
        yield fits.first_fits_sentence()

    yield "## Millions of elements a second"
    yield "Triton gets the generated corpus. The tensor ops and the CPU get a fortieth of it."
    for n_topics in [many] if SMOKE else [32, many]:
        corpora = {name: large if name == "Triton" else part for name in rates.PATHS}
        yield rates.rates_table(corpora, n_topics, speed)
    yield rates.chains_sentence(small, some)
    yield rates.sam_sentence(posts)


if __name__ == "__main__":
    if not (SMOKE or torch.cuda.is_available()):
        sys.exit("No CUDA GPU was found.")
    with tempfile.TemporaryDirectory() as folder:
        if SMOKE:
            os.environ["TRITON_INTERPRET"] = "1"
        paragraphs, began = [], now()
        for paragraph in page(Path(folder, "texts.csv")):
            print(f"After {now() - began:.0f} s:", paragraph, sep="\n", file=sys.stderr)
            paragraphs.append(paragraph)
    if SMOKE:
        print(*paragraphs, sep="\n\n")
    else:
        write_page("gpu.md", *paragraphs)
