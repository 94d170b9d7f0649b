"""How groups or periods word the same topic, from the topics that the draws give the tokens."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from torchtopics.analysis import rates
from torchtopics.analysis.groups import FEW_PERIODS, Groups
from torchtopics.analysis.questions.asking import Answered, Question, Sample
from torchtopics.analysis.regression import q_values
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.draws import Differences, Draw
from torchtopics.fitted.words import top_columns
from torchtopics.taxonomy.typical import excerpt, text_of, typicality

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_GROUPS = 100
_FEWEST_TOKENS, _FEWEST_WORDS = 10, 10  # of a word in a topic, unless the topic would have fewer words
_MOST_WORDS, _MOST_ROWS = 300, 2**20  # of a topic, and of the table
_LEAST_OWN = 0.3  # a topic's share of a word's tokens; intervals are divided by it
_EXCERPT = 240  # characters


def why_no_wording(applied: Applied) -> str | None:
    model = applied.model
    if applied.corpus.counts.dtype.kind != "i":
        return "wording needs whole-number counts of words."
    if not (model.has_posterior or (model.has_probabilities and model.reads_embeddings)):
        return f"{type(model).__name__} gives words no topics. For wording, use LDA, PLSA or EmbeddingTopics."
    return None if applied.can_draw else "wording needs the documents' embeddings, or an encoder."


class Wording(Question):
    def __init__(self, sample: Sample, by: str, period: str | None, seed: int) -> None:
        if not isinstance(by, str):
            raise InputError(f"by must name one column of the metadata, not {by!r:.60}.")
        self._sample, self._seed = sample, seed
        self.groups = groups = Groups(sample.corpus, sample.rows, by, period, FEW_PERIODS)
        for self._clusters in sample.clusters.for_term(groups.numbers, groups.columns):
            if self._clusters.size > len(groups):
                break
        self._cells, self._cell_groups = self._clusters.cells(groups.numbers)
        self.differences = Differences(groups=sample.spread(groups.numbers))

    @property
    def is_possible(self) -> bool:
        return 1 < len(self.groups) <= MOST_GROUPS

    def prepare(self, applied: Applied) -> None:
        """The words are chosen without looking at the groups, which would bias their tests."""
        if reason := why_no_wording(applied):
            raise InputError(reason)
        if not self.is_possible:
            raise InputError(
                f"wording takes 2 to {MOST_GROUPS} groups; {self.groups.about} makes {len(self.groups):,}."
            )
        self._model, corpus = applied.model, applied.corpus
        expected = self._model.components_ * self._model.fit_.sizes[:, None].astype(np.float32)
        expected *= corpus.word_totals / (expected.sum(axis=0) + 1e-30)
        n_words = int(np.clip(_MOST_ROWS // (len(expected) * len(self.groups)), _FEWEST_WORDS, _MOST_WORDS))
        columns = top_columns(expected, n_words)
        tokens = np.take_along_axis(expected, columns, axis=1)
        is_kept = (tokens >= _FEWEST_TOKENS) | ((np.arange(columns.shape[1]) < _FEWEST_WORDS) & (tokens >= 1))
        self._topics, self._words = np.nonzero(is_kept)[0], columns[is_kept]
        if not len(self._words):
            raise InputError("These documents have too few words to compare.")
        self._pairs = np.full(expected.shape, -1, np.int32)
        self._pairs[self._topics, self._words] = np.arange(len(self._words))
        self._token_words = np.repeat(corpus.counts.indices, corpus.counts.data)
        cells = np.full(len(corpus), -1)  # for a document that does not count
        cells[self._sample.rows] = self._cells
        self._token_cells = np.repeat(cells, corpus.lengths.astype(np.int64))
        self._counts = sp.csr_matrix((len(self._cell_groups), len(self._words)))
        self._sizes, self._n_draws = np.zeros((len(self._cell_groups), len(expected))), 0
        self._proportions, self._word_totals = np.zeros(1, np.float32), corpus.word_totals[self._words]

    def add(self, draw: Draw, chain: int) -> None:
        assert draw.token_topics is not None
        has_gaps = self._model.fit_.has_dropped
        tokens = (draw.token_topics >= 0) & (self._token_cells >= 0) if has_gaps else slice(None)
        topics, cells = draw.token_topics[tokens], self._token_cells[tokens]
        pairs = self._pairs[topics, self._token_words[tokens]]
        kept = pairs >= 0
        self._counts += sp.csr_matrix((np.ones(kept.sum()), (cells[kept], pairs[kept])), self._counts.shape)
        sizes = np.bincount(cells * self._sizes.shape[1] + topics, minlength=self._sizes.size)
        self._sizes += sizes.reshape(self._sizes.shape)
        self._proportions, self._n_draws = self._proportions + draw.proportions, self._n_draws + 1

    def table(self, answered: Answered) -> "DataFrame":
        import pandas as pd

        counts, sizes = self._counts / self._n_draws, self._sizes / self._n_draws
        ratios = rates.compare(counts, sizes, self._topics, self._cell_groups, self._seed)
        if self._n_draws > 1:  # the other topics that have a word take a part of any surplus of it
            own = (np.asarray(counts.sum(axis=0)).ravel() / self._word_totals).clip(_LEAST_OWN, 1)
            low, high = np.minimum(ratios.low, ratios.low / own), np.maximum(ratios.high, ratios.high / own)
            ratios = ratios._replace(low=low, high=high)
        words = self._model.fit_.words_at(self._words[None])[0]
        pairs = pd.DataFrame(
            {"topic": self._topics, "name": np.array(answered.names, object)[self._topics], "word": words}
        )
        values = {name: each.T.ravel() for name, each in ratios._asdict().items()}
        values = {"count": values.pop("tokens"), **values, "q": q_values(values["p"])}
        table = pairs.merge(self.groups.table.iloc[:, :1], how="cross")
        return table.assign(**values, **self._clusters.described, **self.groups.described)

    def top_words(self, table: "DataFrame", n: int) -> "DataFrame":
        """From the table: each topic's commonest words in each group, and its most typical text."""
        corpus, by = self._sample.corpus, table.columns[3]
        ordered = table[table["count"] >= 0.5].sort_values("count", ascending=False, kind="stable")
        words = ordered.groupby(["topic", "name", by], observed=True)["word"]
        found = words.agg(lambda each: list(each[:n])).rename("words").reset_index()
        merit = self._proportions * typicality(corpus, self._model.reads_embeddings)[:, None]
        members = [self._sample.rows[each] for each in self.groups.members()]
        best = np.array([rows[merit[rows].argmax(axis=0)] for rows in members])  # (G, K)
        rows = best[self.groups.table.set_index(by).index.get_indexer(found[by]), found["topic"]]
        texts = [excerpt(text_of(corpus, row), _EXCERPT) for row in rows]
        return found.assign(
            typical_id=[corpus.stored_ids[row] for row in rows], typical_text=texts, **self.groups.described
        )
