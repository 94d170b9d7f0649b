"""The vote: its merges, its election, and the fits that start from it."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from tests.support import CPU, CUDA, GPU, TEXTS, matched_cosines, planted, two_groups
from torchtopics import LDA, PLSA, SAM, Checkpoint, Corpus, EmbeddingTopics, InputError, MovMF
from torchtopics.inference.consensus import merging, voting, words

KINDS = pytest.mark.parametrize("model", [LDA(), LDA(method="cvb0"), PLSA()], ids=repr)
MANY = planted(
    1500, 600, 24, length=40, alpha=np.geomspace(0.02, 0.12, 24)
)  # single starts miss small topics


def greedy_groups(costs, n_pairs, n_seeded):
    free, groups = set(range(len(costs))), []
    for low, high in sorted(combinations(sorted(free), 2), key=costs.__getitem__):
        if len(groups) < n_pairs and {low, high} <= free and high >= n_seeded:
            groups.append([low, high])
            free -= {low, high}
    return sorted([*groups, *([each] for each in free)])


@given(st.integers(0, 999), st.integers(2, 14), st.integers(1, 7), st.integers(0, 5))
def test_the_pairs_are_those_of_a_greedy_choice(seed, n_topics, n_pairs, n_seeded):
    n_pairs, n_seeded = min(n_pairs, n_topics // 2), min(n_seeded, n_topics - 1)
    costs = np.random.default_rng(seed).normal(size=(3, n_topics, n_topics))
    costs += costs.swapaxes(1, 2)
    numbers, n_left = merging.cheapest_pairs(torch.tensor(costs), n_pairs, n_seeded)
    assert n_left == max(len(greedy_groups(each, n_pairs, n_seeded)) for each in costs)
    for own, each in zip(numbers.numpy(), costs, strict=True):
        found = [np.flatnonzero(own == place).tolist() for place in range(n_left)]
        assert found == greedy_groups(each, n_topics - n_left, n_seeded)


def test_a_merges_cost_ranks_pairs_as_the_loss_of_likelihood_does():
    model = LDA(12, method="cvb0", random_state=0).fit(planted().corpus)
    by_word, docs = model.topic_word_counts_.T.astype(float), model.doc_topic_counts_.astype(float)

    def log_likelihood(by_word, docs):
        return (
            xlogy(by_word, by_word / by_word.sum(axis=0)).sum()
            + xlogy(docs, docs / docs.sum(axis=1)[:, None]).sum()
        )

    pairs, losses = list(combinations(range(12), 2)), []
    for low, high in pairs:
        adding = np.delete(np.eye(12), high, axis=1)
        adding[high, low] = 1
        losses.append(log_likelihood(by_word, docs) - log_likelihood(by_word @ adding, docs @ adding))
    costs = merging.merge_costs(*(torch.tensor(each)[None] for each in (by_word, docs, by_word.sum(axis=0))))[
        0
    ]
    assert spearmanr(losses, [costs[pair] for pair in pairs]).statistic > 0.95


def test_the_vote_finds_every_topic_though_each_member_misses_one_and_doubles_another():
    rng, truth = np.random.default_rng(0), planted(n_words=300, n_topics=6).topics
    pool = []
    for missing in range(6):
        own = rng.permutation([0 if topic == missing else topic for topic in range(6)])
        pool.append(rng.multinomial(2000, truth[own]))
    elected = voting.elect(torch.tensor(np.array(pool), dtype=torch.float32), floor=0.7).numpy()
    assert matched_cosines(truth, elected)[0].min() > 0.99
    assert elected.sum() == 6 * 6 * 2000  # each pooled topic went to one elected topic


@KINDS
@pytest.mark.parametrize("where", [CPU[1], *GPU])
def test_a_vote_recovers_the_planted_topics_that_single_starts_miss(model, where):
    def n_missed(n_starts):
        fits = (
            clone(model).set_params(n_topics=24, n_starts=n_starts, random_state=seed, **where)
            for seed in range(3)
        )
        return sum(
            (matched_cosines(MANY.topics, each.fit(MANY.corpus).components_)[0] < 0.9).sum() for each in fits
        )

    assert n_missed(6) == 0 < n_missed(1)


def test_the_sampler_has_one_result_for_any_threads_and_batches_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(words, "_FEWEST_ENTRIES", 1)  # so that the members get samples
    monkeypatch.setattr(words, "_ENTRIES_A_TOPIC", 500)
    model, path = LDA(24, n_starts=5, max_iter=8, random_state=0, device="cpu", n_jobs=1), tmp_path / "half"
    expected = clone(model).fit(MANY.corpus).doc_topic_counts_
    assert np.array_equal(
        clone(model).set_params(n_jobs=3, batch_size=999).fit(MANY.corpus).doc_topic_counts_, expected
    )
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 3]).fit(
        MANY.corpus
    )
    monkeypatch.delattr(voting, "elect")  # a resumed fit does not vote again
    assert np.array_equal(model.fit(MANY.corpus, resume=path).doc_topic_counts_, expected)


@KINDS
def test_seeded_topics_keep_their_places(model):
    wanted = [7, 3, 20]
    lift = MANY.topics / MANY.topics.sum(axis=0) * (MANY.topics > 0.02)
    seeds = [[f"w{word}" for word in lift[topic].argsort()[-2:]] for topic in wanted]
    model = (
        clone(model).set_params(n_topics=24, n_starts=4, seed_words=seeds, random_state=0).fit(MANY.corpus)
    )
    assert matched_cosines(MANY.topics, model.components_)[1][wanted].tolist() == [0, 1, 2]


def test_each_chain_has_its_own_vote_and_covariates_are_learned():
    data = two_groups()
    model = LDA(4, n_starts=3, n_chains=2, covariates="group", max_iter=60, random_state=0).fit(data.corpus)
    first, second = model.fit_.arrays["components_"]
    assert matched_cosines(first, second)[0].min() > 0.99 and not np.array_equal(first, second)
    order = matched_cosines(data.topics, model.components_)[1]
    assert model.covariate_weights_[1, order] == pytest.approx(np.log([0.25, 4, 1, 1]), abs=0.5)


@KINDS
@pytest.mark.parametrize(
    ("texts", "n_topics"), [(["cat"], 1), (["cat"], 3), (["a cat naps", ""] * 9, 4), (TEXTS[:3], 9)]
)
def test_tiny_corpora_and_identical_documents_get_their_own_words_back(model, texts, n_topics):
    model = clone(model).set_params(n_topics=n_topics, n_starts=3, random_state=0).fit(texts)
    first_words = set(texts[0].split()) & set(model.vocabulary_)
    predicted = dict(zip(model.vocabulary_, model.doc_topic_[0] @ model.components_, strict=True))
    assert sum(map(predicted.get, first_words)) > 0.5 and sum(predicted.values()) == pytest.approx(
        1, abs=1e-4
    )


def test_plsa_votes_on_fractional_counts_of_any_scale():
    model = PLSA(24, n_starts=4, random_state=0).fit(MANY.corpus.counts * 1e-4)
    assert matched_cosines(MANY.topics, model.components_)[0].min() > 0.9


@pytest.mark.parametrize("n_starts", [0, 2.5, 10**6])
def test_a_wrong_number_of_starts_is_refused(n_starts):
    with pytest.raises(InputError, match="n_starts must be a whole number from 1 to 256"):
        LDA(n_starts=n_starts).fit(TEXTS)


DIRECTED = pytest.mark.parametrize("kind", [EmbeddingTopics, MovMF, SAM])


def clustered(n_topics=30):
    """Clusters of unequal sizes among embeddings, with a word for each."""
    rng = np.random.default_rng(0)
    labels = rng.choice(n_topics, 1500, p=np.geomspace(1, 3, n_topics) / np.geomspace(1, 3, n_topics).sum())
    vectors = rng.normal(size=(n_topics, 48))[labels] + 0.9 * rng.normal(size=(1500, 48))
    counts = np.column_stack([np.ones(1500), np.eye(n_topics)[labels] * (rng.random((1500, 1)) < 0.3)])
    return Corpus(counts, ["any", *(f"w{k}" for k in range(n_topics))], labels=labels, embeddings=vectors)


def test_the_cost_of_merging_clusters_is_the_cosine_that_their_points_lose():
    points, labels = normalize(np.random.default_rng(0).normal(size=(40, 5))), np.arange(40) % 4

    def total_cosine(labels):
        centres = normalize([points[labels == k].sum(axis=0) for k in range(4)])
        return (points * centres[labels]).sum()

    costs = merging.cluster_costs(torch.tensor(np.eye(4)[labels].T @ points)[None])[0]
    assert costs[1, 3] == pytest.approx(total_cosine(labels) - total_cosine(np.where(labels == 3, 1, labels)))


@DIRECTED
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
def test_a_vote_on_embeddings_finds_every_cluster(kind, device):
    corpus = clustered()
    for seed in range(2):
        found = kind(30, n_starts=8, random_state=seed, device=device).fit(corpus).doc_topic_.argmax(axis=1)
        assert adjusted_rand_score(corpus.labels, found) > 0.995


@pytest.mark.parametrize("kind", [MovMF, SAM])
def test_a_vote_on_weighted_words_finds_every_cluster(kind):
    corpus = planted(1000, 600, 16, alpha=np.geomspace(0.001, 0.004, 16)).corpus
    found = kind(16, n_starts=8, random_state=0).fit(corpus).doc_topic_.argmax(axis=1)
    assert adjusted_rand_score(corpus.labels, found) > 0.97


def test_seeded_directions_keep_their_places():
    corpus = clustered()
    model = EmbeddingTopics(30, n_starts=4, seed_words=[["w5"], ["w29"], ["w0"]], random_state=0).fit(corpus)
    assert [model.doc_topic_[corpus.labels == k].mean(axis=0).argmax() for k in (5, 29, 0)] == [0, 1, 2]


@DIRECTED
@pytest.mark.filterwarnings("ignore:The topics have merged")
def test_a_vote_on_directions_takes_more_topics_than_documents(kind):
    vectors = np.eye(3)[[0, 0, 1, 2]]
    model = kind(7, n_starts=3, n_chains=2, random_state=0).fit(TEXTS[:4], embeddings=vectors)
    assert np.linalg.norm(model.directions_, axis=1) == pytest.approx(1, abs=1e-4)
    assert len(set(model.doc_topic_.argmax(axis=1)[1:])) == 3
