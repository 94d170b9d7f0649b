"""What the page's search needs: each word's topics, and the forms that the texts have for each term."""

from typing import Any

import numpy as np

from torchtopics.corpus import Corpus
from torchtopics.corpus.text.counting import count_chunks
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import NOT_STORED, TextSettings
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.words import top_columns

N_SEARCHABLE = 30_000
_MOST_TEXTS = 50_000  # that are read again for their words' forms
_MOST_TOPICS, _LEAST_PART = 8, 0.03  # of a word


def _forms(corpus: Corpus, settings: TextSettings) -> dict[str, str]:
    """The stem of each word in the texts, by the model's own stemmer."""
    forms = {word: term for term, word in settings.spellings.items()}
    texts = corpus.origin.texts
    if texts is not None and settings.tokenizer != NOT_STORED:
        lexicon = Lexicon(settings)
        for _ in count_chunks(lexicon, texts[:: -(-len(texts) // _MOST_TEXTS)]):
            pass
        forms |= {word: term for word, term in zip(lexicon.words, lexicon.word_terms, strict=True) if term}
        forms |= {spelling: term for term, spelling in lexicon.phrase_spellings}
    return forms


def search_data(
    model: FittedModel, corpus: Corpus, columns: np.ndarray, parts: np.ndarray, shown: list[str]
) -> dict[str, Any]:
    """For the words at ``columns``, of which ``parts`` (K, V) says how much each topic has."""
    strength = np.maximum(parts[:, columns].T, 0)
    strength /= np.maximum(strength.sum(axis=1, keepdims=True), 1e-30)
    best = top_columns(strength, _MOST_TOPICS, model.runtime().device)
    index = [
        [
            shown[w],
            *([int(k), round(100 * float(row[k]))] for k in own if row[k] >= _LEAST_PART or k == own[0]),
        ]
        for w, row, own in zip(columns, strength, best, strict=True)
    ]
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
        "stopWords": list(settings.stop_words) if settings else [],
        "language": settings.language if settings else None,
        "allSearchable": len(columns) == len(shown),
    }
