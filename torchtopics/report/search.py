"""What the page's search needs: each word's topics, and the forms that the texts have for each term."""

from collections import Counter, defaultdict
from itertools import pairwise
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
_LEAST_LIFT = 0.2  # a top word's rate in its topic, over that in the corpus
_N_ENDINGS, _N_TRIED = 30, 10_000  # endings, and the commonest stems that they are tried on
# Of a word and of its stem. A small corpus may not show them.
_ENGLISH = [(each, "") for each in ["s", "es", "e", "ed", "d", "ing", "ly", "ate", "ated", "ation"]]
_ENGLISH += [("ing", "e"), ("y", "i"), ("ying", "i")]


def _forms(corpus: Corpus, settings: TextSettings) -> dict[str, str]:
    """The stem of each word in the texts, by the model's own stemmer."""
    forms = {word: term for term, word in settings.spellings.items()}
    texts = corpus.origin.texts
    if texts is not None and settings.tokenizer != NOT_STORED:
        lexicon = Counted.of(settings, batches_of(compact(texts[:: -(-len(texts) // _MOST_TEXTS)]))).lexicon
        forms |= {word: term for word, term in zip(lexicon.words, lexicon.word_terms, strict=True) if term}
        forms |= {spelling: term for term, spelling in lexicon.phrase_spellings}
    return forms


def _ending(word: str, stem: str) -> tuple[str, str]:
    """What each has after their common beginning, as ("y", "i") for "delivery" and "deliveri"."""
    shared = len(stem)
    while not word.startswith(stem[:shared]):
        shared -= 1
    return word[shared:], stem[shared:]


def _stems(words: list[str], terms: list[str], settings: TextSettings | None) -> dict[str, Any]:
    """So that the page, which has no stemmer, finds a form that the texts lack.

    The stemmer is tried on each common stem with each of the texts' commonest endings. A stem is listed
    with a bit for each ending that gives it back, and with the places of its words.
    """
    if not settings or not has_stemmer(settings.language):
        return {"stems": [], "endings": []}
    stem_of, places = stemmer(settings.language), defaultdict(list)
    stems = terms if settings.stem else list(map(stem_of, words))
    for place, stem in enumerate(stems):
        places[stem].append(place)
    commonest = [ending for ending, _ in Counter(map(_ending, words, stems)).most_common(_N_ENDINGS)]
    endings = list(dict.fromkeys([("", ""), *_ENGLISH * (settings.language == "english"), *commonest]))[
        :_N_ENDINGS
    ]

    def bits(stem: str) -> int:
        forms = (
            stem.removesuffix(of_stem) + of_word if stem.endswith(of_stem) else ""
            for of_word, of_stem in endings
        )
        return sum(1 << bit for bit, form in enumerate(forms) if form and stem_of(form) == stem)

    listed = (
        [stem, bits(stem) if rank < _N_TRIED else 0, *own]
        for rank, (stem, own) in enumerate(places.items())
        if rank < _N_TRIED or len(own) > 1
    )
    return {"stems": list(listed), "endings": endings}


def _index(parts: np.ndarray, is_top: np.ndarray, shown: list[str]) -> list[list[Any]]:
    """Each word, its weight, and pairs of a topic and its percentage. Both tables are (N, K)."""
    totals = np.maximum(parts.sum(axis=1, keepdims=True), 1e-30)
    shares = parts / totals
    is_listed = (shares >= np.minimum(_LEAST_PART, shares.max(axis=1, keepdims=True))) & (shares > 0)
    # In a small vocabulary, a topic's top words include some that it has only by smoothing.
    is_listed |= is_top & (shares > _LEAST_LIFT * parts.sum(axis=0) / totals.sum())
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

    A word also finds each topic that has it among its ``top`` words (K, n), however small that topic is.
    """
    words, is_top = [shown[w] for w in columns], np.zeros(parts.shape, bool)
    np.put_along_axis(is_top, top, True, axis=1)
    index = _index(np.maximum(parts[:, columns].T, 0), is_top[:, columns].T, words)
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
        **_stems(words, [model.fit_.terms[w] for w in columns], settings),
        "stopWords": list(settings.stop_words) if settings else [],
        "language": settings.language if settings else None,
        "hasPairs": bool(settings and settings.text_rules <= 3),
        "allSearchable": len(columns) == len(shown),
    }
