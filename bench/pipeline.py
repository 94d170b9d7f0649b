"""``make bench-pipeline``: the whole command, tokenising and online learning. It resumes."""

from bench.jobs import job, machine, table, write_page

MILLION = 10**6
LONG, SMALL = [12 * MILLION, 200], [20_000, 20]  # tokens in all, and in a text
READS = {
    "12 M generated tokens, 200 a text, as CSV": (LONG, ".csv", {}),
    "The same, with `cache=`": (LONG, ".csv", {"cache": True}),
    "The same, with `phrases=True`": (LONG, ".csv", {"phrases": True}),
    **{
        f"The same as `{each}`": (LONG, each, {})
        for each in (".tsv", ".jsonl", ".jsonl.gz", ".parquet", ".feather", ".txt")
    },
    "6 M tokens, 10 a text, as CSV": ([6 * MILLION, 10], ".csv", {}),
    "6 M tokens, 50,000 a text, as CSV": ([6 * MILLION, 50_000], ".csv", {}),
    "1,000 texts of 20 tokens, as CSV": (SMALL, ".csv", {}),
    "20,000 texts of 50 tokens, as `.xlsx`": ([MILLION, 50], ".xlsx", {}),
    "The raw posts of 20 Newsgroups, as CSV": ("posts", ".csv", {}),
    "The same, with `clean=False`": ("posts", ".csv", {"clean": False}),
    "The same, cleaned and with `phrases=True`": ("posts", ".csv", {"phrases": True}),
    "4.8 M characters of Chinese, as CSV": ("chinese", ".csv", {}),
}


def reading_section():
    yield "## From a file to counts"
    yield (
        "The **baseline** is pandas' reader and a default `CountVectorizer`, which does not clean "
        "the texts, find phrases or divide Chinese into words. "
        "Times are medians of three interleaved rounds."
    )
    rows = []
    for title, (source, suffix, settings) in READS.items():
        run = job("reading.read", source=source, suffix=suffix, **settings)
        rows.append(
            [title, f"{run['ours']:.3f}", f"{run['baseline']:.3f}", f"{run['baseline'] / run['ours']:.1f}"]
        )
    yield table(["The file", "`read_corpus`, seconds", "The baseline", "Times as fast"], rows)
    before = job("reading.before_the_first_kernel", n_tokens=100 * MILLION)
    yield (
        f"Of the processor time for reading 100 M generated tokens, the calling thread takes "
        f"{job('reading.serial_share', n_tokens=100 * MILLION)['share']:.1%}. The cleaners and the "
        "tokenizer run in Python, and so on one core at a time: texts that nearly all need cleaning, or have "
        "no spaces, gain little from further cores. `fit` checks that corpus in "
        f"{before['corpus']:.2f} s before it starts to train, or "
        f"its counts as a SciPy matrix in {before['matrix']:.2f} s."
    )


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
    large = job("reading.command", arguments=["n_topics=100"], n_tokens=20 * MILLION)
    yield (
        "On 20 M generated tokens with `n_topics=100`, the delivered fit takes {fit:.1f} s. All else, apart "
        "from importing torch and scikit-learn's base, takes {outside:.1f} s, or {ratio:.2f} times the "
        "baseline's {baseline:.1f} s. Of that, the quick fit for perplexity takes {second_fit:.1f} s, and "
        "folding the documents in for the tables {fold_in:.1f} s."
    ).format(**large, ratio=large["outside"] / large["baseline"])
    rows = []
    for n_topics in 20, 1000:
        run = job(
            "reading.command",
            arguments=["dataset=20newsgroups", "task=topics", f"n_topics={n_topics}", "doc_topics.top=5"],
        )
        rows.append(
            [f"{n_topics:,}", *(f"{run[key]:.1f}" for key in ("fit", "outside", "second_fit", "fold_in"))]
        )
    yield "These are the same seconds on 20 Newsgroups, with `doc_topics.top=5`:"
    yield table(["K", "The delivered fit", "All else", "Of that, the quick fit", "And folding in"], rows)
    runs = {
        "`model=lda task=retrieval alpha=0.5`": job(
            "scale.command", arguments=["model=lda", "task=retrieval", "alpha=0.5"], runs=2
        )
    }
    path = job("scale.text_file", n_docs=50_000, n_words=50_000, length=25)["path"]
    runs["50,000 generated texts of 25 words in a CSV, `task=topics n_topics=50`"] = job(
        "scale.command", arguments=["dataset=file", f"dataset.path={path}", "n_topics=50"]
    )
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
        *reading_section(),
        *command_section(),
        *online_section(),
    )
