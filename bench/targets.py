"""``make bench-targets``: results on real data. It resumes like ``make bench``."""

from bench.jobs import job, machine, table, write_page

SUBSETS = "news_different", "news_similar", "news_same"


def model_sections():
    columns = {
        "nmi": "The chain with the best likelihood",
        "nmi_mean": "Mean of the chains",
        "consensus_nmi": "Their consensus",
        "kmeans_nmi": "k-means on tf-idf",
    }
    yield "## Clustering"
    yield (
        "The figures are the NMI between clusters and labels. LDA has ten topics, α = 0.1 and eight chains."
    )
    yield table(
        ["Corpus", *columns.values()],
        [
            [name, *(f"{job('results.clustering', name=name)[key]:.3f}" for key in columns)]
            for name in ("reuters", "tdt2")
        ],
    )

    yield "## SAM"
    yield (
        "SAM has 50 topics of tf-idf vectors, and each figure is the mean of three random seeds. Accuracy is "
        "that of ten-fold logistic regression on the topic proportions. ρ is the expected cosine between a "
        "document and its mixture of topics."
    )
    runs = {
        (name, positive): job("results.sam", name=name, positive=positive)
        for positive in (False, True)
        for name in SUBSETS
    }
    yield table(
        ["Corpus", "Topics", "Accuracy", "Mean ρ", "Mean cosine between topics", "Iterations", "Seconds"],
        [
            [
                name,
                "positive" if positive else "signed",
                *"{accuracy:.1%} {rho:.4f} {cosine:.3f} {n_iter:.0f} {seconds:.1f}".format(**run).split(),
            ]
            for (name, positive), run in runs.items()
        ],
    )
    yield (
        "On all 20 newsgroups, with {words:,} words, a fit takes {n_iter} iterations, {seconds:.1f} s and "
        "{peak_gb:.2f} GB."
    ).format(**job("results.sam_on_all_groups"))
    race = job("results.sam_against_adam")
    outcome = f"takes {race['adam']:.2f} s: {race['adam'] / race['ours']:.1f} times as long"
    if race["adam"] > race["limit"]:
        outcome = f"has not reached it after {race['limit']:.0f} s"
    yield (
        f"On `news_different` SAM reaches its final variational bound in {race['ours']:.2f} s. "
        f"The Adam optimiser, with the best of four pairs of learning rates, {outcome}. "
        "Both times are medians of five interleaved rounds."
    )

    seeding = job("results.seeding")
    yield "## Seed words"
    yield (
        "LDA has 20 topics on 20 Newsgroups, and four of them have two seed words each. A seeded topic finds "
        "its newsgroup if it has more weight there than in any other."
    )
    yield table(
        ["Newsgroup", "Chains, of ten, that found it"],
        [*seeding["each"].items(), ["all four together", seeding["all"]]],
    )


if __name__ == "__main__":
    write_page(
        "targets.md",
        "# Results on real data",
        f"Written by `make bench-targets`. {machine()}.",
        *model_sections(),
    )
