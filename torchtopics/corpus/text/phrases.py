"""Phrases such as health_care: learning them from a stream of texts, and joining their words."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from torchtopics.corpus.text.lexicon import FIRST_STOP_WORD, NO_WORD, Lexicon, Run
from torchtopics.corpus.text.settings import CLAUSE_END

_LEAST_COUNT, _LEAST_NPMI = 10, 0.45
_SMALL_CORPUS, _LEAST_COUNT_IF_SMALL = 100_000, 5  # in tokens
_MOST_PAIRS = 2**23  # that are remembered; beyond it the rarest are forgotten
# A pair is packed into 64 bits: two terms, and the two stop words that may stand between them.
_TERM_BITS, _STOP_BITS = 20, 11
_SIEVE = 2**18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _starts_of_documents(run: Run) -> np.ndarray:
    starts = np.zeros(len(run.numbers) + 1, bool)
    starts[run.ends] = True
    return starts


def _pairs(codes: Run) -> np.ndarray:
    """Each two terms of a clause that have nothing between them, or one or two stop words."""
    numbers = codes.numbers
    # Nothing is paired across a document's start, a number, or what is too rare to be packed.
    usable = (numbers < 2**_TERM_BITS) & (numbers != NO_WORD) & (numbers > -(2**_STOP_BITS))
    breaks = np.cumsum(_starts_of_documents(codes)[:-1] | ~usable, dtype=np.int32)
    places = np.flatnonzero((numbers >= 0) & usable)
    close = np.flatnonzero((np.diff(places) <= 3) & (np.diff(breaks[places]) == 0))
    first, last = places[close], places[close + 1]
    keys = numbers[first].astype(np.int64) << _TERM_BITS | numbers[last]
    for step in 1, 2:
        between = np.where(first + step < last, NO_WORD - numbers[np.minimum(first + step, last)], 0)
        keys = keys << _STOP_BITS | between
    return keys


class PhraseLearner:
    """Counts pairs of terms, and keeps those with a high normalised pointwise mutual information."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._keys, self._counts, self._term_counts = np.zeros((3, 0), np.int64)
        self._waiting: list[np.ndarray] = []
        self._n_tokens = 0

    def add(self, words: Run) -> None:
        codes = self._lexicon.codes(words.numbers)
        grown = np.bincount(codes[codes >= 0], minlength=len(self._lexicon.terms))
        grown[: len(self._term_counts)] += self._term_counts
        self._term_counts = grown
        self._n_tokens += int((codes != NO_WORD).sum())
        self._waiting.append(_pairs(Run(codes, words.ends)))
        if sum(map(len, self._waiting)) > _MOST_PAIRS:
            self._merge()

    def _merge(self) -> None:
        keys, counts = np.unique(np.concatenate([self._keys[:0], *self._waiting]), return_counts=True)
        if len(self._keys):
            keys, places = np.unique(np.concatenate([self._keys, keys]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([self._counts, counts])).astype(np.int64)
        if len(keys) > _MOST_PAIRS:
            kept = counts > np.partition(counts, -_MOST_PAIRS)[-_MOST_PAIRS]
            keys, counts = keys[kept], counts[kept]
        self._keys, self._counts, self._waiting = keys, counts, []

    def phrases(self) -> tuple[str, ...]:
        """The commonest first, each in its terms' commonest words."""
        self._merge()
        common = self._counts >= (_LEAST_COUNT if self._n_tokens > _SMALL_CORPUS else _LEAST_COUNT_IF_SMALL)
        keys, counts = self._keys[common], self._counts[common]
        pair, between = np.divmod(keys, 2 ** (2 * _STOP_BITS))
        first, last = np.divmod(pair, 2**_TERM_BITS)
        joint = counts / self._n_tokens
        apart = (self._term_counts[first] / self._n_tokens) * (self._term_counts[last] / self._n_tokens)
        strong = (np.log(joint / apart) / -np.log(joint) >= _LEAST_NPMI) & (first != last)

        terms, word_of = list(self._lexicon.terms), self._lexicon.commonest_words()
        stop_words, found = self._lexicon.settings.stop_words, []
        for i in np.flatnonzero(strong):
            inner = [stop_words[n - 1] for n in divmod(int(between[i]), 2**_STOP_BITS) if n]
            found.append((-counts[i], " ".join([word_of[terms[first[i]]], *inner, word_of[terms[last[i]]]])))
        return tuple(phrase for _, phrase in sorted(found))


def _hashes(rows: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = (hashes + column.astype(np.uint64)) * _MULTIPLIER
    return hashes


def _may_be_among(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """By their lowest bits, so a few others pass too."""
    table = np.zeros(_SIEVE, bool)
    table[wanted & (_SIEVE - 1)] = True
    return np.asarray(table.take(keys & (_SIEVE - 1)))


def _without_overlaps(matches: np.ndarray, size: int) -> np.ndarray:
    """Which matches stand. Of two that share a word, the longer wins, and then the earlier in the list."""
    starts, lengths, ranks = matches.T
    order = np.lexsort((ranks, -lengths))
    by_start = np.argsort(starts, kind="stable")
    clashes = starts[by_start][1:] < np.maximum.accumulate((starts + lengths)[by_start])[:-1]
    stands = np.ones(len(starts), bool)
    stands[by_start[1:][clashes]] = stands[by_start[:-1][clashes]] = False
    contested, taken = order[~stands[order]], bytearray(size)
    for i, start, length in zip(
        *(each.tolist() for each in (contested, starts[contested], lengths[contested])), strict=True
    ):
        if not any(taken[start : start + length]):
            stands[i], taken[start : start + length] = True, b"\1" * length
    return stands


def _joined(words: Iterable[str]) -> str:
    return "_".join(word for word in words if word != CLAUSE_END)


class PhraseJoiner:
    """Gives each occurrence of a phrase one term in place of its words."""

    def __init__(self, lexicon: Lexicon, phrases: Iterable[str]) -> None:
        self._lexicon = lexicon
        self._terms: list[str] = []
        self.term_of: dict[str, str] = {}  # by phrase
        self.parts: dict[str, list[str]] = {}  # by a phrase's term, those of its words
        by_length: dict[int, list[list[int]]] = defaultdict(list)  # each phrase's keys, and last its rank
        for phrase in phrases:
            words = [lexicon[token] for token in self._tokens(phrase)]
            if len(words) < 2:
                continue
            by_length[len(words)].append([*self._keys(np.array(words)).tolist(), len(self._terms)])
            self._terms.append(_joined(lexicon.word_terms[word] or lexicon.words[word] for word in words))
            self.term_of[phrase] = self._terms[-1]
            self.parts[self._terms[-1]] = [term for word in words if (term := lexicon.word_terms[word])]
        self._tables = {}
        for length, rows in by_length.items():
            table = np.array(rows)
            hashes, first = np.unique(_hashes(table[:, :-1]), return_index=True)
            self._tables[length] = hashes, table[first, -1], np.unique(table[:, 0]), np.unique(table[:, -2])

    def _tokens(self, phrase: str) -> Iterable[str]:
        settings = self._lexicon.settings
        return settings.splitter()(phrase) if settings.splits_words else phrase.split()

    def _keys(self, words: np.ndarray) -> np.ndarray:
        """Their codes, except that numbers and letters differ from each other, as in covid 19."""
        codes = self._lexicon.codes(words)
        return np.where(
            codes == NO_WORD, FIRST_STOP_WORD - len(self._lexicon.settings.stop_words) - words, codes
        )

    def _matches(self, keys: Run, length: int) -> np.ndarray:
        """Rows of start, length and rank."""
        hashes, ranks, firsts, lasts = self._tables[length]
        starts = np.flatnonzero(_may_be_among(keys.numbers[: 1 - length], firsts))
        starts = starts[_may_be_among(keys.numbers[starts + length - 1], lasts)]
        places = starts[:, None] + np.arange(length)
        found = _hashes(keys.numbers[places])
        at = np.searchsorted(hashes, found).clip(max=len(hashes) - 1)
        hit = (hashes[at] == found) & ~_starts_of_documents(keys)[places[:, 1:]].any(axis=1)
        return np.column_stack([starts[hit], np.full(hit.sum(), length), ranks[at[hit]]])

    def _note_spellings(self, words: np.ndarray, ranks: np.ndarray) -> None:
        _, first, counts = np.unique(_hashes(words), return_index=True, return_counts=True)
        spellings, names = self._lexicon.phrase_spellings, self._lexicon.words
        for row, rank, count in zip(
            words[first].tolist(), ranks[first].tolist(), counts.tolist(), strict=True
        ):
            spellings[self._terms[rank], _joined(names[word] for word in row)] += count

    def _all_matches(self, words: Run) -> np.ndarray:
        keys = Run(
            self._keys(np.arange(len(self._lexicon.words), dtype=np.int32)).take(words.numbers), words.ends
        )
        return np.concatenate([self._matches(keys, length) for length in self._tables])

    def remove(self, words: Run) -> Run:
        """With no word in the place of each of the phrases' words."""
        if not self._tables:
            return words
        numbers, (starts, lengths, _) = words.numbers.copy(), self._all_matches(words).T
        for length in self._tables:
            numbers[starts[lengths == length, None] + np.arange(length)] = self._lexicon[""]
        return Run(numbers, words.ends)

    def join(self, words: Run) -> Run:
        """The tokens' codes, with a phrase's term at its first word and nothing at its others."""
        codes = Run(self._lexicon.codes(words.numbers), words.ends)
        if not self._tables:
            return codes
        matches = self._all_matches(words)
        starts, lengths, ranks = matches[_without_overlaps(matches, len(codes.numbers))].T
        for length in self._tables:
            places = starts[lengths == length, None] + np.arange(length)
            codes.numbers[places] = NO_WORD
            if self._lexicon.settings.stem:
                self._note_spellings(words.numbers[places], ranks[lengths == length])
        used, places = np.unique(ranks, return_inverse=True)
        numbers = [self._lexicon.term_number(self._terms[rank]) for rank in used.tolist()]
        codes.numbers[starts] = np.array(numbers, np.int32)[places]
        return codes
