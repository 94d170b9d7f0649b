"""The grids that the retrieval task chooses from: ours, and those of the baselines."""

from collections.abc import Sequence
from typing import NamedTuple

from torchtopics.tasks.ranker.settings import Feedback, Grid, Setting

PAPERS_MUS, PAPERS_LAMBDAS = (50, 100, 200, 300, 500, 1000), (0.1, 0.2, 0.3, 0.5, 0.7)
_LAMBDAS, _BM25S = (0.3, 0.8), (0.15, 0.4, 0.6)
_DENSES = _FEEDBACKS = (0, 0.25, 0.5, 0.75)
_RULES = Feedback(3, 25), Feedback(), Feedback(20, decay=0.5)  # for queries with few answers, and with many
_BM25_WITHOUT_TOPICS = 0.7  # the likelihood is weak without them
_BM25 = Setting(lam=0, bm25=1, feedback=0)

BM25 = Grid.of(_BM25)
BM25_FEEDBACK = Grid.around(_BM25, feedback=(0, 0.2, 0.4, 0.6, 0.8), rule=_RULES)


class Choices(NamedTuple):
    """The values that a user has listed for each setting, if any."""

    mu: Sequence[float] | None
    lam: Sequence[float] | None
    bm25: Sequence[float] | None
    dense: Sequence[float] | None
    feedback: Sequence[float] | None

    @property
    def is_papers(self) -> bool:
        """Whether they leave only the formula of Lu, Mei and Zhai."""
        return list(self.bm25 or ()) == list(self.feedback or ()) == [0] and not any(self.dense or ())

    @property
    def mus(self) -> Sequence[float]:
        return self.mu or (PAPERS_MUS if self.is_papers else (Setting().mu,))

    @property
    def lambdas(self) -> Sequence[float]:
        return self.lam or (PAPERS_LAMBDAS if self.is_papers else _LAMBDAS)

    def _grid(self, usual: Setting, lambdas: Sequence[float], bm25s: Sequence[float]) -> Grid:
        return Grid.around(
            usual,
            mu=self.mus,
            lam=lambdas,
            bm25=self.bm25 or bm25s,
            dense=self.dense or (_DENSES if usual.dense and not self.is_papers else (0,)),
            feedback=self.feedback or _FEEDBACKS,
            rule=_RULES,
        )

    def with_topics(self, usual: Setting) -> Grid:
        return self._grid(usual, self.lambdas, _BM25S)

    def without_topics(self, usual: Setting) -> Grid:
        return self._grid(
            usual._replace(lam=0, bm25=_BM25_WITHOUT_TOPICS), (0,), (usual.bm25, _BM25_WITHOUT_TOPICS)
        )

    @property
    def query_likelihood(self) -> Grid:
        return Grid.around(_BM25._replace(bm25=0), mu=self.mu or PAPERS_MUS)
