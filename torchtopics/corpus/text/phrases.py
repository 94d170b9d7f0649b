"""Phrases such as health_care: learning them from a stream of texts, and joining their words."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.runs import Run
from torchtopics.corpus.text.lexicon import FIRST_STOP_WORD, NO_WORD, Lexicon
from torchtopics.corpus.text.settings import CLAUSE_END

_LEAST_COUNT, _LEAST_NPMI = 10, 0.45
_SMALL_CORPUS, _LEAST_COUNT_IF_SMALL = 100_000, 5  # in tokens
_MOST_PAIRS = 2**23  # that are remembered; beyond it the rarest are forgotten
# A pair is packed into 64 bits: two terms, and the two stop words that may stand between them.
_TERM_BITS, _STOP_BITS = 20, 11
_N_RANGES = 64  # of pairs, that are merged apart
_SIEVE = 2**18
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Spellings = Counter[tuple[str, str]]  # the occurrences of phrases, by term and spelling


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


class _Pairs(NamedTuple):
    keys: np.ndarray  # sorted and distinct
    counts: np.ndarray


def _merged(tallies: list[_Pairs], least: int = 1) -> _Pairs:
    """Each thread takes a range of the keys. Beyond ``_MOST_PAIRS``, the rarest are forgotten."""
    largest = max((each.keys for each in tallies), key=len)
    bounds = [0, *largest[:: len(largest) // _N_RANGES + 1][1:], 2**63 - 1]

    def within(bound: tuple[int, int]) -> _Pairs:
        parts = [(each, slice(*each.keys.searchsorted(bound))) for each in tallies]
        keys = np.concatenate([each.keys[own] for each, own in parts])
        counts = np.concatenate([each.counts[own] for each, own in parts])
        order = keys.argsort(kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        sums = np.add.reduceat(counts[order], firsts)
        return _Pairs(keys[order[firsts[sums >= least]]], sums[sums >= least])

    keys, counts = map(np.concatenate, zip(*ordered_map(within, pairwise(bounds)), strict=True))
    if len(keys) <= _MOST_PAIRS:
        return _Pairs(keys, counts)
    kept = counts > np.bincount(counts).cumsum().searchsorted(len(keys) - _MOST_PAIRS, side="right")
    return _Pairs(keys[kept], counts[kept])


def _counted_pairs(lexicon: Lexicon, runs: Iterable[Run]) -> _Pairs:
    def tally(words: Run) -> _Pairs:
        return _Pairs(
            *np.unique(_pairs(Run(lexicon.codes.take(words.numbers), words.ends)), return_counts=True)
        )

    tallies = [_Pairs(*np.zeros((2, 0), np.int64))]
    for pairs in ordered_map(tally, runs):
        if sum(len(each.keys) for each in tallies[1:]) > 2 * _MOST_PAIRS:
            tallies = [_merged(tallies)]
        tallies.append(pairs)
    return _merged(tallies, _LEAST_COUNT_IF_SMALL)


def learn_phrases(lexicon: Lexicon, runs: Iterable[Run]) -> tuple[str, ...]:
    """The pairs of terms with a high normalised pointwise mutual information.

    The commonest come first, each in its terms' commonest words. The lexicon has tallied these runs.
    """
    keys, counts = _counted_pairs(lexicon, runs)
    codes, occurrences = lexicon.codes[: len(lexicon.occurrences)], lexicon.occurrences
    n_tokens, term_counts = (
        occurrences[codes != NO_WORD].sum(),
        np.bincount(codes[codes >= 0], occurrences[codes >= 0]),
    )
    common = counts >= (_LEAST_COUNT if n_tokens > _SMALL_CORPUS else _LEAST_COUNT_IF_SMALL)
    keys, counts = keys[common], counts[common]
    pair, between = np.divmod(keys, 2 ** (2 * _STOP_BITS))
    first, last = np.divmod(pair, 2**_TERM_BITS)
    joint = counts / n_tokens
    apart = (term_counts[first] / n_tokens) * (term_counts[last] / n_tokens)
    strong = (np.log(joint / apart) / -np.log(joint) >= _LEAST_NPMI) & (first != last)

    terms, word_of = list(lexicon.terms), lexicon.commonest_words()
    stop_words, found = lexicon.settings.stop_words, []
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
    """Gives each occurrence of a phrase one term in place of its words. Threads may share one."""

    def __init__(self, lexicon: Lexicon, phrases: Iterable[str]) -> None:
        self._lexicon = lexicon
        self._terms: list[str] = []
        self.term_of: dict[str, str] = {}  # by phrase
        self.parts: dict[str, list[str]] = {}  # by a phrase's term, those of its words
        by_length: dict[int, list[list[int]]] = defaultdict(list)  # each phrase's keys, and last its rank
        phrases = list(phrases)
        numbers, ends = lexicon.read([[""] * bool(phrases), *map(list, map(self._tokens, phrases))])
        self._no_word = numbers[:1]
        for phrase, start, stop in zip(phrases, ends[1:-1], ends[2:], strict=True):
            words = numbers[start:stop].tolist()
            if len(words) < 2:
                continue
            by_length[len(words)].append([*self._keys(np.array(words)).tolist(), len(self._terms)])
            self._terms.append(_joined(lexicon.word_terms[word] or lexicon.words[word] for word in words))
            self.term_of[phrase] = self._terms[-1]
            self.parts[self._terms[-1]] = [term for word in words if (term := lexicon.word_terms[word])]
        self._term_numbers = np.array(list(map(lexicon.term_number, self._terms)), np.int32)
        self._tables = {}
        for length, rows in by_length.items():
            table = np.array(rows)
            hashes, first = np.unique(_hashes(table[:, :-1]), return_index=True)
            self._tables[length] = hashes, table[first, -1], np.unique(table[:, 0]), np.unique(table[:, -2])

    def _tokens(self, phrase: str) -> Iterable[str]:
        settings = self._lexicon.settings
        return settings.splitter()(settings.cleaned(phrase)) if settings.splits_words else phrase.split()

    def _keys(self, words: np.ndarray) -> np.ndarray:
        """Their codes, except that numbers and letters differ from each other, as in covid 19."""
        codes = self._lexicon.codes.take(words)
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

    def _note_spellings(self, words: np.ndarray, ranks: np.ndarray, spellings: Spellings) -> None:
        _, first, counts = np.unique(_hashes(words), return_index=True, return_counts=True)
        names = self._lexicon.words
        for row, rank, count in zip(
            words[first].tolist(), ranks[first].tolist(), counts.tolist(), strict=True
        ):
            spellings[self._terms[rank], _joined(names[word] for word in row)] += count

    def _all_matches(self, words: Run) -> np.ndarray:
        keys = Run(
            self._keys(np.arange(len(self._lexicon.codes), dtype=np.int32)).take(words.numbers), words.ends
        )
        return np.concatenate([self._matches(keys, length) for length in self._tables])

    def remove(self, words: Run) -> Run:
        """With no word in the place of each of the phrases' words."""
        if not self._tables:
            return words
        numbers, (starts, lengths, _) = words.numbers.copy(), self._all_matches(words).T
        for length in self._tables:
            numbers[starts[lengths == length, None] + np.arange(length)] = self._no_word
        return Run(numbers, words.ends)

    def join(self, words: Run) -> tuple[Run, Spellings]:
        """The tokens' codes, with a phrase's term at its first word and nothing at its others."""
        codes, spellings = Run(self._lexicon.codes.take(words.numbers), words.ends), Spellings()
        if not self._tables:
            return codes, spellings
        matches = self._all_matches(words)
        starts, lengths, ranks = matches[_without_overlaps(matches, len(codes.numbers))].T
        for length in self._tables:
            places = starts[lengths == length, None] + np.arange(length)
            codes.numbers[places] = NO_WORD
            if self._lexicon.settings.stem:
                self._note_spellings(words.numbers[places], ranks[lengths == length], spellings)
        codes.numbers[starts] = self._term_numbers[ranks]
        return codes, spellings
