"""``make bench-pipeline``: the whole command, tokenising and online learning. It resumes."""

from bench.jobs import job, machine, table, write_page


def online_section():
    yield "## Three epochs of `partial_fit` on 20 Newsgroups"
    rows = []
    for n_topics, batch_size in (20, 128), (100, 1024):
        for name in "CVB0", "PLSA", "scikit-learn's online LDA":
            run = job("online.epochs", name=name, n_topics=n_topics, batch_size=batch_size)
            rows.append([n_topics, batch_size, name, f"{run['perplexity']:,.0f}", f"{run['seconds']:.1f}"])
    yield table(["K", "Documents a batch", "Model", "Held-out perplexity", "Seconds"], rows)


def command_section():
    yield "## From text to a report"
    yield (
        "`Corpus.from_texts` turns 20 Newsgroups into word counts in {ours:.2f} s, or in {phrases:.2f} s if "
        "it also learns phrases. scikit-learn's `CountVectorizer`, which does not clean the texts, takes "
        "{sklearn:.2f} s. These are medians of interleaved rounds."
    ).format(**job("scale.vectorising"))
    runs = {
        "`model=lda task=retrieval alpha=0.5`": job(
            "scale.command", arguments=["model=lda", "task=retrieval", "alpha=0.5"], runs=2
        )
    }
    path = job("scale.text_file", n_docs=50_000, n_words=50_000, length=25)["path"]
    runs["50,000 generated texts of 25 words in a CSV, `task=topics n_topics=50`"] = job(
        "scale.command", arguments=["dataset=file", f"dataset.path={path}", "n_topics=50"]
    )
    for n_topics in 20, 1000:
        arguments = ["task=topics", "dataset=20newsgroups", f"n_topics={n_topics}"]
        runs[f"`{' '.join(arguments)}`"] = job("scale.command", arguments=arguments)
    yield table(
        ["The whole command", "Seconds", "Of those, outside the model's iterations", "Peak GB"],
        [
            [name, f"{run['seconds']:.1f}", f"{run['other_seconds']:.1f}", f"{run['peak_gb']:.2f}"]
            for name, run in runs.items()
        ],
    )


if __name__ == "__main__":
    heading = f"Written by `make bench-pipeline`. {machine()}."
    write_page(
        "pipeline.md",
        "# The whole command, and online learning",
        heading,
        *command_section(),
        *online_section(),
    )
