"""``make bench-kernels``: the time of one iteration on each CPU path, and on other kinds of corpus."""

import shutil

from bench.jobs import WORK, job, machine, table, vector_unit, write_page

AVX2 = "AVX2", "haswell", "+avx2,+avx,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+sse4.2,+sse4.1,+ssse3,+sse3"
SSE = "128-bit vectors (SSE4.2)", "nehalem", "+sse4.2,+popcnt"
NARROWER = {"AVX-512": (AVX2, SSE), "AVX2": (SSE,)}
PROBLEM = {"corpus": "newsgroups", "n_topics": 100}


def _path_row(name, n_iter, environment=None, **settings):
    lda = job("ours.sweeps", environment, n_sweeps=n_iter, **settings, **PROBLEM)
    row = [name, f"{1e3 * lda['seconds'] / n_iter:,.0f}"]
    if "sampler" in settings:
        return [*row, ""]
    plsa = job("ours.plsa", environment, n_iter=n_iter, **settings, **PROBLEM)
    return [*row, f"{1e3 * plsa['iteration_seconds']:,.0f}"]


def paths():
    rows = [
        _path_row("Numba", 40),
        _path_row("Tensor ops", 4, backend="torch"),
        _path_row('Numba, `sampler="collapsed"` (one thread)', 10, sampler="collapsed"),
    ]
    for name, cpu, features in NARROWER.get(vector_unit(), ()):
        target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
        rows.append(_path_row(f"Numba, built for {name}", 40, target))
    shutil.rmtree(WORK / "empty-cache", ignore_errors=True)
    compiling = job("ours.compiling", {"NUMBA_CACHE_DIR": str(WORK / "empty-cache")})
    yield "## One iteration on all of 20 Newsgroups, K = 100"
    yield table(["Path", "LDA, ms a sweep", "PLSA, ms an iteration"], rows)
    yield (
        "The first fit on a machine compiles kernels, "
        "which adds {LDA:.0f} s to LDA from a single start, and then {PLSA:.0f} s to PLSA.".format(
            **compiling
        )
    )


def first_sweeps():
    corpora = {name: job("jobs.describe", name=name) for name in ("lines", "zipf20m")}

    def rate(function, corpus, **arguments):
        run = job(function, corpus=corpus, **arguments)
        if "missing" in run:
            return "missing"
        return f"{corpora[corpus]['tokens'] * run['sweeps'] / run['seconds'] / 1e6:.1f}"

    def row(corpus, n_topics):
        ours = rate("ours.sweeps", corpus, n_topics=n_topics, n_sweeps=3)
        compared = corpus == "lines" or n_topics == 100
        return [
            corpus,
            n_topics,
            ours,
            rate("peers.tomotopy", corpus, n_topics=n_topics, sweeps=3) if compared else "",
        ]

    yield "## The first sweeps on other corpora, in million tokens a second"
    sizes = (
        [name, *(f"{each[key]:,}" for key in ("documents", "words", "tokens"))]
        for name, each in corpora.items()
    )
    yield table(["Corpus", "Documents", "Words", "Tokens"], sizes)
    rows = [row(corpus, n_topics) for corpus in corpora for n_topics in (20, 100, 400, 1000)]
    yield table(["Corpus", "K", "torchtopics", "tomotopy"], rows)
    dense, sparse = (rate("ours.sweeps", "lines", n_topics=1000, path=path) for path in ("dense", "sparse"))
    yield (
        f"On `lines` with 1,000 topics, the sampler's dense path handles {dense} million tokens a second, "
        f"and its sparse path {sparse} million."
    )


def scaling():
    runs = {name: job("ours.lda", corpus=name, n_topics=100, sweeps=30) for name in ("zipf2m", "zipf20m")}
    yield "## Ten times the tokens: a fit of 30 sweeps, K = 100"
    rows = [[name, f"{run['seconds']:.2f}", f"{run['peak_gb']:.2f}"] for name, run in runs.items()]
    yield table(["Corpus", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    heading = f"Written by `make bench-kernels`; [the method](../benchmarks.md). {machine()}."
    write_page("kernels.md", "# The CPU kernels", heading, *paths(), *first_sweeps(), *scaling())
