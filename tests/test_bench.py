"""The functions by which the speed benchmark judges every library."""

import numpy as np
import pytest
import scipy.sparse as sp

from bench import corpora, quality
from torchtopics import Corpus
from torchtopics.fitted.completion import split_tokens


def test_the_log_joint_is_the_product_of_each_tokens_predictive_probability():
    rng, doc_topic, topic_word, total = np.random.default_rng(0), np.zeros((5, 3)), np.zeros((3, 7)), 0.0
    for doc, topic, word in rng.integers([5, 3, 7], size=(60, 3)):
        total += np.log((doc_topic[doc, topic] + 0.1) / (doc_topic[doc].sum() + 0.3))
        total += np.log((topic_word[topic, word] + 0.01) / (topic_word[topic].sum() + 0.07))
        doc_topic[doc, topic] += 1
        topic_word[topic, word] += 1
    assert quality.log_joint(doc_topic, topic_word) == pytest.approx(total / 60)


def test_perplexity_is_document_completion_with_the_benchmarks_priors():
    rng = np.random.default_rng(0)
    topic_word, held_out = rng.poisson(0.8, (3, 12)), sp.csr_matrix(rng.poisson(1, (9, 12)))
    phi = (topic_word + 0.01) / (topic_word + 0.01).sum(1, keepdims=True)
    seen, unseen = (half.toarray() for half in split_tokens(held_out))
    theta = np.full((9, 3), 1 / 3)
    for _ in range(50):
        theta = theta * ((seen / (theta @ phi)) @ phi.T) + 0.1
        theta /= theta.sum(1, keepdims=True)
    expected = np.exp(-(unseen * np.log(theta @ phi)).sum() / unseen.sum())
    assert quality.perplexity(topic_word, held_out) == pytest.approx(expected, rel=1e-4)


def test_every_tenth_document_is_held_out_over_the_words_of_the_others(monkeypatch):
    counts = np.column_stack([np.arange(1, 21), np.arange(20) == 9, np.ones(20)]).astype(int)
    monkeypatch.setattr(quality, "matrix", lambda name: sp.csr_matrix(counts))
    train, held_out = quality.split("any/90")
    assert held_out.toarray().tolist() == [[10, 1], [20, 1]]
    assert train.toarray()[:, 0].tolist() == [n for n in range(1, 21) if n % 10]


def test_the_corpus_of_lines_keeps_those_with_four_known_words(monkeypatch):
    posts = Corpus.from_texts(["owl owl fox mouse\nthe owl and the fox", "fox mouse barn barn barn"])
    monkeypatch.setattr(corpora, "named", lambda name: posts)
    assert corpora.newsgroup_lines().sum(axis=1).tolist() == [[4], [5]]
