"""``make bench-gpu``: each kernel's rate beside the tensor ops, the CPU and the card's bandwidth.

It generates its corpora, and needs none of the text, task or command-line dependencies.
``--smoke`` runs the same code on a tiny problem without a GPU.
"""

import os
import sys
import time

import numpy as np
import torch

from bench.corpora import zipfian
from bench.jobs import table
from torchtopics import LDA, PLSA, SAM, Corpus
from torchtopics.ops.batch import Entries
from torchtopics.ops.em import DocumentPass
from torchtopics.ops.random.reference import make_keys
from torchtopics.ops.selection import select_device, select_ops, select_threads

SMOKE = "--smoke" in sys.argv
DEVICE = "cpu" if SMOKE else "cuda"
PATHS = {"Triton": ("triton", DEVICE), "tensor ops": ("torch", DEVICE), "CPU": ("numba", "cpu")}


def now():
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_for(action, n_warm=1):
    for _ in range(n_warm):
        action()
    began, n_runs = now(), 0
    while not n_runs or (now() - began < 0.3 and not SMOKE):
        action()
        n_runs += 1
    return (now() - began) / n_runs


def bandwidth():
    """Bytes read and written a second by a large copy."""
    source = torch.ones(2**12 if SMOKE else 2**29, device=DEVICE)
    target = torch.empty_like(source)
    return 2 * source.nbytes / seconds_for(lambda: target.copy_(source))


def kernel_rates(counts, n_topics, backend, device):
    """For each operation: elements a second, and the bytes that it must move for each."""
    ops = select_ops(backend, select_device(device), select_threads(None), n_topics, graphs=device == "cuda")
    tokens, entries = (batch.to(ops.device) for batch in (ops.tokens(counts), Entries.from_matrix(counts)))
    (n_docs, n_words), n_tokens, row = counts.shape, len(tokens.words), 4 * n_topics
    z = torch.randint(n_topics, (1, n_tokens), dtype=torch.int16, device=ops.device)
    topics, keys = ops.empty_topics(1, n_words, n_topics), make_keys(0, 1, 1)[0].to(ops.device)
    word_topic, expected = ops.zeros(topics.weights.shape, torch.int32), ops.zeros(topics.weights.shape)
    alpha = ops.pad(torch.full((1, n_topics), 0.1))
    priors = alpha[:, None]
    theta = ops.pad(torch.full((1, n_docs, n_topics), 1 / n_topics))
    out = DocumentPass(
        torch.empty_like(theta), ops.zeros((1, counts.nnz)), ops.zeros((1, n_docs), torch.float64)
    )
    offset = ops.zeros((n_words,)) + 1e-9
    work = {
        "count (tokens)": (lambda: ops.count_words(tokens, z, word_topic, True), n_tokens, 14),
        "draw Φ (entries)": (
            lambda: ops.draw_topics(word_topic, alpha / 10, keys, topics),
            n_words * n_topics,
            8,
        ),
        "resample (tokens)": (lambda: ops.resample_short(tokens, z, topics, priors, keys), n_tokens, row),
        "documents' terms (tokens)": (lambda: ops.document_terms(tokens, z, priors), n_tokens, 10),
        "EM by document (entries)": (
            lambda: ops.update_documents(entries, theta, topics.weights, offset, priors, n_topics, 1, out),
            counts.nnz,
            row,
        ),
        "EM by word (entries)": (
            lambda: ops.accumulate_words(entries, out.ratio, theta, topics.weights, expected, True),
            counts.nnz,
            row,
        ),
    }
    n_warm = 2 if (backend, device) == ("torch", "cuda") else 1  # the second call records the graph
    return {name: (size / seconds_for(action, n_warm), moved) for name, (action, size, moved) in work.items()}


def iteration_seconds(model, corpus, n_timed):
    """Within a real fit, after two iterations; for LDA it includes the evaluations of the likelihood."""
    ticks, n_timed = [], 1 if SMOKE else n_timed

    def tick(progress):
        if progress.iteration in (2, n_timed + 2):
            ticks.append(now())

    model.set_params(max_iter=n_timed + 2, n_starts=1, random_state=0, callbacks=[tick]).fit(corpus)
    return (ticks[1] - ticks[0]) / n_timed


def whole_fit(model, corpus):
    """As a user waits for it: from a matrix on the host to results on the host."""
    began = now()
    model.set_params(max_iter=2 if SMOKE else 200, n_starts=1, random_state=0).fit(corpus)
    fitted = now()
    model.transform(corpus)
    times = f"{fitted - began:.1f} s, transform {now() - fitted:.1f} s"
    return f"{model.method}: a fit of {model.n_iter_} iterations {times}"


def main():
    if SMOKE:
        os.environ["TRITON_INTERPRET"] = "1"
    elif not torch.cuda.is_available():
        sys.exit("No CUDA GPU was found.")
    speed = bandwidth()
    print(
        f"{'No GPU: these figures mean nothing' if SMOKE else torch.cuda.get_device_name()}; "
        f"torch {torch.__version__}"
    )
    print(f"Measured bandwidth: {speed / 1e9:,.0f} GB/s; {select_threads(None)} CPU threads")
    large = Corpus(zipfian(6, 30, 4) if SMOKE else zipfian(300_000, 100_000, 333))
    tenth = large[: max(len(large) // 10, 3)]
    n_tokens = {id(each): int(each.counts.sum()) for each in (large, tenth)}
    print(
        f"{len(large):,} documents, {large.shape[1]:,} words, {n_tokens[id(large)]:,} tokens. "
        "The tensor ops and the CPU get a tenth of them."
    )

    for n_topics in (4,) if SMOKE else (128, 600, 1024):
        corpora = {name: large if name == "Triton" else tenth for name in PATHS}
        rates = {name: kernel_rates(corpora[name].counts, n_topics, *path) for name, path in PATHS.items()}
        for name, (backend, device) in PATHS.items():
            where = {"backend": backend, "device": device}
            corpus = corpora[name]
            n_timed = 20 if name == "Triton" else 3
            sweep = iteration_seconds(
                LDA(n_topics, alpha=0.1, beta=0.01, burn_in=0, **where), corpus, n_timed
            )
            step = iteration_seconds(PLSA(n_topics, tol=0, **where), corpus, n_timed)
            cvb0 = iteration_seconds(
                LDA(n_topics, alpha=0.1, beta=0.01, method="cvb0", tol=0, **where), corpus, n_timed
            )
            rates[name] |= {
                "whole LDA sweep (tokens)": (n_tokens[id(corpus)] / sweep, 4 * n_topics),
                "whole CVB0 pass (entries)": (corpus.counts.nnz / cvb0, 8 * n_topics),
                "whole PLSA iteration (entries)": (corpus.counts.nnz / step, 8 * n_topics),
            }
        rows = [
            [name, *(f"{rates[path][name][0] / 1e6:,.0f}" for path in PATHS), f"{speed / moved / 1e6:,.0f}"]
            for name, (_, moved) in rates["Triton"].items()
        ]
        print(
            f"\nK = {n_topics}, millions a second\n\n"
            + table(["", *PATHS, "at the bandwidth, without caches"], rows),
            flush=True,
        )
        for method in "gibbs", "cvb0":
            print(
                whole_fit(
                    LDA(n_topics, alpha=0.1, beta=0.01, method=method, backend="triton", device=DEVICE), large
                ),
                flush=True,
            )

    small, n_topics = large[: max(len(large) // 200, 3)], 4 if SMOKE else 128
    for n_chains in 1, 2 if SMOKE else 32:
        sweep = iteration_seconds(
            LDA(n_topics, alpha=0.1, beta=0.01, n_chains=n_chains, backend="triton", device=DEVICE), small, 20
        )
        print(
            f"{len(small):,} documents, {n_chains} chain(s): "
            f"{n_chains * small.counts.sum() / sweep / 1e6:,.0f} million tokens a second"
        )
    for n_starts in 1, 2, 2 if SMOKE else 16:
        began = now()
        LDA(n_topics, n_starts=n_starts, max_iter=2, random_state=0, backend="triton", device=DEVICE).fit(
            small
        )
        print(f"{n_starts} start(s) and two sweeps: {now() - began:.2f} s")
    posts = tenth if SMOKE else Corpus(zipfian(18_800, 41_000, 125))  # the size of 20 Newsgroups
    steps = [
        iteration_seconds(SAM(2 if SMOKE else 50, tol=0, device=device, n_jobs=2), posts, 5)
        for device in (DEVICE, "cpu")
    ]
    print(f"SAM: {1e3 * steps[0]:,.1f} ms an iteration, {np.divide(*steps[::-1]):.1f} times two CPU cores")


if __name__ == "__main__":
    main()
