"""The pairs of words that a corpus writes together, such as "exchange rate". They are only for names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from torchtopics.core.matrices import distinct
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import TextSettings
from torchtopics.corpus.text.tokenizer import has_no_spaces

_CHARACTERS, _OF_A_TEXT, _MOST_TEXTS = 600_000, 2000, 20_000  # that are read
_FEWEST_TEXTS = 5  # different ones that have the pair
_TOGETHER, _WITH_PARTICLE = 0.3, 0.6  # shares of the occurrences of the rarer word, and of the verb
_PARTICLES = ("up", "out", "off", "down")  # as in "top up"


def sample_of(texts: Sequence[Any], length: int = _OF_A_TEXT) -> list[str]:
    """Different texts from all over the corpus, each cut to this length."""
    spread = (text for text in texts[:: len(texts) // _MOST_TEXTS + 1] if isinstance(text, str))
    distinct = list(dict.fromkeys(text[:length] for text in spread))
    return distinct[:: sum(map(len, distinct)) // _CHARACTERS + 1]


def _written(first: str, second: str, settings: TextSettings) -> str:
    is_one_word = settings.text_rules > 3 and has_no_spaces(first + second)
    return f"{first}{'' if is_one_word else ' '}{second}"


def collocations(texts: Sequence[Any], settings: TextSettings, terms: Collection[str]) -> list[list[str]]:
    """Of these terms, the commonest first. Each is the phrase as it is written, and then its terms."""
    if settings.tokenizer != "words":
        return []
    lexicon = Lexicon(replace(settings, phrases=True))  # which marks the ends of clauses
    run = lexicon.read(map(settings.cleaned, sample_of(texts)))
    is_wanted = np.array([term in terms for term in lexicon.word_terms], bool)
    is_particle = np.isin(lexicon.words, _PARTICLES) & (settings.language == "english") & ~is_wanted
    first, second = run.numbers[:-1].astype(np.int64), run.numbers[1:]
    owners = np.repeat(np.arange(len(run.ends) - 1), np.diff(run.ends))
    is_pair = is_wanted[first] & (is_wanted | is_particle)[second] & (first != second)
    is_pair &= owners[:-1] == owners[1:]

    n_words = len(lexicon.words)
    keys = first[is_pair] * n_words + second[is_pair]
    pairs, counts = np.unique(keys, return_counts=True)
    in_texts = distinct(keys * len(run.ends) + owners[1:][is_pair])
    _, n_texts = np.unique(in_texts // len(run.ends), return_counts=True)
    occurrences, (left, right) = (
        np.bincount(run.numbers, minlength=n_words),
        np.divmod(pairs, max(n_words, 1)),
    )
    rarer = np.minimum(occurrences[left], occurrences[right])
    needed = np.where(is_particle[right], _WITH_PARTICLE * occurrences[left], _TOGETHER * rarer)
    kept = np.flatnonzero((n_texts >= _FEWEST_TEXTS) & (counts >= needed))
    return [
        [
            _written(lexicon.words[left[i]], lexicon.words[right[i]], settings),
            *(term for word in (left[i], right[i]) if (term := lexicon.word_terms[word])),
        ]
        for i in kept[np.argsort(-counts[kept], kind="stable")]
    ]
