"""Searching a collection with a topic model. It needs no judgments."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from torchtopics import checks
from torchtopics.corpus.text.settings import is_missing, spelled
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied, require_model
from torchtopics.fitted.inputs import to_corpus
from torchtopics.models import TopicModel
from torchtopics.models.shared.encoders import Encoder, check_encoder
from torchtopics.tasks.ranker.hits import Hits
from torchtopics.tasks.ranker.parts import saturated
from torchtopics.tasks.ranker.queries import Collection
from torchtopics.tasks.ranker.scoring import Scorer
from torchtopics.tasks.ranker.settings import DENSE, Grid, Setting, usual_setting
from torchtopics.tasks.ranker.similarity import nearest
from torchtopics.tasks.ranker.topic_view import TopicView, chain_proportions

if TYPE_CHECKING:
    from pandas import DataFrame

logger = logging.getLogger(__name__)

_USUAL = Setting()


def _by_id(queries: Any) -> dict[str, Any]:
    """A list's are numbered from 0."""
    if isinstance(queries, str) or not np.iterable(queries):
        return {"0": queries}
    pairs = list(queries.items() if hasattr(queries, "items") else enumerate(queries))
    named = {str(name): "" if is_missing(text) else text for name, text in pairs}
    if not named or len(named) < len(pairs):
        raise InputError("Give at least one query, and each its own id.")
    return named


class Ranker:
    """Search a corpus by words and topics, so that a query also finds documents that use other words.

    A document's score is the query's likelihood under its words and topics, blended with its BM25 score.
    Its best documents then give a second query, which is scored in the same way. The model's chains are
    averaged, and several short ones rank better than one long one.

    Parameters
    ----------
    model : a fitted model
    corpus : the documents to search, which need not be those of training
    mu : float
        How many words' worth of the collection's frequencies smooth a document's own.
    lam : float from 0 to 1, optional
        The topics' weight, λ, against the document's words. By default it is 0.3 for one chain, and rises
        to 0.8 for six or more.
    bm25 : float from 0 to 1
        BM25's weight in the blend.
    feedback : float from 0 to 1
        The weight of the second query. With ``bm25=0, feedback=0`` the scores are the paper's
        log-likelihoods. In a blend they are standard deviations above the mean document.
    dense : float from 0 to 1, optional
        The weight of the cosine between the embeddings of the query and the document. By default it is 0.5
        if there is an encoder.
    encoder : the name or folder of a sentence-transformers model, or a function, optional
        By default the model's own, if it has one. Embeddings that the corpus has must be this encoder's.

    Examples
    --------
    >>> from torchtopics import LDA
    >>> texts = {"a": "cats purr", "b": "kittens purr", "c": "rockets orbit", "d": "satellites orbit"}
    >>> Ranker(LDA(2, random_state=0).fit(texts), texts).rank(["cats"], k=2)["id"].tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        model: TopicModel,
        corpus: Any,
        *,
        mu: float = _USUAL.mu,
        lam: float | None = None,
        bm25: float = _USUAL.bm25,
        feedback: float = _USUAL.feedback,
        dense: float | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        require_model(model)
        check_encoder(encoder, "")
        weights = {"lam": lam, "bm25": bm25, "feedback": feedback, "dense": dense}
        given: dict[str, Any] = {
            name: checks.number(name, value, 0, 1) for name, value in weights.items() if value is not None
        }
        setting = usual_setting(len(model.chains_))._replace(mu=checks.number("mu", mu, 1e-3, 1e7), **given)
        collection = Collection(to_corpus(corpus, model, min_df=1), model.text_settings_)
        if dense or (dense is None and (encoder or not setting.is_textbook)):
            collection = collection.with_encoder(encoder, model, required=bool(dense))
            setting = setting._replace(dense=setting.dense or DENSE * (collection.embeddings is not None))
        applied = Applied(model, collection.as_read)
        self._model, self._collection, self._grid = model, collection, Grid.of(setting)
        self._has_topics, self._view = (
            applied.is_known,
            TopicView.of(applied, collection, setting.is_textbook),
        )
        self._scorer = Scorer(collection, self._view, model.runtime())

    def _table(self, names: list[str], hits: list[Hits]) -> "DataFrame":
        import pandas as pd

        sizes, ids = [len(each.docs) for each in hits], self._collection.ids
        return pd.DataFrame(
            {
                "query": np.repeat(np.array(names, object), sizes),
                "rank": np.concatenate([np.arange(1, size + 1) for size in sizes]),
                "id": [ids[doc] for each in hits for doc in each.docs.tolist()],
                "score": np.concatenate([each.scores for each in hits]),
            }
        )

    def rank(self, queries: Any, k: int = 10) -> "DataFrame":
        """Each query's ``k`` best documents, with ``query``, ``rank`` (from 1), ``id`` and ``score``.

        ``queries`` is a list of texts, which are numbered from "0", or a dict from id to text. Of documents
        with equal scores the earlier comes first. One that is the query, in both id and words, is left out.
        """
        texts = _by_id(queries)
        if not all(isinstance(text, str) for text in texts.values()):
            raise InputError("Queries are a list of texts, or a dict from id to text.")
        read = self._collection.read(texts, lambda query: hasattr(queries, "items"))
        hits = self._scorer.rank(read, self._grid, checks.whole("k", k, 1))
        if unanswered := [query for query, each in zip(texts, hits, strict=True) if not len(each.docs)]:
            logger.warning(
                f"{len(unanswered):,} of {len(texts):,} queries have no word of the collection, stop words "
                f"aside, and find nothing. The first is {texts[unanswered[0]]!r:.60}."
            )
        return self._table(list(texts), hits)

    def explain(self, query: str, id: Any) -> "DataFrame":
        """Why a document suits a query: a row for each of the query's words, and any from feedback.

        ``weight`` is the word's in the query, and ``count`` in the document. ``gain`` is what it adds to the
        log-likelihood beyond the collection's frequency, and ``bm25`` what it adds to that score.
        ``from_topics`` is the topics' part of its probability, and ``topic`` and ``name`` say which gives
        most: -1 for a word that all give alike, as when the model lacks it. Signed topics give
        no probabilities, so their ``gain`` is the words' alone.
        """
        import pandas as pd

        corpus, view, setting = self._collection.corpus, self._view, self._grid.usual
        if (place := self._collection.places.get(str(id))) is None:
            raise InputError(f"No document has the id {id!r}.")
        read = self._collection.read({"": query}, lambda query: False)
        weights = read.own.weights.astype(float).power(1 if setting.is_textbook else 0.5)
        if setting.feedback and weights.nnz:
            added = self._scorer.with_feedback(read, self._grid).added[setting.rule].weights * weights.sum()
            weights = (1 - setting.feedback) * weights + setting.feedback * added
        words, lam = weights.indices, setting.lam * view.has_probabilities
        counts, background = corpus.counts[place].toarray()[0, words], self._scorer.index.background[words]
        by_topic = view.word_topic[words] * view.doc_topic[place]
        topical = lam * by_topic.sum(axis=1)
        whole = (1 - lam) * (counts + setting.mu * background) / (
            corpus.lengths[place] + setting.mu
        ) + topical
        n_topics, reported = self._model.n_topics_, self._model.fit_.best
        topics = by_topic[:, reported * n_topics : (reported + 1) * n_topics].argmax(axis=1)
        topics[np.ptp(view.word_topic[words], axis=1) == 0] = -1
        table = pd.DataFrame(
            {
                "word": spelled([(corpus.vocabulary or [])[word] for word in words], corpus.origin.settings),
                "weight": weights.data,
                "count": counts,
                "gain": weights.data * np.log(whole / background),
                "bm25": weights.data
                * self._scorer.index.idf[words]
                * saturated(counts, corpus.lengths[place] / corpus.lengths.mean()),
                "from_topics": topical / whole if view.has_probabilities else np.nan,
                "topic": topics,
                "name": np.array([*self._model.topic_names_, ""], object)[topics],
            }
        )
        return table.sort_values("gain", ascending=False, ignore_index=True)

    def _read_documents(self, texts: list[str]) -> tuple[sp.csr_matrix, np.ndarray]:
        """Their counts and proportions."""
        counts = self._collection.words_of(texts)
        if (sizes := np.diff(counts.indptr)).min() == 0:
            raise InputError(
                f"{texts[sizes.argmin()]!r:.60} is no document's id, and has no word of the collection."
            )
        if self._model.reads_embeddings and not getattr(self._model, "encoder_", None):
            raise InputError(
                f"{texts[0]!r:.60} is no document's id, and the model has no encoder for a text."
            )
        applied = Applied(self._model, texts)
        return counts, chain_proportions(applied) * applied.is_known[:, None]

    def similar(self, documents: Any, k: int = 10) -> "DataFrame":
        """The ``k`` nearest documents, by words and topics alike, in the columns of ``rank``.

        Each of ``documents`` is an id of the corpus, which does not find itself, or else a text. It is its
        own ``query``, unless a dict names it.
        Scores run from 0 to 1. One with no word of the model is compared by its words alone.
        """
        given, k = {name: str(each) for name, each in _by_id(documents).items()}, checks.whole("k", k, 1)
        places = np.array([self._collection.places.get(each, -1) for each in given.values()])
        counts = self._collection.corpus.counts[places.clip(0)]
        proportions = self._view.doc_topic[places.clip(0)] * self._has_topics[places.clip(0), None]
        if texts := [each for each, place in zip(given.values(), places, strict=True) if place < 0]:
            read, proportions[places < 0] = self._read_documents(texts)
            rows = np.where(places < 0, len(places) + np.cumsum(places < 0) - 1, np.arange(len(places)))
            counts = sp.vstack([counts, read], format="csr")[rows]
        found = nearest(self._scorer, self._view.doc_topic, self._has_topics, counts, proportions, k + 1)
        names, hits = [], []
        for name, place, (docs, scores) in zip(given, places, found, strict=True):
            names.append(name if hasattr(documents, "items") else given[name])
            kept = (docs != place) & (scores > 0)
            hits.append(Hits(docs[kept][:k], scores[kept][:k]))
        return self._table(names, hits)
