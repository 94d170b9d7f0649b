"""``make bench``: the speed page and its plot. It resumes; delete bench/work to measure afresh."""

import numpy as np

from bench.jobs import RESULTS, machine, table, write_page
from bench.speed import GIBBS_PEERS, MARGIN, VARIATIONAL_PEERS, measure
from torchtopics.report.plots import new_figure

NAMES = {
    "mallet": "MALLET",
    "sklearn_lda": "scikit-learn",
    "kl_nmf": "scikit-learn KL-NMF",
    "ours": "torchtopics",
}


def _name(key):
    return NAMES.get(key, key)


def _mean(runs, key):
    return float(np.mean([run[key] for run in runs]))


def _crossing(curve, threshold):
    """When a peer first reached the threshold, interpolated between its reports."""
    seconds, values = np.transpose(curve)
    return float(np.interp(threshold, np.maximum.accumulate(values), seconds))


def _first_fit(ladder, good):
    return next((fit for fit in ladder["fits"] if good(fit)), None)


def _quality_rows(n_topics, seeds):
    for peer in GIBBS_PEERS:
        runs = [seed[peer] for seed in seeds]
        if "missing" in runs[0]:
            yield [n_topics, _name(peer), "missing", *[""] * 6]
            continue
        thresholds = [run["log_joint"] - MARGIN for run in runs]
        theirs = np.mean([_crossing(run["curve"], each) for run, each in zip(runs, thresholds, strict=True)])
        fits = [
            _first_fit(seed["ours"], lambda fit, each=each: fit["log_joint"] >= each)
            for seed, each in zip(seeds, thresholds, strict=True)
        ]
        ours = ["not reached", "", "", ""]
        if all(fits):
            ours = [
                f"{_mean(fits, 'seconds'):.1f} ({_mean(fits, 'sweeps'):.0f})",
                f"**{theirs / _mean(fits, 'seconds'):.1f}**",
                f"{_mean(runs, 'perplexity'):,.0f} / {_mean(fits, 'perplexity'):,.0f}",
                f"{_mean(runs, 'peak_gb'):.2f} / {_mean([seed['ours'] for seed in seeds], 'peak_gb'):.2f}",
            ]
        yield [
            n_topics,
            _name(peer),
            f"{np.mean(thresholds):.3f}",
            f"{_mean(runs, 'seconds'):.1f}",
            f"{theirs:.1f}",
            *ours,
        ]


def _variational_rows(n_topics, runs):
    for peer, backend in *((peer, "numba") for peer in VARIATIONAL_PEERS), ("gensim", "torch"):
        run = runs[peer]
        if "missing" in run:
            yield [n_topics, _name(peer), "missing", *[""] * 4]
            continue
        fit = _first_fit(runs[backend], lambda fit, run=run: fit["perplexity"] <= run["perplexity"])
        ours = (
            [f"{fit['seconds']:.1f} ({fit['sweeps']})", f"**{run['seconds'] / fit['seconds']:.1f}**"]
            if fit
            else ["not reached", ""]
        )
        yield [n_topics, _name(peer), f"{run['perplexity']:,.0f}", f"{run['seconds']:.1f}", backend, *ours]


def _whole_rows(results):
    for key, label in (
        ("lda", "torchtopics LDA"),
        ("tomotopy", "tomotopy"),
        ("plsa", "torchtopics PLSA"),
        ("kl_nmf", None),
        ("enstop", None),
    ):
        run = results[key]
        if "missing" in run:
            yield [label or _name(key), "missing", "", ""]
        elif "sweeps" in run:
            yield [
                label,
                f"{1e3 * run['seconds'] / run['sweeps']:.0f}",
                f"{run['log_joint']:.3f}",
                f"{run['peak_gb']:.2f}",
            ]
        else:
            yield [label or _name(key), f"{1e3 * run['iteration_seconds']:,.1f}", "", f"{run['peak_gb']:.2f}"]


def _rate(run, tokens):
    if run is None:
        return ""
    return "missing" if "missing" in run else f"{tokens * run['sweeps'] / run['seconds'] / 1e6:.1f}"


def _plot(quality):
    figure, panels = new_figure(len(quality), size=(3.3, 3.0))
    for panel, (n_topics, seeds) in zip(panels, quality.items(), strict=True):
        curves = {"ours": [(fit["seconds"], fit["log_joint"]) for fit in seeds[0]["ours"]["fits"]]}
        curves |= {peer: seeds[0][peer]["curve"] for peer in GIBBS_PEERS if "curve" in seeds[0][peer]}
        for name, curve in curves.items():
            panel.plot(
                *np.transpose(curve),
                "o-" if name == "ours" else "-",
                markersize=4,
                linewidth=2.2 if name == "ours" else 1.5,
                label=_name(name),
            )
        best = max(value for curve in curves.values() for _, value in curve)
        panel.set(
            title=f"{n_topics:,} topics", xlabel="seconds", xlim=(0, None), ylim=(best - 0.4, best + 0.03)
        )
    panels[0].set_ylabel("log p(w, z) / N")
    panels[0].legend(frameon=False, loc="lower right")
    figure.suptitle("LDA on 20 Newsgroups: likelihood against time (each of our points is a whole fit)")
    RESULTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(RESULTS / "speed.png")


def write(results):
    _plot(results["quality"])
    corpora = results["corpora"]
    installed = results["quality"][20][0] | results["variational"][20] | results["whole"]
    packages = [
        name for name in ("tomotopy", "topica", "gensim", "enstop") if "missing" not in installed[name]
    ]
    write_page(
        "speed.md",
        "# Speed against other libraries",
        f"Written by `make bench`; [the method](../benchmarks.md). {machine(*packages)}.",
        "## Time to quality",
        "![Likelihood against time](speed.png)",
        table(
            [
                "K",
                "Peer",
                "Threshold",
                "Peer, 200 sweeps (s)",
                "Peer to threshold (s)",
                "Ours, s (sweeps)",
                "Ratio",
                "Perplexity, peer / ours",
                "Peak GB, peer / ours",
            ],
            [row for k, seeds in results["quality"].items() for row in _quality_rows(k, seeds)],
        ),
        "## Time to a variational library's perplexity",
        table(
            ["K", "Peer, 5 passes", "Perplexity", "Peer (s)", "Our back end", "Ours, s (sweeps)", "Ratio"],
            [row for k, runs in results["variational"].items() for row in _variational_rows(k, runs)],
        ),
        "## One iteration on all of 20 Newsgroups, K = 100",
        table(["", "ms an iteration", "log p(w, z) / N after 200", "Peak GB"], _whole_rows(results["whole"])),
        table(
            ["Our path", "LDA, ms a sweep", "PLSA, ms an iteration", "Peak GB"],
            [
                [
                    name,
                    f"{1e3 * lda['seconds'] / lda['sweeps']:,.0f}",
                    f"{1e3 * plsa['iteration_seconds']:,.0f}" if plsa else "",
                    f"{max(lda['peak_gb'], plsa['peak_gb'] if plsa else 0):.2f}",
                ]
                for name, (lda, plsa) in results["variants"].items()
            ],
        ),
        "The first fit on a machine compiles kernels, "
        "which adds {LDA:.0f} s for LDA and {PLSA:.0f} s for PLSA.".format(**results["compiling"]),
        "## The first sweeps on other corpora, in million tokens a second",
        table(
            ["Corpus", "Documents", "Words", "Tokens"],
            [
                [name, *(f"{each[key]:,}" for key in ("documents", "words", "tokens"))]
                for name, each in corpora.items()
            ],
        ),
        table(
            ["Corpus", "K", *map(_name, ("ours", "tomotopy"))],
            [
                [
                    corpus,
                    k,
                    *(_rate(runs.get(each), corpora[corpus]["tokens"]) for each in ("ours", "tomotopy")),
                ]
                for (corpus, k), runs in results["sweeps"].items()
            ],
        ),
        "On `lines` at K = 1,000, the dense path makes {} and the sparse path {}.".format(
            *(_rate(run, corpora["lines"]["tokens"]) for run in results["paths"].values())
        ),
        "## Ten times the tokens: a fit of 30 sweeps, K = 100",
        table(
            ["Corpus", "Seconds", "Peak GB"],
            [
                [name, f"{run['seconds']:.2f}", f"{run['peak_gb']:.2f}"]
                for name, run in results["scaling"].items()
            ],
        ),
        "## Learned priors: K = 100, 200 sweeps",
        table(
            ["", "Held-out perplexity", "Seconds"],
            [
                [
                    name,
                    *(
                        ["missing", ""]
                        if "missing" in run
                        else [f"{run['perplexity']:,.0f}", f"{run['seconds']:.1f}"]
                    ),
                ]
                for name, run in results["priors"].items()
            ],
        ),
    )


if __name__ == "__main__":
    write(measure())
