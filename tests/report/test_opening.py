"""What the report and the terminal say first."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from torchtopics import LDA, PLSA
from torchtopics.analysis.typical import excerpt
from torchtopics.report.opening import opening, verdict

SEARCH = {"map": 0.6, "no_topics_map": 0.5, "bm25_feedback_map": 0.55}


@pytest.mark.parametrize(
    ("metrics", "outcome", "figures"),
    [
        ({"error": 0.12, "unigram_error": 0.36}, "helped", "wrong labels fell from 36% to 12%"),
        ({"error": 0.12, "unigram_error": 0.36, "tfidf_error": 0.1}, "hurt", "rose from 10.0% to 12.0%"),
        (SEARCH | {"no_topics_p_value": 0.001}, "helped", "rose from 0.500 to 0.600"),
        (SEARCH | {"no_topics_p_value": 0.3}, "made no clear difference", "could be luck"),
        ({"nmi": 0.6, "kmeans_nmi": 0.4, "embedding_kmeans_nmi": 0.7}, "hurt", "fell from 0.70 to 0.60"),
        ({"perplexity": 900, "unigram_perplexity": 2400}, "helped", "fell from 2,400 to 900"),
    ],
)
def test_the_verdict_is_against_the_strongest_baseline(metrics, outcome, figures):
    assert verdict(metrics).startswith(f"Topics {outcome}") and figures in verdict(metrics)


def test_it_tells_a_finished_fit_from_one_that_was_cut_short():
    corpus = planted().corpus
    said = [
        opening(model.fit(corpus), corpus, None, {}).training
        for model in (PLSA(4, max_iter=4, random_state=0), PLSA(4, random_state=0), LDA(4, max_iter=1))
    ]
    assert "had not levelled off" in said[0] and "had levelled off" in said[1] and "too few" in said[2]


@given(st.lists(st.text("abc", min_size=1, max_size=8), max_size=30))
def test_an_excerpt_ends_at_a_word(words):
    kept = excerpt("\n".join(words), 40).removesuffix("…").split()
    assert kept == words[: len(kept)] and len(" ".join(kept)) <= 40
