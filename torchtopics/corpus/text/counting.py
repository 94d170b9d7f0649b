"""Counting the terms of many documents, a batch on each thread.

Only what numbers new words runs in order, on the calling thread. So does a tokenizer of the user's own.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from torchtopics.core.threads import ordered_map
from torchtopics.corpus.runs import Run, counts_of, stacked, terms_of
from torchtopics.corpus.strings import LITTLE, Batch, batches_of
from torchtopics.corpus.text.lexicon import Lexicon, added
from torchtopics.corpus.text.phrases import PhraseJoiner, Spellings, learn_phrases
from torchtopics.corpus.text.pieces import Cut, PieceReader
from torchtopics.corpus.text.settings import TOKENIZERS, TextSettings
from torchtopics.corpus.vocabulary import EVERY_WORD, Pruning, positions

logger = logging.getLogger(__name__)


Words = Iterable[Callable[[], Run]]  # for each batch, a function that gives its word numbers
_MOST_REMEMBERED = 2**19  # spellings, after which a stream forgets them


def words_of(reader: PieceReader, batches: Iterable[Batch]) -> Words:
    lexicon, settings = reader.lexicon, reader.lexicon.settings

    def prepared(batch: Batch) -> Cut | list[Any]:
        if isinstance(batch, pa.Array) and batch.nbytes >= LITTLE:
            batch = settings.all_cleaned(batch)
            return reader.cut(batch) if settings.tokenizer in TOKENIZERS else list(batch.to_pylist())
        documents = batch.to_pylist() if isinstance(batch, pa.Array) else batch
        return [settings.cleaned(each) if isinstance(each, str) else each for each in documents]

    for batch in ordered_map(prepared, batches):
        yield reader.words(batch) if isinstance(batch, Cut) else partial(Run, *lexicon.read(batch))


class _Runs:
    """Runs that are gone through again. With a folder, they wait in a temporary file there."""

    def __init__(self, runs: Iterable[Run], folder: Path | None) -> None:
        self._file = folder and TemporaryFile(dir=folder)  # noqa: SIM115 (it closes with this object)
        self._runs, self._n_written = list[Run](), 0
        for run in runs:
            if self._file:
                pickle.dump(run, self._file)
                self._n_written += 1
            else:
                self._runs.append(run)

    def __iter__(self) -> Iterator[Run]:
        if not self._file:
            return iter(self._runs)
        self._file.seek(0)
        return map(pickle.load, [self._file] * self._n_written)

    def __del__(self) -> None:
        if self._file:
            self._file.close()


class Counted:
    """Documents as terms, before a vocabulary is chosen. ``folder`` is for temporary files."""

    def __init__(
        self, lexicon: Lexicon, batches: Words, pruning: Pruning = EVERY_WORD, folder: Path | None = None
    ) -> None:
        self.lexicon, self._pruning = lexicon, pruning
        words: Iterable[Run] = self._tallied(batches)
        if lexicon.settings.phrases is True:
            words = self._after_learning_phrases(words, folder)
        self._terms = _Runs(self._as_terms(words, self.lexicon.settings.known_phrases), folder)

    @classmethod
    def of(cls, settings: TextSettings, batches: Iterable[Batch], pruning: Pruning = EVERY_WORD) -> "Counted":
        lexicon = Lexicon(settings)
        return cls(lexicon, words_of(PieceReader(lexicon), batches), pruning)

    def _tallied(self, batches: Words) -> Iterator[Run]:
        """Without the phrases that are stop words."""
        stopped = PhraseJoiner(self.lexicon, self.lexicon.settings.stop_phrases)

        def tally(words_of_batch: Callable[[], Run]) -> tuple[Run, np.ndarray]:
            words = stopped.remove(words_of_batch())
            return words, np.bincount(words.numbers)

        for words, occurrences in ordered_map(tally, batches):
            self.lexicon.occurrences = added(self.lexicon.occurrences, occurrences)
            yield words

    def _as_terms(self, runs: Iterable[Run], phrases: tuple[str, ...]) -> Iterator[Run]:
        """Once they are through, ``frequency`` has each term's documents, and ``lengths`` their tokens."""
        lexicon, lengths = self.lexicon, [np.zeros(0, np.int64)]
        self._joiner = PhraseJoiner(lexicon, phrases)
        self.frequency = np.zeros(0, np.int64)
        lexicon.phrase_spellings.clear()

        def as_terms(words: Run) -> tuple[Run, np.ndarray, Spellings]:
            codes, spellings = self._joiner.join(words)
            return *terms_of(codes, len(lexicon.terms)), spellings

        for terms, frequency, spellings in ordered_map(as_terms, runs):
            self.frequency = added(self.frequency, frequency)
            lexicon.phrase_spellings.update(spellings)
            lengths.append(np.diff(terms.ends))
            yield terms
        self.lengths = np.concatenate(lengths)

    def _surviving(self, phrases: tuple[str, ...], runs: _Runs) -> tuple[str, ...]:
        """Those that the vocabulary would keep."""
        for _ in self._as_terms(runs, phrases):
            pass
        kept = set(self.vocabulary(logging.DEBUG))
        return tuple(phrase for phrase, term in self._joiner.term_of.items() if term in kept)

    def _after_learning_phrases(self, words: Iterable[Run], folder: Path | None) -> _Runs:
        """A phrase that pruning would drop is not learned. A model would store it, and it may be a name."""
        runs = _Runs(words, folder)
        phrases = learn_phrases(self.lexicon, runs)
        while phrases and (fewer := self._surviving(phrases, runs)) != phrases:
            phrases = fewer
        logger.info(f"Learned {len(phrases):,} phrases{': ' if phrases else ''}{', '.join(phrases[:5])}.")
        self.lexicon.settings = replace(self.lexicon.settings, phrases=phrases)
        return runs

    def vocabulary(self, level: int = logging.INFO) -> list[str]:
        return self._pruning.choose(self.lexicon, self.frequency, len(self.lengths), level)

    def blocks(self, vocabulary: Sequence[str]) -> Iterator[sp.csr_matrix]:
        """The counts of each batch."""
        places = positions(self.lexicon.terms, vocabulary)
        return ordered_map(lambda terms: counts_of(terms, places, len(vocabulary)), self._terms)

    def settings(self, vocabulary: Iterable[str]) -> TextSettings:
        """With what the texts taught: their phrases, the words behind their stems, and the words cut."""
        too_common = self._pruning.too_common(self.lexicon, self.frequency, len(self.lengths))
        settings = replace(self.lexicon.settings, too_common=too_common)
        if not settings.stem:
            return settings
        words = self.lexicon.commonest_words()
        spellings = {term: words[term] for term in vocabulary if words.get(term, term) != term}
        return replace(settings, spellings=spellings)


class FixedWords:
    """Counts any number of calls' documents over one vocabulary, and tokenises each spelling once."""

    def __init__(self, settings: TextSettings, vocabulary: Sequence[str]) -> None:
        self._settings, self._columns = settings, dict(zip(vocabulary, count(), strict=False))
        self._forget()

    def _forget(self) -> None:
        lexicon, settings = Lexicon(self._settings), self._settings
        self._reader, self._places = PieceReader(lexicon), np.zeros(0, np.int32)  # each term's column, or -1
        self._stopped = PhraseJoiner(lexicon, settings.stop_phrases)
        self._joiner = PhraseJoiner(lexicon, settings.known_phrases)

    def __call__(self, documents: Sequence[Any]) -> tuple[sp.csr_matrix, np.ndarray]:
        """Also each document's tokens, with those that the vocabulary lacks."""
        if len(self._reader.lexicon) > _MOST_REMEMBERED:
            self._forget()
        lexicon = self._reader.lexicon

        def placed() -> Iterator[tuple[Callable[[], Run], np.ndarray]]:
            for words in words_of(self._reader, batches_of(documents)):
                new_terms = islice(reversed(lexicon.terms), len(lexicon.terms) - len(self._places))
                new_places = np.fromiter(map(self._columns.get, new_terms, repeat(-1)), np.int32)
                self._places = np.append(self._places, new_places[::-1])
                yield words, self._places

        def count_batch(batch: tuple[Callable[[], Run], np.ndarray]) -> tuple[sp.csr_matrix, np.ndarray]:
            words, places = batch
            terms, _ = terms_of(self._joiner.join(self._stopped.remove(words()))[0], len(places))
            return counts_of(terms, places, len(self._columns)), np.diff(terms.ends)

        blocks, lengths = zip(*ordered_map(count_batch, placed()), strict=True)
        counts = blocks[0] if len(blocks) == 1 else stacked(blocks, sum(block.nnz for block in blocks))
        return counts, np.concatenate(lengths)
