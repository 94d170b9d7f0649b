"""The words that a corpus has mostly in sentences that it repeats, such as those of a legal notice."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from torchtopics.corpus.text.boilerplate import answers_to_a_field
from torchtopics.corpus.text.collocations import sample_of
from torchtopics.corpus.text.lexicon import Lexicon
from torchtopics.corpus.text.settings import TextSettings

_SENTENCE_END = re.compile(r"\n|[.!?] |[\u3002\uff01\uff1f]")
_SHORTEST = 40  # bytes of a sentence that does not recur by chance
_FEWEST_TEXTS = 5  # different ones that have it, beside sentences of their own
_MOSTLY = 0.6  # of a term's occurrences
_LONGEST = 8000  # characters of each text that are read, since a notice stands at the end


def repeated_terms(texts: Sequence[Any], settings: TextSettings, terms: Collection[str]) -> list[str]:
    """Of these terms. A whole answer that many give is no repetition, nor is a form's answer."""
    if not settings.splits_words:
        return []
    sample = [settings.cleaned(text) for text in sample_of(texts, _LONGEST)]
    divided = [{each.strip(" .\r") for each in _SENTENCE_END.split(text)} - {""} for text in sample]
    frequency = Counter(each for own in divided for each in own)
    common = {
        each
        for each, n in frequency.items()
        if n >= _FEWEST_TEXTS and len(each.encode(errors="replace")) >= _SHORTEST
    }
    beside_own = Counter(each for own in divided if not own <= common for each in own & common)
    repeated = {each for each, n in beside_own.items() if n >= _FEWEST_TEXTS} - answers_to_a_field(common)
    if not repeated:
        return []
    lexicon = Lexicon(settings)
    numbers, ends = lexicon.read(frequency)
    codes, sizes = lexicon.codes[numbers], np.diff(ends)
    weights = np.repeat(list(frequency.values()), sizes)[codes >= 0]
    is_repeated = np.repeat([each in repeated for each in frequency], sizes)[codes >= 0]
    shares = np.bincount(codes[codes >= 0], weights * is_repeated) / np.bincount(
        codes[codes >= 0], weights
    ).clip(min=1)
    return sorted(
        term for term, share in zip(lexicon.terms, shares, strict=False) if share >= _MOSTLY and term in terms
    )
