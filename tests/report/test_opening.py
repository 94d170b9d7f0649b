"""What the report and the terminal say first."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from torchtopics import LDA, PLSA
from torchtopics.report.metrics import metric_rows
from torchtopics.report.opening import opening
from torchtopics.report.verdicts import verdict
from torchtopics.taxonomy.typical import excerpt

SEARCH = {"map": 0.6, "no_topics_map": 0.5, "no_topics_p_value": 0.001, "bm25_feedback_map": 0.55}
WORSE_ALONE = {"error": 0.3, "unigram_error": 0.2, "combined_error": 0.15}


@pytest.mark.parametrize(
    ("metrics", "outcome", "figures"),
    [
        ({"error": 0.12, "unigram_error": 0.36}, "helped", "fell from 36.0% to 12.0%"),
        ({"error": 0.12, "unigram_error": 0.36, "tfidf_error": 0.1}, "hurt", "rose from 10.0% to 12.0%"),
        (
            WORSE_ALONE,
            "hurt",
            "rose from 20.0% to 30.0%. Added to the words, they helped it: the error rate fell",
        ),
        (SEARCH | {"bm25_feedback_p_value": 0.01}, "helped", "rose from 0.550 to 0.600, which is unlikely"),
        (SEARCH | {"bm25_feedback_p_value": 0.01}, "helped", "The same search without topics scores 0.500."),
        (SEARCH | {"bm25_feedback_p_value": 0.055}, "made no clear difference", "could be luck (p = 0.055)"),
        (
            SEARCH | {"bm25_map": 0.7, "bm25_p_value": 0.01},
            "hurt",
            "keyword search, mean average precision fell from 0.700",
        ),
        (
            SEARCH | {"bm25_feedback_map": 0.602, "bm25_feedback_p_value": 0.01},
            "made no clear",
            "too small to matter",
        ),
        (
            SEARCH | {"bm25_feedback_p_value": 0.01, "no_topics_p_value": 0.2},
            "made no clear",
            "from 0.500 to 0.600",
        ),
        ({"nmi": 0.605, "kmeans_nmi": 0.6}, "made no clear", "stayed at 0.60"),
        ({"nmi": 0.6, "kmeans_nmi": 0.4, "embedding_kmeans_nmi": 0.7}, "hurt", "fell from 0.70 to 0.60"),
        ({"perplexity": 900, "unigram_perplexity": 2400}, "helped", "fell from 2,400 to 900"),
    ],
)
def test_the_verdict_is_against_the_strongest_baseline(metrics, outcome, figures):
    assert verdict(metrics).startswith(f"Topics {outcome}") and figures in verdict(metrics)
    first, *others = metric_rows(
        metrics | {"ndcg_cut_10": 0.9, "bm25_ndcg_cut_10": 0.1} if "map" in metrics else metrics
    )
    assert first.better == {"helped": True, "hurt": False}.get(outcome)  # its colour gives the same answer
    assert all(row.better is None for row in others if row.key != "combined_error")


def test_it_tells_a_finished_fit_from_one_that_was_cut_short():
    corpus = planted().corpus
    said = [
        opening(model.fit(corpus), corpus, None, {}, {}).training
        for model in (PLSA(4, max_iter=4, random_state=0), PLSA(4, random_state=0), LDA(4, max_iter=1))
    ]
    assert "had not levelled off" in said[0] and "had levelled off" in said[1] and "too few" in said[2]


@given(st.lists(st.text("abc", min_size=1, max_size=8), max_size=30))
def test_an_excerpt_ends_at_a_word(words):
    kept = excerpt("\n".join(words), 40).removesuffix("…").split()
    assert kept == words[: len(kept)] and len(" ".join(kept)) <= 40


def test_a_sampler_that_only_wanders_has_levelled_off():
    corpus = planted(40, 60, length=8).corpus
    said = [
        opening(LDA(8, random_state=seed).fit(corpus), corpus, None, {}, {}).training for seed in range(8)
    ]
    assert sum("had not" in each for each in said) <= 1
