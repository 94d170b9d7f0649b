"""``make bench``: the speed page and its plot. It resumes; delete bench/work to measure afresh."""

import json

import numpy as np

from bench.jobs import RESULTS, machine, table, write_page
from bench.speed import GIBBS_PEERS, MARGIN, NEWSGROUPS, REFERENCE, SAMPLERS, measure
from torchtopics.analysis.figures import new_figure

CORPORA = {NEWSGROUPS: "20 Newsgroups", "ap/90": "AP", "reuters/90": "Reuters"}
NAMES = {
    "mallet": "MALLET",
    "topica_averaged": "topica, averaged",
    "topica_cvb0": "topica, CVB0",
    "gensim": "gensim, 5 passes",
    "sklearn_lda": "scikit-learn, 5 passes",
    "gibbs": "torchtopics, the sampler",
    "cvb0": "torchtopics, CVB0",
}


def _name(key, run):
    return NAMES.get(key, key) + (f", {run['passes']} passes" if "passes" in run else "")


def _rows(results, rows_of):
    return [
        [CORPORA[each.corpus], each.n_topics, *row] for each, runs in results.items() for row in rows_of(runs)
    ]


def _ours(fit, their_seconds):
    return [f"{fit['seconds']:.2f} ({fit['sweeps']})", f"**{their_seconds / fit['seconds']:.1f}**"]


def _perplexity_rows(runs):
    for peer, run in runs["peers"].items():
        if "missing" in run:
            yield [_name(peer, run), "missing", "", "", ""]
            continue
        fit = runs["cvb0"][peer]
        ours = _ours(fit, run["seconds"]) if fit else [f"not reached: {runs['cvb0_best']:,.0f}", ""]
        yield [_name(peer, run), f"{run['perplexity']:,.0f}", f"{run['seconds']:.1f}", *ours]


def _samplers(runs):
    return {peer: runs["peers"][peer] for peer in SAMPLERS if "missing" not in runs["peers"][peer]}


def _as_good_as_best(runs):
    """The other samplers' best perplexity and shortest time, and our shortest fit as good, or None."""
    perplexity, seconds = (
        min(run[key] for run in _samplers(runs).values()) for key in ("perplexity", "seconds")
    )
    return perplexity, seconds, next((fit for fit in runs["ladder"] if fit["perplexity"] <= perplexity), None)


def _sampler_rows(runs):
    if runs["ladder"]:
        perplexity, seconds, fit = _as_good_as_best(runs)
        yield [f"{perplexity:,.0f}", f"{seconds:.1f}", *(_ours(fit, seconds) if fit else ["not reached", ""])]


def _default_rows(runs):
    peers = _samplers(runs)
    shown = {
        min(peers, key=lambda peer: peers[peer][key]): None for key in ("seconds", "perplexity") if peers
    }
    for key, run in ({peer: peers[peer] for peer in shown} | runs["defaults"]).items():
        figures = f"{run['perplexity']:,.0f}", f"{run['seconds']:.1f}", f"{run['peak_gb']:.2f}"
        yield [_name(key, run), *figures]


def _crossing(curve, threshold):
    """When a peer first reached the threshold, interpolated between its reports."""
    seconds, values = np.transpose(curve)
    return float(np.interp(threshold, np.maximum.accumulate(values), seconds))


def _likelihood_rows(runs):
    for peer in GIBBS_PEERS:
        run = runs["peers"][peer]
        if "missing" in run:
            continue
        threshold = run["log_joint"] - MARGIN
        theirs = _crossing(run["curve"], threshold)
        fit = next((fit for fit in runs["ladder"] if fit["log_joint"] >= threshold), None)
        ours = _ours(fit, theirs) if fit else ["not reached", ""]
        yield [_name(peer, run), f"{threshold:.3f}", f"{theirs:.1f}", *ours]


def _labelled(runs, columns):
    """A row for each run, from a format for each column."""
    return [
        [name, *("missing" if "missing" in run else column.format(**run) for column in columns)]
        for name, run in runs.items()
    ]


def _plot(results):
    shown = {each.n_topics: runs for each, runs in results.items() if each.corpus == NEWSGROUPS}
    figure, panels = new_figure(len(shown), size=(3.3, 3.2))
    for panel, (n_topics, runs) in zip(panels, shown.items(), strict=True):
        peers = [peer for peer in runs["cvb0"] if peer not in ("gensim", "sklearn_lda")]
        fits = [runs["defaults"]["cvb0"], *filter(None, map(runs["cvb0"].get, peers))]
        curve = sorted((fit["sweeps"], fit["seconds"], fit["perplexity"]) for fit in fits)
        panel.plot(*np.transpose(curve)[1:], "o-", markersize=4, linewidth=2.2, label="torchtopics, CVB0")
        points = {"gibbs": runs["defaults"]["gibbs"]} | {peer: runs["peers"][peer] for peer in peers}
        for (key, run), marker in zip(points.items(), "os^vDX", strict=False):
            panel.plot(run["seconds"], run["perplexity"], marker, markersize=7, label=NAMES.get(key, key))
        panel.set(title=f"{n_topics:,} topics", xlabel="seconds", xscale="log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("")
    panels[0].set_ylabel("held-out perplexity")
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside lower center", ncols=7)
    figure.suptitle("LDA on 20 Newsgroups. Each point is a whole fit; lower and further left is better")
    RESULTS.mkdir(parents=True, exist_ok=True)
    figure.savefig(RESULTS / "speed.png")


def write(results):
    lda, problem = results["lda"], ["Corpus", "K"]
    _plot(lda)
    installed = next(iter(lda.values()))["peers"] | results["plsa"]
    packages = [
        name for name in ("tomotopy", "topica", "gensim", "enstop") if "missing" not in installed[name]
    ]
    write_page(
        "speed.md",
        "# Speed against other libraries",
        f"Written by `make bench`; [the method](../benchmarks.md). {machine(*packages)}.",
        "![Held-out perplexity against time](speed.png)",
        "## Time to each peer's held-out perplexity, with CVB0",
        table(
            [*problem, "Peer", "Perplexity", "Peer (s)", "Ours, s (passes)", "Ratio"],
            _rows(lda, _perplexity_rows),
        ),
        "## Time to the best of the other samplers' perplexities, with our sampler",
        table(
            [*problem, "Perplexity", "The fastest of them (s)", "Ours, s (sweeps)", "Ratio"],
            _rows(lda, _sampler_rows),
        ),
        "## Whole fits from a single start, beside the fastest and the best of the other samplers",
        table([*problem, "Fit", "Perplexity", "Seconds", "Peak GB"], _rows(lda, _default_rows)),
        "## Time to each peer's log p(w, z), with the sampler",
        table(
            [*problem, "Peer", "Threshold", "Peer (s)", "Ours, s (sweeps)", "Ratio"],
            _rows(lda, _likelihood_rows),
        ),
        "## Learned priors: 20 Newsgroups, K = 100",
        table(
            ["", "Perplexity", "Seconds"],
            _labelled(results["priors"], ["{perplexity:,.0f}", "{seconds:.1f}"]),
        ),
        "## An iteration of PLSA: all of 20 Newsgroups, K = 100",
        table(
            ["", "Seconds", "Peak GB"],
            _labelled(results["plsa"], ["{iteration_seconds:.3f}", "{peak_gb:.2f}"]),
        ),
        "## A fit of SAM from a single start: all of 20 Newsgroups",
        table(
            ["", "Seconds", "Iterations", "Bound"],
            _labelled(results["sam"], ["{seconds:.1f}", "{n_iter}", "{bound:,.0f}"]),
        ),
    )


def _reference(problem, runs):
    """For each of our methods, the fit with the smallest lead, and the peer's figures beside it."""
    reached = [(runs["peers"][peer], fit) for peer, fit in runs["cvb0"].items() if fit]
    peer, fit = min(reached, key=lambda pair: pair[0]["seconds"] / pair[1]["seconds"])
    perplexity, seconds, sampled = _as_good_as_best(runs)
    return {
        "corpus": problem.corpus,
        "n_topics": problem.n_topics,
        "yardstick": runs["yardstick"]["seconds"],
        "cvb0": {"perplexity": peer["perplexity"], "seconds": peer["seconds"], "sweeps": fit["sweeps"]},
        "gibbs": {
            "perplexity": perplexity,
            "seconds": seconds,
            "sweeps": (sampled or runs["ladder"][-1])["sweeps"],
        },
    }


def write_reference(results):
    """What ``bench.quick`` has no time to measure. It needs topica."""
    if all("seconds" in runs.get("yardstick", {}) for runs in results["lda"].values()):
        problems = [_reference(*each) for each in results["lda"].items()]
        reference = {"problems": problems, "first_release": results["first_release"]["other_seconds"]}
        REFERENCE.write_text(json.dumps(reference, indent=1) + "\n")


if __name__ == "__main__":
    write(measured := measure())
    write_reference(measured)
