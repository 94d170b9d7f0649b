"""``make bench-scale``: several ranks, a corpus on disk, and a large collection. It resumes."""

from bench.jobs import job, machine, write_page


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


if __name__ == "__main__":
    write_page(
        "scale.md",
        "# Large corpora",
        f"Written by `make bench-scale`. {machine()}. The model is LDA with 100 topics.",
        *sections(),
    )
