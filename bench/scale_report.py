"""``make bench-scale``: several ranks, a corpus on disk, a large collection and labelling. It resumes."""

from bench.jobs import job, machine, table, write_page
from bench.labelling import N_TOPICS, SHARD_TOKENS, SLIM


def sections():
    one, two = job("scale.ranks")["seconds"]
    yield (
        f"A sweep over 20 million tokens takes {one:.3f} s on one rank and {two:.3f} s on two, with one "
        f"thread each. That is a speed-up of {one / two:.2f}. "
        "The times are medians of five interleaved rounds."
    )
    disk = job(
        "scale.on_disk", path=job("scale.text_file", n_docs=1_000_000, n_words=50_000, length=200)["path"]
    )
    yield (
        "{tokens:,.0f} tokens in {documents:,} documents are tokenised into a cache in "
        "{read_seconds:.0f} s. A sweep from disk takes "
        "{disk_seconds:.2f} s, and in memory {memory_seconds:.2f} s. "
        "Memory, apart from the mapped files, peaks at {anonymous_gb:.2f} GB, tokenising included. "
        "The files were in the page cache."
    ).format(**disk)
    yield (
        "Retrieval over 500,000 generated documents ({tokens:,.0f} tokens) takes {seconds:.0f} s and "
        "{peak_gb:.2f} GB. That includes learning the topics on 10,000 documents, finding the proportions of "
        "all of them, and scoring {n_queries} queries under the task's default settings and "
        "baselines."
    ).format(**job("scale.retrieval"))


def labelling():
    job("labelling.prepare")
    baseline = job("labelling.baseline")
    rate, by_shard = (
        baseline["tokens"] / baseline["seconds"],
        [*SLIM, "doc_topics.by_shard=true", "by=source"],
    )
    yield "## Labelling"
    yield (
        f"LDA with {N_TOPICS} topics labels shards of Parquet, each with {SHARD_TOKENS / 1e6:.0f} M "
        "generated tokens. Twenty are distinct, and larger sources repeat them. A default `CountVectorizer` "
        f"counts {rate / 1e6:.1f} M tokens a second, with the texts already in memory. The command's times "
        "are whole, with the imports and the report. Its slim table is Parquet, with five topics a document "
        "and no text."
    )
    runs = {
        "`transform_batches(path, top=5)`": [job("labelling.in_python", n_shards=n) for n in (2, 20, 200)],
        "`task=transform`, by shard and slim, with `by=`": [
            job("labelling.by_command", n_shards=n, arguments=by_shard) for n in (2, 20, 200)
        ],
        "`task=transform`, into one CSV file with all shares and the texts": [
            job("labelling.by_command", n_shards=n, arguments=[]) for n in (2, 20)
        ],
    }
    rows = (
        [
            name,
            f"{run['tokens'] / 1e6:,.0f}",
            f"{run['seconds']:.1f}",
            f"{run['tokens'] / run['seconds'] / rate:.1f}",
            f"{run['peak_gb']:.2f}",
        ]
        for name, sizes in runs.items()
        for run in sizes
    )
    yield table(["How", "M tokens", "Seconds", "Times the rate of counting", "Peak GB"], rows)


if __name__ == "__main__":
    write_page(
        "scale.md",
        "# Large corpora",
        f"Written by `make bench-scale`. {machine()}.",
        "## Training LDA with 100 topics",
        *sections(),
        *labelling(),
    )
