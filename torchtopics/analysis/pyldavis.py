"""A model in the form that pyLDAvis takes."""

from typing import Any

import numpy as np

from torchtopics.fitted.applied import Applied


def _summing_to_one(rows: np.ndarray) -> np.ndarray:
    """In float64, since pyLDAvis checks the sums."""
    return np.asarray(rows / rows.sum(axis=1, keepdims=True, dtype=np.float64))


def pyldavis_arguments(applied: Applied) -> dict[str, Any]:
    filled, topics = applied.corpus.has_words, applied.model.components_
    counts, proportions = applied.corpus.counts[filled], applied.proportions()
    return {
        "topic_term_dists": _summing_to_one(topics),
        "doc_topic_dists": _summing_to_one(proportions[filled]),
        "doc_lengths": np.asarray(counts.sum(axis=1)).ravel(),
        "vocab": applied.model.fit_.terms,
        "term_frequency": np.asarray(counts.sum(axis=0)).ravel(),
        "sort_topics": False,  # these two keep our numbers
        "start_index": 0,
    }
