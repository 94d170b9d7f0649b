"""A sample of the documents laid out in a plane, by scikit-learn's t-SNE."""

from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics import checks
from torchtopics.analysis.tables import FEW_TOPICS
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.training.forks import safe_openmp
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel
from torchtopics.taxonomy.topics import taxonomy_of
from torchtopics.taxonomy.typical import excerpt, text_of

if TYPE_CHECKING:
    from pandas import DataFrame

USUAL_DOCUMENTS, _MOST_DOCUMENTS = 2000, 50_000
_EXCERPT, _PERPLEXITY, _STEPS = 200, 30, 600
_JITTER = 1e-3  # which keeps copies from hiding each other


def _laid_out(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points in the unit square."""
    from sklearn.manifold import TSNE

    features = np.pad(features, [(0, 0), (0, 1)])  # t-SNE needs two columns
    points = features + rng.normal(0, _JITTER, features.shape)
    if len(points) > 3:
        layout = TSNE(perplexity=min(_PERPLEXITY, len(points) / 4), max_iter=_STEPS, random_state=0)
        with safe_openmp():
            points = layout.fit_transform(points)
    points = points[:, :2] - points[:, :2].min(axis=0)
    return np.asarray(points / np.maximum(points.max(axis=0), 1e-30))


def mapped(applied: Applied, n_documents: int = USUAL_DOCUMENTS, seed: int = 0) -> "DataFrame":
    """``document_map``, for a model that is applied already."""
    import pandas as pd

    model, corpus, rng = applied.model, applied.corpus, np.random.default_rng(seed)
    rows = np.sort(rng.permutation(np.flatnonzero(applied.has_topics))[:n_documents])
    if not len(rows):
        raise InputError("No document has a word that the model knows, so there is nothing to map.")
    shares = np.concatenate(
        [block[rows[(rows >= own.start) & (rows < own.stop)] - own.start] for own, block in applied.blocks()]
    )
    features = np.sqrt(shares)
    if model.reads_embeddings:  # most of its documents are wholly in one topic
        features = centred(np.asarray(Applied(model, corpus[rows]).features), model.embedding_mean_)
    (x, y), topics = _laid_out(features, rng).T, shares.argmax(axis=1)
    table: dict[str, Any] = {"id": [corpus.stored_ids[row] for row in rows], "x": x, "y": y, "topic": topics}
    table["name"] = np.array(model.topic_names_, object)[topics]
    if taxonomy_of(model).has_tree and model.n_topics_ > FEW_TOPICS:
        themes = model.topic_themes_[topics]
        table |= {"theme": themes, "theme_name": np.array(model.theme_names_, object)[themes]}
    return pd.DataFrame(table | {"text": [excerpt(text_of(corpus, int(row)), _EXCERPT) for row in rows]})


def document_map(
    model: FittedModel, corpus: Any, *, n_documents: int = USUAL_DOCUMENTS, random_state: int = 0
) -> "DataFrame":
    """A random sample of the documents, placed so that those with similar topics lie near each other.

    A model that reads embeddings places them by those. Only closeness has a meaning: the directions, and the
    distances between far groups, have none. ``plot_document_map`` draws the table.

    Returns
    -------
    A row for each document: ``id``, ``x`` and ``y`` from 0 to 1, its largest ``topic`` and that one's
    ``name``, and the beginning of its ``text``. With over eight topics, also ``theme`` and ``theme_name``.
    """
    n_documents = checks.whole("n_documents", n_documents, 1, _MOST_DOCUMENTS)
    return mapped(
        Applied(model, corpus), n_documents, checks.whole("random_state", random_state, 0, 2**63 - 1)
    )
