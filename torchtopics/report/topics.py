"""Each topic as the page shows it: words, place on the map, neighbours and typical documents."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from torchtopics.analysis.groups import group_names
from torchtopics.analysis.tables import shows_themes, theme_rows
from torchtopics.corpus.metadata.variables import LABEL, variable
from torchtopics.corpus.text.settings import spelled
from torchtopics.fitted.words import block_rows, largest, relevance_terms, top_columns
from torchtopics.report.search import N_SEARCHABLE, search_data
from torchtopics.taxonomy.typical import DocumentSummary, excerpt, text_of

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_N_WORDS = 15
# Characters of a typical document. A model of many topics gets fewer, so that its page stays small.
_SHORTEST_TEXT, _LONGEST_TEXT, _OF_ALL_TOPICS = 600, 10_000, 500_000
_RELEVANCE = np.linspace(0, 1, 11)


def relevance_rankings(
    topics: np.ndarray, shares: np.ndarray, probabilities: bool, device: torch.device
) -> np.ndarray:
    """Each topic's top words at each relevance λ, (K, 11, n)."""
    weights, common = relevance_terms(topics, shares, probabilities)
    step, rankings = block_rows(topics.shape[1], device), []
    both = (torch.tensor(each, device=device).expand(topics.shape).split(step) for each in (weights, common))
    for own, others in zip(*both, strict=True):
        rankings.append(
            torch.stack([largest(own - (1 - each) * others, _N_WORDS) for each in _RELEVANCE], dim=1)
        )
    return torch.cat(rankings).cpu().numpy()


def _positions(similarity: np.ndarray) -> np.ndarray:
    """Points in the unit square, with similar topics near each other."""
    from sklearn.manifold import TSNE
    from sklearn.utils.extmath import randomized_svd

    n_topics = len(similarity)
    centred = similarity - similarity.mean(axis=0) - similarity.mean(axis=1)[:, None] + similarity.mean()
    vectors, values, _ = randomized_svd(centred, 2, random_state=0)
    points = np.pad(vectors * np.sqrt(values), [(0, 0), (0, 1)])[:, :2]
    if n_topics >= 8 and points.std() > 1e-6:  # a linear map puts most topics of a large model in one heap
        distances = np.sqrt(np.maximum(2 - 2 * similarity, 0))
        method = "exact" if n_topics <= 200 else "barnes_hut"
        start = 1e-4 * points / points.std()
        tsne = TSNE(
            perplexity=min(n_topics / 4, 12),
            metric="precomputed",
            init=start,
            method=method,
            max_iter=500 if method == "exact" else 350,
            angle=0.8,
            learning_rate=20.0,
        )
        points = tsne.fit_transform(distances)
    extent = np.ptp(points, axis=0)
    return np.asarray(np.where(extent > 1e-6, (points - points.min(axis=0)) / np.maximum(extent, 1e-6), 0.5))


def _rounded(value: Any) -> float:
    return float(f"{value:.4g}")


def _documents(summary: DocumentSummary, topic: int, columns: dict[str, "Series"]) -> list[dict[str, Any]]:
    corpus, (rows, shares) = summary.applied.corpus, summary.typical(topic)
    facts = [
        [f"{name}: {each}" for each in group_names(values.iloc[rows], None)]
        for name, values in columns.items()
    ]
    if corpus.labels is not None and LABEL not in columns:
        facts.append(list(map(str, corpus.labels[rows])))
    length = min(max(_OF_ALL_TOPICS // len(summary.shares), _SHORTEST_TEXT), _LONGEST_TEXT)
    texts = [excerpt(text_of(corpus, int(row)), length) for row in rows]
    return [
        {
            "id": corpus.stored_ids[row],
            "facts": own,
            "share": _rounded(share),
            "text": text,
            "isCut": text.endswith("…") and len(text) > _SHORTEST_TEXT // 2,
        }
        for row, share, text, *own in zip(rows, shares, texts, *facts, strict=True)
    ]


def _themes(table: "DataFrame") -> list[dict[str, Any]]:
    """The largest first."""
    if not shows_themes(table):
        return []
    return [
        {
            "number": row.theme,
            "name": row.name,
            "share": _rounded(row.share),
            "count": int(row.documents) if "documents" in table else None,
            "topics": row.topics,
            "example": getattr(row, "example", ""),
        }
        for row in theme_rows(table).sort_values("share", ascending=False).itertuples()
    ]


def topics_data(summary: DocumentSummary, table: "DataFrame", asked: Sequence[str]) -> dict[str, Any]:
    """A typical document shows its values in the ``asked`` columns, and nothing else of the metadata."""
    model, corpus = summary.applied.model, summary.applied.corpus
    columns = {name: variable(corpus, name) for name in asked}
    topics, shares, probabilities = model.components_, summary.shares, model.has_probabilities
    terms = model.fit_.terms
    names = spelled(terms, model.text_settings_)
    directions = np.sqrt(topics) if probabilities else topics
    similarity = (directions @ directions.T).astype(np.float64)
    positions = _positions(similarity)
    device = model.runtime().device
    rankings = relevance_rankings(topics, shares, probabilities, device)
    negative = rankings[:, 0, :0] if probabilities else top_columns(-topics, 10, device)
    # A bar is the part of a word's occurrences that a topic explains, or a signed weight.
    parts = topics * shares[:, None].astype(np.float32) if probabilities else topics
    overall = parts.sum(axis=0) if probabilities else np.abs(parts).max(axis=0)

    described, given = [], model.fit_.given_names
    for k, row in enumerate(table.itertuples()):
        ranking = rankings[k] if row.words else rankings[k, :, :0]
        words, places = np.unique(ranking, return_inverse=True)
        described.append(
            {
                "number": k,
                "name": row.name,
                "isNamed": bool(given[k]),
                "share": _rounded(row.share),
                "count": int(row.documents) if "documents" in table else None,
                "mark": row.mark,
                "example": getattr(row, "example", ""),
                "at": [_rounded(each) for each in positions[k]],
                "stability": None if np.isnan(row.stability) else _rounded(row.stability),
                "words": [[names[w], _rounded(parts[k, w]), _rounded(overall[w])] for w in words],
                "rankings": places.reshape(ranking.shape).tolist(),
                "negative": [[names[w], _rounded(topics[k, w])] for w in negative[k] if topics[k, w] < 0],
                "similar": [int(other) for other in np.argsort(-similarity[k])[:4] if other != k][:3],
                "documents": _documents(summary, k, columns),
            }
        )
    searchable = np.union1d(np.argsort(-overall, kind="stable")[:N_SEARCHABLE], rankings)
    searchable = searchable[np.argsort(-overall[searchable], kind="stable")]
    return {"topics": described, "themes": _themes(table), "signed": not probabilities} | search_data(
        model, corpus, searchable, parts, names, rankings[:, -1, :10]
    )
