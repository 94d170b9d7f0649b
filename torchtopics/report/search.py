"""What the page's search needs: each word's topics, and the forms that the texts have for each term."""

from collections import Counter, defaultdict
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.strings import batches_of, compact
from torchtopics.corpus.text.counting import Counted
from torchtopics.corpus.text.languages import has_stemmer, stemmer
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings
from torchtopics.fitted.model import FittedModel

N_SEARCHABLE = 30_000
_MOST_TEXTS = 50_000  # that are read again for their words' forms
_LEAST_PART = 0.03  # of a word, that makes a topic worth listing
_LONGEST_ENDING, _N_ENDINGS = 3, 12


def _forms(corpus: Corpus, settings: TextSettings) -> dict[str, str]:
    """The stem of each word in the texts, by the model's own stemmer."""
    forms = {word: term for term, word in settings.spellings.items()}
    texts = corpus.origin.texts
    if texts is not None and settings.tokenizer != NOT_STORED:
        lexicon = Counted.of(settings, batches_of(compact(texts[:: -(-len(texts) // _MOST_TEXTS)]))).lexicon
        forms |= {word: term for word, term in zip(lexicon.words, lexicon.word_terms, strict=True) if term}
        forms |= {spelling: term for term, spelling in lexicon.phrase_spellings}
    return forms


def _families(words: list[str], settings: TextSettings | None) -> list[list[int]]:
    """The places of words that share a stem, for a model that has not joined them already."""
    if not settings or settings.stem or not has_stemmer(settings.language):
        return []
    stem, by_stem = stemmer(settings.language), defaultdict(list)
    for place, word in enumerate(words):
        by_stem[stem(word)].append(place)
    return [places for places in by_stem.values() if len(places) > 1]


def _endings(words: list[str], families: list[list[int]], language: str | None) -> list[str]:
    """The commonest by which one word of a family is longer than another."""
    pairs = ((words[a], words[b]) for places in families for a, b in permutations(places[:_N_ENDINGS], 2))
    found = Counter(long[len(short) :] for short, long in pairs if long.startswith(short))
    common = [ending for ending, _ in found.most_common() if len(ending) <= _LONGEST_ENDING][:_N_ENDINGS]
    return list(dict.fromkeys([*["s"] * (language == "english"), *common]))


def _index(parts: np.ndarray, is_top: np.ndarray, shown: list[str]) -> list[list[Any]]:
    """Each word, its weight, and pairs of a topic and its percentage. Both tables are (N, K)."""
    totals = np.maximum(parts.sum(axis=1, keepdims=True), 1e-30)
    shares = parts / totals
    is_listed = (shares >= np.minimum(_LEAST_PART, shares.max(axis=1, keepdims=True))) & (shares > 0) | is_top
    index: list[list[Any]] = [
        [word, float(f"{total:.2g}")] for word, total in zip(shown, totals[:, 0], strict=True)
    ]
    places, topics = np.nonzero(is_listed)
    percentages = (100 * shares[places, topics].astype(float)).round(1).tolist()
    pairs, ends = (
        list(zip(topics.tolist(), percentages, strict=True)),
        is_listed.sum(axis=1).cumsum().tolist(),
    )
    for entry, (start, stop) in zip(index, pairwise([0, *ends]), strict=True):
        entry += pairs[start:stop]
    return index


def search_data(
    model: FittedModel,
    corpus: Corpus,
    columns: np.ndarray,
    parts: np.ndarray,
    shown: list[str],
    top: np.ndarray,
) -> dict[str, Any]:
    """For the words at ``columns``, of which ``parts`` (K, V) says how much each topic has.

    A word also finds each topic that has it among its ``top`` words (K, ...), however small that topic is.
    """
    words, is_top = [shown[w] for w in columns], np.zeros(parts.shape, bool)
    np.put_along_axis(is_top, top.reshape(len(top), -1), True, axis=1)
    index = _index(np.maximum(parts[:, columns].T, 0), is_top[:, columns].T, words)
    families = _families(words, model.text_settings_)
    settings, forms = model.text_settings_, {}
    if settings and settings.stem and model.vocabulary_:
        places = {model.vocabulary_[w]: place for place, w in enumerate(columns)}
        forms = {word: places[term] for word, term in _forms(corpus, settings).items() if term in places}
    if settings and settings.known_phrases:  # a word that occurs only within phrases finds the commonest
        stopped = set(settings.stop_words)
        within = {
            word: place for place, w in reversed(list(enumerate(columns))) for word in shown[w].split("_")
        }
        forms = {word: place for word, place in within.items() if word not in stopped} | forms
    return {
        "index": index,
        "forms": [[word, place] for word, place in forms.items() if word != index[place][0]],
        "families": families,
        "endings": _endings(words, families, settings.language) if settings else [],
        "stopWords": list(settings.stop_words) if settings else [],
        "language": settings.language if settings else None,
        "hasPairs": bool(settings and settings.text_rules <= 3),
        "allSearchable": len(columns) == len(shown),
    }
