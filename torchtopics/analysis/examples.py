"""A short sentence that stands for a topic, as one of its typical documents has it."""

import re
from collections.abc import Iterable, Iterator, Sequence

from torchtopics.corpus import Corpus
from torchtopics.corpus.text.tokenizer import split_words
from torchtopics.taxonomy.typical import cleaned_text_of, excerpt, text_of

_SEARCHED, _LONGEST = 3000, 200  # characters of a document, and of an example
_FEWEST_WORDS = 4  # of an example
_EASING = 8  # added to a sentence's words, so that the shortest do not win
_ENDS = re.compile(r"(?<=[^\W\d_]{2}[.!?])\s+(?![a-z])|(?<=[\u3002\uff01\uff1f])|\n[^\w\n]*\n")
_WHOLE = re.compile(r"[^\W\da-z].*[^\W\dA-Z][.!?]")  # a whole sentence
_IF_FRAGMENT = 0.6  # a heading or a list counts this much
_UNFIT = re.compile(r"[<>|=*_#]|^\W\W")  # quoted lines, tables and code


def _sentences(corpus: Corpus, row: int) -> Iterator[str]:
    """Those that cleaning leaves as they were written."""
    written = " ".join(text_of(corpus, row)[:_SEARCHED].split())
    for part in _ENDS.split(cleaned_text_of(corpus, row, _SEARCHED)):
        if (sentence := " ".join(part.split())) and sentence in written:
            yield sentence


def example_of(corpus: Corpus, rows: Iterable[int], words: Sequence[str]) -> str:
    """The sentence of these documents that has the most of the topic's ranked ``words`` for its length."""
    weights: dict[str, float] = {}
    for rank, term in enumerate(words):
        for word in split_words(term):
            weights.setdefault(word, 1 / (rank + 3))

    def merit(sentence: str) -> tuple[bool, float]:
        own = split_words(sentence)
        reads_well = len(own) >= _FEWEST_WORDS and len(sentence) <= _LONGEST and not _UNFIT.search(sentence)
        found = sum(weights.get(word, 0) for word in dict.fromkeys(own)) / (len(own) + _EASING) ** 0.5
        return reads_well, found * (1 if _WHOLE.fullmatch(sentence) else _IF_FRAGMENT)

    if corpus.origin.texts is None:
        return ""
    sentences = (sentence for row in rows for sentence in _sentences(corpus, row))
    return excerpt(max(sentences, key=merit, default=""), _LONGEST)
