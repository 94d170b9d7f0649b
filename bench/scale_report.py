"""``make bench-scale``: several ranks, a corpus on disk, and a large collection. It resumes."""

from bench.jobs import job, machine, write_page


def sections():
    one, two = job("scale.ranks")["seconds"]
    yield (
        f"A sweep over 20 million tokens takes {one:.3f} s on one one-thread rank and {two:.3f} s on "
        f"two: {one / two:.2f} times as fast (medians of five interleaved rounds)."
    )
    disk = job(
        "scale.on_disk", path=job("scale.text_file", n_docs=1_000_000, n_words=50_000, length=200)["path"]
    )
    yield (
        "{tokens:,.0f} tokens in {documents:,} documents are tokenised into a cache in "
        "{read_seconds:.0f} s. A sweep from disk takes "
        "{disk_seconds:.2f} s, and in memory {memory_seconds:.2f} s. "
        "Anonymous memory peaks at {anonymous_gb:.2f} GB, tokenising included. "
        "The files were in the page cache."
    ).format(**disk)
    yield (
        "Retrieval over 500,000 generated documents ({tokens:,.0f} tokens): learning on 10,000, "
        "folding all in and scoring {n_queries} queries "
        "under every μ and λ takes {seconds:.0f} s and {peak_gb:.2f} GB."
    ).format(**job("scale.retrieval"))


if __name__ == "__main__":
    write_page(
        "scale.md",
        "# Large corpora: LDA, K = 100",
        f"Written by `make bench-scale`. {machine()}.",
        *sections(),
    )
