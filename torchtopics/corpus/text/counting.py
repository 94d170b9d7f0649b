"""Counting the terms of many documents, on all cores.

The workers are forked, as a DataLoader's are: a fresh process would spend seconds importing torch.
They run only the built-in tokenizers. A user's own may hold a GPU or other state that a fork breaks.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import cpu_count

from torchtopics.corpus.text.lexicon import Lexicon, Run
from torchtopics.corpus.text.phrases import PhraseJoiner, PhraseLearner
from torchtopics.corpus.text.settings import TOKENIZERS, TextSettings
from torchtopics.corpus.vocabulary import EVERY_WORD, Pruning, add_frequencies

logger = logging.getLogger(__name__)

_BATCH = 2**21  # characters, or tokens of lists
_FEWEST_BATCHES = 3  # that are worth starting workers for
_SIZED = str, list, tuple, np.ndarray
_SPOOLED = 2**26  # bytes of word numbers that stay in memory

_own: Lexicon  # in a worker


class _Read(NamedTuple):
    worker: int
    new_words: list[str]  # those that this worker had not met before, in the order of its numbers
    new_terms: list[str | None]  # of those words
    words: Run


def _start_worker(settings: TextSettings) -> None:
    global _own
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    _own = Lexicon(settings)


def _read_in_worker(documents: list[Any]) -> _Read:
    known = len(_own.words)
    words = _own.read(documents)
    return _Read(os.getpid(), _own.words[known:], _own.word_terms[known:], words)


def _batches(documents: Iterable[Any]) -> Iterator[list[Any]]:
    """At least one, which may be empty."""
    batch: list[Any] = []
    size = 0
    for document in documents:
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(document)
        size += 1 + (len(document) if isinstance(document, _SIZED) else 0)
    yield batch


def _in_workers(settings: TextSettings, batches: Iterable[list[Any]], n_workers: int) -> Iterator[_Read]:
    """In order, with a bounded number of batches under way."""
    waiting: deque[Future[_Read]] = deque()
    with ProcessPoolExecutor(
        n_workers, multiprocessing.get_context("fork"), _start_worker, (settings,)
    ) as pool:
        for batch in batches:
            # Python warns of forking beside threads, but the workers use none of torch's.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                waiting.append(pool.submit(_read_in_worker, batch))
            if len(waiting) > 2 * n_workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _read(lexicon: Lexicon, documents: Iterable[Any]) -> Iterator[Run]:
    """The word numbers of runs of documents."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    n_cores = cpu_count() if can_fork and lexicon.settings.tokenizer in TOKENIZERS else 1
    rest = _batches(documents)
    first = list(islice(rest, max(n_cores, _FEWEST_BATCHES)))
    batches, n_workers = chain(first, rest), min(n_cores, len(first))
    # Lists of tokens take as long to send to a worker as to count.
    if n_workers == 1 or len(first) < _FEWEST_BATCHES or not any(isinstance(each, str) for each in first[0]):
        yield from map(lexicon.read, batches)
        return
    ours: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(0, np.int32))  # for each worker's numbers
    for worker, new_words, new_terms, words in _in_workers(lexicon.settings, batches, n_workers):
        numbers = np.fromiter(map(lexicon.add, new_words, new_terms), np.int32)
        ours[worker] = np.concatenate([ours[worker], numbers])
        yield Run(ours[worker].take(words.numbers), words.ends)


def _tallied(lexicon: Lexicon, runs: Iterable[Run]) -> Iterator[Run]:
    for words in runs:
        lexicon.tally(words)
        yield words


def _surviving(
    phrases: tuple[str, ...], lexicon: Lexicon, runs: Iterable[Run], pruning: Pruning
) -> tuple[str, ...]:
    """Those that the vocabulary would keep."""
    joiner, frequency, n_docs = PhraseJoiner(lexicon, phrases), np.zeros(0, np.int64), 0
    for chunk in (lexicon.counts(joiner.join(words)) for words in runs):
        frequency, n_docs = add_frequencies(frequency, chunk), n_docs + chunk.shape[0]
    kept = set(pruning.choose(lexicon, frequency, n_docs, logging.DEBUG))
    lexicon.phrase_spellings.clear()
    return tuple(phrase for phrase, term in joiner.term_of.items() if term in kept)


def _after_learning_phrases(
    lexicon: Lexicon, runs: Iterable[Run], pruning: Pruning, folder: Path | None
) -> Iterator[Run]:
    """The same runs, which wait in a file if they are many, so that no text is tokenised twice.

    A phrase that pruning would drop is not learned. A model would store it, and it may be a person's name.
    """
    learner, n_runs = PhraseLearner(lexicon), 0
    with SpooledTemporaryFile(_SPOOLED, dir=str(folder) if folder else None) as spool:

        def again() -> Iterator[Run]:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(n_runs))

        for words in runs:
            learner.add(words)
            pickle.dump(words, spool)
            n_runs += 1
        phrases = learner.phrases()
        while phrases and (fewer := _surviving(phrases, lexicon, again(), pruning)) != phrases:
            phrases = fewer
        logger.info(f"Learned {len(phrases):,} phrases{': ' if phrases else ''}{', '.join(phrases[:5])}.")
        lexicon.settings = replace(lexicon.settings, phrases=phrases)
        yield from again()


def count_chunks(
    lexicon: Lexicon, documents: Iterable[Any], pruning: Pruning = EVERY_WORD, folder: Path | None = None
) -> Iterator[sp.csr_matrix]:
    """Counts for runs of documents, each as wide as the terms met so far.

    Phrases that are learned go into ``lexicon.settings``. ``folder`` is for temporary files.
    """
    stopped = PhraseJoiner(lexicon, lexicon.settings.stop_phrases)
    runs, joiner = _tallied(lexicon, map(stopped.remove, _read(lexicon, documents))), None
    if lexicon.settings.phrases is True:
        runs = _after_learning_phrases(lexicon, runs, pruning, folder)
    for words in runs:
        joiner = joiner or PhraseJoiner(lexicon, lexicon.settings.known_phrases)
        yield lexicon.counts(joiner.join(words))


def final_settings(lexicon: Lexicon, vocabulary: Iterable[str], too_common: tuple[str, ...]) -> TextSettings:
    """With what the texts taught: their phrases, the words behind their stems, and those that were cut."""
    settings = replace(lexicon.settings, too_common=too_common)
    if not settings.stem:
        return settings
    words = lexicon.commonest_words()
    spellings = {term: words[term] for term in vocabulary if words.get(term, term) != term}
    return replace(settings, spellings=spellings)
