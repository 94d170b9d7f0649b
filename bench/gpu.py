"""``make bench-gpu``: the kernels, the vote and the whole command on a GPU. It writes docs/results/gpu.md.

It generates its corpora. Only its last table needs pandas or Hydra, and says so where they are missing.
``--smoke`` runs the same code on a tiny problem without a GPU, and prints the page.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch

from bench.corpora import write_texts, zipfian
from bench.jobs import matrix, table, write_page
from torchtopics import LDA, PLSA, SAM, Corpus, read_corpus
from torchtopics.ops.em import DocumentPass
from torchtopics.ops.random.reference import make_keys
from torchtopics.ops.selection import select_device, select_ops, select_threads

SMOKE = "--smoke" in sys.argv
DEVICE = "cpu" if SMOKE else "cuda"
POSTS, N_JOB_TOPICS = (18_800, 41_000, 125), 2 if SMOKE else 50  # the size of 20 Newsgroups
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
        "resample and count (tokens)": (
            lambda: ops.sweep([(tokens, z)], topics, priors, keys, word_topic),
            n_tokens,
            row,
        ),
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


def seconds_of(action):
    began = now()
    action()
    return now() - began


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
            seconds = iteration_seconds(model, corpus, 20 if name == "Triton" else 3)
            rates[name][f"whole {title}"] = size / seconds, moved * n_topics
    rows = [
        [name, *(f"{rates[path][name][0] / 1e6:,.0f}" for path in PATHS), f"{speed / moved / 1e6:,.0f}"]
        for name, (_, moved) in rates["Triton"].items()
    ]
    return table([f"K = {n_topics:,}", *PATHS, "At the bandwidth, without caches"], rows)


def fit_rows(corpus, n_topics):
    """As a user waits for them: from a matrix on the host to results on the host, with the kernels built."""
    fits = {"The default, with its vote": {}, "One start": {"n_starts": 1}, "CVB0": {"method": "cvb0"}}
    for title, settings in fits.items():
        tiny = {"max_iter": 2, "n_starts": settings.get("n_starts", 2)} if SMOKE else {}
        model = LDA(n_topics, random_state=0, backend="triton", device=DEVICE, **settings | tiny)
        if not SMOKE:
            model.fit(corpus[:2000])
        times = (seconds_of(partial(step, corpus)) for step in (model.fit, model.transform))
        cells = [f"{seconds:.2f}" for seconds in times]
        yield [f"{len(corpus):,}", n_topics, title, model.n_starts_, model.n_iter_, *cells]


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


def job_in_python(path, device):
    corpus = read_corpus(path)
    LDA(N_JOB_TOPICS, device=device, random_state=0).fit(corpus).report(corpus).save(
        path.with_name("report.html")
    )


def whole_command(path, device):
    settings = f"dataset.path={path}", f"n_topics={N_JOB_TOPICS}", f"device={device}"
    folder = f"output_dir={path.with_name('out')}", "overwrite=true"
    subprocess.run(
        [sys.executable, "-m", "torchtopics.run", *settings, *folder], check=True, capture_output=True
    )


def job_rows():
    """Each is the second of two runs."""
    jobs = {"Reading, fitting and the report, in Python": job_in_python, "The whole command": whole_command}
    needs = {job_in_python: ["pandas", "clevercsv"], whole_command: ["hydra", "tensorboard"]}
    with tempfile.TemporaryDirectory() as folder:
        write_texts(path := Path(folder, "texts.csv"), *((30, 30, 8) if SMOKE else POSTS))
        for title, job in jobs.items():
            if missing := [name for name in needs[job] if not find_spec(name)]:
                yield [title, f"needs {missing[0]}", ""]
                continue
            runs = (
                [seconds_of(partial(job, path, device)) for _ in range(2 - SMOKE)]
                for device in (DEVICE, "cpu")
            )
            yield [title, *(f"{seconds[-1]:.1f}" for seconds in runs)]


def page():
    speed, sizes = bandwidth(), (4,) if SMOKE else (32, 128, 1024)
    large = Corpus(zipfian(6, 30, 4) if SMOKE else matrix("zipf100m"))
    tenth, small = (large[: max(len(large) // share, 3)] for share in (10, 200))
    posts = tenth if SMOKE else Corpus(zipfian(*POSTS))
    card = "No GPU, so nothing here counts" if SMOKE else torch.cuda.get_device_name()
    yield "# Speed on a GPU"
    yield (
        f"Written by `make bench-gpu`. {card}, with a measured bandwidth of {speed / 1e9:,.0f} GB/s; "
        f"torch {torch.__version__}, Triton {version('triton')}, {select_threads(None)} CPU threads. "
        "All corpora are generated."
    )
    yield "## Millions of elements a second"
    yield (
        f"Triton gets {len(large):,} documents with {large.shape[1]:,} words and {large.lengths.sum():,} "
        "tokens. The tensor ops and the CPU get a tenth of them."
    )
    for n_topics in sizes:
        yield rates_table({name: large if name == "Triton" else tenth for name in PATHS}, n_topics, speed)
    yield chains_sentence(small, 4 if SMOKE else 128)
    yield sam_sentence(posts)
    yield "## Whole fits of LDA"
    cases = [(posts, sizes[0])] if SMOKE else [(posts, 20), (posts, 128), (large, 128), (large, 1024)]
    header = ["Documents", "K", "Fit", "Starts", "Iterations", "`fit` (s)", "`transform` (s)"]
    yield table(header, (row for case in cases for row in fit_rows(*case)))
    yield f"## From a CSV file of {POSTS[0]:,} texts to a report on {N_JOB_TOPICS} topics"
    yield table(["", "With the GPU (s)", "On the CPU (s)"], job_rows())


if __name__ == "__main__":
    if SMOKE:
        os.environ["TRITON_INTERPRET"] = "1"
        print(*page(), sep="\n\n")
    elif torch.cuda.is_available():
        write_page("gpu.md", *page())
    else:
        sys.exit("No CUDA GPU was found.")
