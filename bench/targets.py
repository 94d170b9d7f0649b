"""``make bench-targets``: results on real data. It resumes like ``make bench``."""

from bench.jobs import job, machine, table, write_page

SUBSETS = "news_different", "news_similar", "news_same"


def model_sections():
    keys = "nmi", "nmi_mean", "consensus_nmi", "kmeans_nmi"
    yield "## Clustering: LDA, α = 0.1, eight chains"
    yield table(
        ["", *keys],
        [
            [name, *(f"{job('results.clustering', name=name)[key]:.3f}" for key in keys)]
            for name in ("reuters", "tdt2")
        ],
    )

    yield "## SAM: tf-idf, 50 topics, ten-fold logistic regression, mean of three starts"
    runs = {
        (name, positive): job("results.sam", name=name, positive=positive)
        for positive in (False, True)
        for name in SUBSETS
    }
    yield table(
        ["", "Topics", "Accuracy", "Mean ρ", "Mean cosine between topics", "Iterations", "Seconds"],
        [
            [
                name,
                "positive" if positive else "signed",
                *"{accuracy:.1%} {rho:.4f} {cosine:.3f} {n_iter:.0f} {seconds:.1f}".format(**run).split(),
            ]
            for (name, positive), run in runs.items()
        ],
    )
    yield "All 20 groups ({words:,} words): {n_iter} iterations, {seconds:.1f} s, {peak_gb:.2f} GB.".format(
        **job("results.sam_on_all_groups")
    )
    race = job("results.sam_against_adam")
    outcome = f"takes {race['adam']:.2f} s: {race['adam'] / race['ours']:.1f} times as long"
    if race["adam"] > race["limit"]:
        outcome = f"has not arrived after {race['limit']:.0f} s"
    yield (
        f"On `news_different` our steps reach their final bound in {race['ours']:.2f} s. Adam, "
        f"at the best of four pairs of rates, {outcome}. Both are medians of five interleaved rounds."
    )

    seeding = job("results.seeding")
    yield "## Seed words: LDA on 20 Newsgroups, K = 20, two words a topic, ten starts"
    yield table(
        ["Group", "Starts in which its topic landed on it"],
        [*seeding["each"].items(), ["all four together", seeding["all"]]],
    )


if __name__ == "__main__":
    write_page(
        "targets.md",
        "# Results on real data",
        f"Written by `make bench-targets`. {machine()}.",
        *model_sections(),
    )
