"""All that was taken out of the texts before they were modelled."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.strings import batches_of, compact
from torchtopics.corpus.text.counting import Counted
from torchtopics.corpus.text.lexicon import NO_WORD, Lexicon
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TEXTS, _MOST_TOKENS = 2000, 100_000  # of the sample
_N_RARE = 10  # words that stand as examples

Row = tuple[str, str, float]  # the reason, what went, and its tokens


def _lexicon(texts: Sequence[str], settings: TextSettings) -> Lexicon:
    """Of the texts as they stand."""
    plain = replace(settings, clean=False, phrases=(), stop_phrases=())
    return Counted.of(plain, batches_of(compact(texts))).lexicon


def _n_tokens(lexicon: Lexicon) -> int:
    return int(lexicon.occurrences[lexicon.codes[: len(lexicon.occurrences)] != NO_WORD].sum())


def _cleaning(texts: list[str], settings: TextSettings) -> Iterator[Row]:
    """It leaves ``texts`` cleaned."""
    for kind in settings.cleaners:
        changed = [(text, kind.remove(text)) for text in texts]
        texts[:] = (after for _, after in changed)
        befores, afters = ([pair[side] for pair in changed if pair[0] != pair[1]] for side in (0, 1))
        if kind.title != "boilerplate":
            yield (
                "cleaning",
                kind.title,
                _n_tokens(_lexicon(befores, settings)) - _n_tokens(_lexicon(afters, settings)),
            )
            continue
        lines = Counter[str]()
        for before, after in zip(befores, afters, strict=True):
            lines.update(line.strip() for line in set(before.split("\n")) - set(after.split("\n")))
        yield from (
            ("boilerplate", line, n * _n_tokens(_lexicon([line], settings))) for line, n in lines.items()
        )


def _words(lexicon: Lexicon, corpus: Corpus) -> Iterator[Row]:
    known = {part for term in corpus.vocabulary or () for part in (term, *term.split("_"))}
    too_common, rare = set(lexicon.settings.too_common), Counter[str]()
    for word, term, code, n in zip(
        lexicon.words, lexicon.word_terms, lexicon.codes, lexicon.occurrences.tolist(), strict=False
    ):
        if n and (code < NO_WORD or term in too_common):
            yield "stop word" if code < NO_WORD else "too common", word, n
        elif n and term and term not in known:
            rare[word] = n
    if rare:
        yield "not in the vocabulary", ", ".join(word for word, _ in rare.most_common(_N_RARE)), rare.total()


def removed_table(corpus: Corpus) -> "DataFrame":
    """What cleaning, the stop list and pruning removed, the largest first, from a sample of the texts.

    Returns
    -------
    DataFrame
        ``reason``; ``removed``, which is a kind of junk, a line, a word, or examples of the words that were
        too rare; and ``share``, its part of the texts' tokens. Numbers and single letters are no tokens.
    """
    import pandas as pd

    settings, whole = corpus.origin.settings, corpus.origin.texts
    if settings is None or whole is None:
        raise InputError("This corpus was not made from texts, so nothing was removed from it.")
    step = max(len(whole) // _MOST_TEXTS, int(corpus.whole_lengths.sum()) // _MOST_TOKENS) + 1
    texts = [text for text in whole[::step] if isinstance(text, str)]
    rows = list(_cleaning(texts, settings))
    lexicon = _lexicon(texts, settings)
    n_tokens = _n_tokens(lexicon) + sum(n for _, _, n in rows)
    table = pd.DataFrame([*rows, *_words(lexicon, corpus)], columns=["reason", "removed", "share"])
    table["share"] = np.maximum(table["share"].astype(float), 0) / max(n_tokens, 1)
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)
