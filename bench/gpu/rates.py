"""Each kernel's rate, beside the tensor ops, the CPU and the card's bandwidth."""

import torch

from bench.gpu.clock import DEVICE, SMOKE, iteration_seconds, seconds_for
from bench.jobs import table
from torchtopics import LDA, PLSA, SAM
from torchtopics.core.ops.em import DocumentPass
from torchtopics.core.ops.random.reference import make_keys
from torchtopics.core.ops.selection import select_device, select_ops, select_threads

PATHS = {"Triton": ("triton", DEVICE), "tensor ops": ("torch", DEVICE), "CPU": ("numba", "cpu")}


def bandwidth():
    """Bytes read and written a second by a large copy."""
    source = torch.ones(2**12 if SMOKE else 2**29, device=DEVICE)
    target = torch.empty_like(source)
    return 2 * source.nbytes / seconds_for(lambda: target.copy_(source))


def kernel_rates(counts, n_topics, backend, device):
    """For each operation: elements a second, and the bytes that it must move for each."""
    ops = select_ops(backend, select_device(device), select_threads(None), n_topics, graphs=device == "cuda")
    tokens, entries = ops.tokens(counts), ops.entries(counts)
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


def rates_table(corpora, n_topics, speed):
    rates = {name: kernel_rates(corpora[name].counts, n_topics, *path) for name, path in PATHS.items()}
    for name, (backend, device) in PATHS.items():
        where, corpus = {"backend": backend, "device": device}, corpora[name]
        n_tokens, n_entries, priors = corpus.lengths.sum(), corpus.counts.nnz, {"alpha": 0.1, "beta": 0.01}
        whole = {
            "LDA sweep (tokens)": (LDA(n_topics, burn_in=0, **priors, **where), n_tokens, 4),
            "CVB0 pass (entries)": (LDA(n_topics, method="cvb0", tol=0, **priors, **where), n_entries, 8),
            "PLSA iteration (entries)": (PLSA(n_topics, tol=0, **where), n_entries, 8),
        }
        for title, (model, size, moved) in whole.items():
            seconds = iteration_seconds(model, corpus, 10 if name == "Triton" else 1)
            rates[name][f"whole {title}"] = size / seconds, moved * n_topics
    rows = [
        [name, *(f"{rates[path][name][0] / 1e6:,.0f}" for path in PATHS), f"{speed / moved / 1e6:,.0f}"]
        for name, (_, moved) in rates["Triton"].items()
    ]
    return table([f"K = {n_topics:,}", *PATHS, "At the bandwidth, without caches"], rows)


def chains_sentence(corpus, n_topics):
    rates = {}
    for n_chains in 1, 2 if SMOKE else 32:
        model = LDA(n_topics, alpha=0.1, beta=0.01, n_chains=n_chains, backend="triton", device=DEVICE)
        rates[n_chains] = n_chains * corpus.lengths.sum() / iteration_seconds(model, corpus, 20) / 1e6
    figures = ", and ".join(f"{rate:,.0f} with {n_chains}" for n_chains, rate in rates.items())
    return f"On {len(corpus):,} documents, the sampler's millions of tokens a second by chains are {figures}."


def sam_sentence(corpus):
    models = (SAM(2 if SMOKE else 50, tol=0, device=device, n_jobs=2) for device in (DEVICE, "cpu"))
    here, on_cpu = (iteration_seconds(model, corpus, 5) for model in models)
    return f"An iteration of SAM takes {1e3 * here:,.1f} ms, against {1e3 * on_cpu:,.1f} on two CPU cores."
