"""A corpus with whatever else a task may need."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from torchtopics.corpus import Corpus
from torchtopics.io.collections.qrels import Qrels, match_judgments, unjudged_queries
from torchtopics.io.records import Record


@dataclass(frozen=True)
class Dataset:
    """``queries`` maps an id to a text, and ``qrels`` a query id and a document id to a grade.

    Where there are judgments, the queries without any are in ``unjudged``.
    """

    name: str
    corpus: Corpus
    queries: dict[str, str] | None = field(default=None, repr=False)
    qrels: Qrels | None = field(default=None, repr=False)
    unjudged: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def judged(cls, name: str, corpus: Corpus, queries: dict[str, str], qrels: Qrels) -> "Dataset":
        texts, matched = match_judgments(queries, qrels, corpus.ids)
        return cls(name, corpus, texts, matched, unjudged_queries(queries, texts))

    @property
    def all_queries(self) -> dict[str, str]:
        return (self.queries or {}) | self.unjudged


@dataclass(frozen=True)
class Texts:
    """A collection before it is tokenised, with the text settings that its protocol uses."""

    records: Iterable[Record]
    settings: dict[str, Any]
    queries: dict[str, str] | None = None
    qrels: Qrels | None = None
    drop_empty: bool = False
    version: str = ""
