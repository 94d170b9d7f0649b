"""The benchmarks' corpora."""

import numpy as np
import scipy.sparse as sp


def zipfian_words(n_docs, n_words, length, n_topics=100, seed=0, part=0):
    """Word numbers (documents, length), a block at a time.

    A document mixes four topics. Each topic is Zipf's law over its own reordering of the words,
    in which a word keeps roughly its overall rank. Another ``part`` has other documents on the same topics.
    """
    rng = np.random.default_rng(seed)
    orders = np.argsort(
        np.log(np.arange(1, n_words + 1)) + 1.5 * rng.standard_normal((n_topics, n_words)), axis=1
    ).astype(np.int32)
    rng = np.random.default_rng([seed, 2, part]) if part else rng
    step = max(2**21 // length, 1)
    for start in range(0, n_docs, step):
        size = min(step, n_docs - start)
        topics = np.take_along_axis(
            rng.integers(n_topics, size=(size, 4)), rng.geometric(0.5, (size, length)) % 4, axis=1
        )
        ranks = np.exp(rng.random((size, length)) * np.log((n_words + 5) / 5)) * 5 - 5
        yield orders[topics, np.minimum(ranks.astype(np.int32), n_words - 1)]


def zipfian(n_docs, n_words, length, seed=0, part=0):
    """A count matrix whose documents have between half of and one and a half times ``length`` tokens."""
    rng, blocks = np.random.default_rng([seed, 1]), []
    for words in zipfian_words(n_docs, n_words, 3 * length // 2, seed=seed, part=part):
        lengths = rng.integers(length // 2, words.shape[1] + 1, len(words))
        kept = words[np.arange(words.shape[1]) < lengths[:, None]]
        block = sp.csr_matrix(
            (np.ones(len(kept), np.int32), kept, np.cumsum([0, *lengths])), (len(words), n_words)
        )
        block.sum_duplicates()
        blocks.append(block)
    return sp.vstack(blocks, format="csr")


def spelled(n_words):
    """Distinct pronounceable words, none of them an English stop word."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    return np.array(
        [syllables[i % 70] + syllables[i // 70 % 70] + syllables[i // 4900] + "x" for i in range(n_words)],
        object,
    )


def write_texts(path, n_docs, n_words, length):
    """A CSV file of generated texts."""
    names, done = spelled(n_words), 0
    with open(path, "w") as out:
        out.write("id,text\n")
        for words in zipfian_words(n_docs, n_words, length):
            out.writelines(f"d{done + i},{' '.join(row)}\n" for i, row in enumerate(names[words].tolist()))
            done += len(words)


def named(name):
    from torchtopics.datasets import load_dataset

    return load_dataset(name).corpus


def newsgroup_lines():
    """Short texts: each line of a 20 Newsgroups post that has four or more of the vocabulary's words."""
    from torchtopics.corpus.corpus import encode

    corpus = named("20newsgroups")
    lines = (line for text in corpus.origin.texts for line in text.splitlines())
    counted = encode(lines, corpus.vocabulary, corpus.origin.settings)
    return counted.counts[counted.lengths >= 4]


BUILDERS = {
    "newsgroups": lambda: named("20newsgroups").counts,
    "ap": lambda: named("ap").counts,
    "reuters": lambda: named("reuters").counts,
    "lines": newsgroup_lines,
    "zipf2m": lambda: zipfian(10_000, 50_000, 200),
    "zipf100m": lambda: zipfian(300_000, 100_000, 333),
    "zipf20m": lambda: zipfian(100_000, 50_000, 200),
}
