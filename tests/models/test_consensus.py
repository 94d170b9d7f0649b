"""The vote: its merges, its election, and the fits that start from it."""

import warnings
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from bench.quality import found_again
from tests.support import CPU, CUDA, GPU, TEXTS, make_ops, matched_cosines, planted, two_groups
from torchtopics import (
    LDA,
    PLSA,
    SAM,
    Checkpoint,
    Corpus,
    EmbeddingTopics,
    InputError,
    MovMF,
    load,
    read_corpus,
)
from torchtopics.analysis import topic_table
from torchtopics.core.inference.consensus import budget, directions, election, merging, words
from torchtopics.core.inference.lda import race
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.ops.backends import tensor_ops
from torchtopics.core.ops.members import Members
from torchtopics.datasets import load_dataset
from torchtopics.fitted.matching import match_chains, recurrence
from torchtopics.tasks import search

KINDS = pytest.mark.parametrize("model", [LDA(), LDA(method="cvb0"), PLSA()], ids=repr)
MANY = planted(
    1500, 600, 24, length=40, alpha=np.geomspace(0.02, 0.12, 24)
)  # single starts miss small topics


def greedy_groups(costs, n_pairs):
    free, groups = set(range(len(costs))), []
    for low, high in sorted(combinations(sorted(free), 2), key=costs.__getitem__):
        if len(groups) < n_pairs and {low, high} <= free:
            groups.append([low, high])
            free -= {low, high}
    return sorted([*groups, *([each] for each in free)])


@given(st.integers(0, 999), st.integers(2, 14), st.integers(1, 7))
def test_the_pairs_are_those_of_a_greedy_choice(seed, n_topics, n_pairs):
    n_pairs = min(n_pairs, n_topics // 2)
    costs = np.random.default_rng(seed).normal(size=(3, n_topics, n_topics))
    costs += costs.swapaxes(1, 2)
    numbers = merging.cheapest_pairs(torch.tensor(costs), n_pairs)
    for own, each in zip(numbers.numpy(), costs, strict=True):
        found = [np.flatnonzero(own == place).tolist() for place in range(n_topics - n_pairs)]
        assert found == greedy_groups(each, n_pairs)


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
    members = Members(*(torch.tensor(each)[None] for each in (by_word, docs, by_word.sum(axis=0))), 12)
    costs = merging.merge_costs(tensor_ops(torch.device("cpu")), members)[0]
    assert spearmanr(losses, [costs[pair] for pair in pairs]).statistic > 0.95


def test_the_vote_finds_every_topic_though_each_member_misses_one_and_doubles_another():
    rng, truth = np.random.default_rng(0), planted(n_words=300, n_topics=6).topics
    pool = []
    for missing in range(6):
        own = rng.permutation([0 if topic == missing else topic for topic in range(6)])
        pool.append(rng.multinomial(2000, truth[own]))
    elected = election.elect(torch.tensor(np.array(pool), dtype=torch.float32), floor=0.7).counts.numpy()
    assert matched_cosines(truth, elected)[0].min() > 0.99
    assert elected.sum() == 6 * 6 * 2000  # each pooled topic went to one elected topic


def test_all_members_vote_though_only_the_first_supply_candidates(monkeypatch):
    """The first two members differ on a topic, and the later ones decide."""
    monkeypatch.setattr(election, "_MOST_NOMINATING", 2)
    rng, truth, pauses = np.random.default_rng(0), planted(n_words=300, n_topics=4).topics, []
    pool = [rng.multinomial(2000, truth[own]) for own in ([0, 1, 2], *[[0, 1, 3]] * 4)]
    elected = election.elect(torch.tensor(np.array(pool)).float(), 0.7, lambda: pauses.append(None))
    assert matched_cosines(truth[[0, 1, 3]], elected.counts.numpy())[0].min() > 0.99
    assert sorted(elected.counts.sum(1).tolist()) == [8000, 10_000, 10_000] and pauses


def test_a_gpu_gets_more_members_and_a_checkpoint_keeps_its_number(tmp_path, monkeypatch):
    on_cpu, on_gpu = (budget.budget_for(MANY.corpus, 24, kind, 1e10).n_members for kind in ("cpu", "cuda"))
    assert 1 < on_cpu < on_gpu
    model, path = LDA(4, random_state=0), tmp_path / "stopped"
    whole = clone(model).fit(planted().corpus)
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: True]).fit(planted().corpus)
    monkeypatch.setattr(budget, "_affordable", lambda *arguments: 1)
    model.fit(planted().corpus, resume=path)
    assert (model.n_starts_, model.n_iter_) == (whole.n_starts_, whole.n_iter_)


@KINDS
@pytest.mark.parametrize("where", [CPU[1], *GPU])
def test_a_vote_recovers_the_planted_topics_that_single_starts_miss(model, where):
    def n_missed(n_starts):
        fits = (
            clone(model).set_params(n_topics=24, n_starts=n_starts, random_state=seed, **where)
            for seed in range(3)
        )
        return sum(
            (matched_cosines(MANY.topics, each.fit(MANY.corpus).components_)[0] < 0.8).sum() for each in fits
        )

    assert n_missed(6) == 0 < n_missed(1)


def test_the_sampler_has_one_result_for_any_threads_and_batches_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "_FEWEST_ENTRIES", 1)  # so that the members get samples
    monkeypatch.setattr(budget, "_LARGE_SAMPLE", 500)
    model, path = LDA(24, n_starts=5, max_iter=8, random_state=0, device="cpu", n_jobs=1), tmp_path / "half"
    expected = clone(model).fit(MANY.corpus).doc_topic_counts_
    assert np.array_equal(
        clone(model).set_params(n_jobs=3, batch_size=999).fit(MANY.corpus).doc_topic_counts_, expected
    )
    clone(model).set_params(callbacks=[Checkpoint(path, 0), lambda step: step.iteration == 3]).fit(
        MANY.corpus
    )
    monkeypatch.delattr(words.WordVoters, "fit")  # a resumed fit does not vote again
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


@pytest.mark.parametrize("n_starts", [0, 2.5, 10**6, "many"])
def test_a_wrong_number_of_starts_is_refused(n_starts):
    with pytest.raises(InputError, match='n_starts, if not "auto", must be a whole number from 1 to 256'):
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


class Listener:
    """It stops the fit, with a checkpoint, once so many starts are fitted."""

    def __init__(self, stop_at=None, path=None):
        self.stop_at, self.path, self.heard = stop_at, path, []

    def __call__(self, progress):
        pass

    def during_vote(self, progress):
        self.heard.append((progress.n_fitted, progress.n_starts))
        if progress.n_fitted == self.stop_at:
            progress.save_checkpoint(self.path)
            raise KeyboardInterrupt


def n_starts_of(model, corpus):
    listener = Listener()
    model.set_params(callbacks=[listener]).fit(corpus)
    return listener.heard[-1][1] if listener.heard else 1


@pytest.mark.parametrize("stop_at", [0, 2, 4, 6])  # at 4 the first chain's election begins
@pytest.mark.parametrize("model", [LDA(), EmbeddingTopics()], ids=repr)
def test_a_fit_that_is_stopped_during_the_vote_resumes_from_there(model, stop_at, tmp_path, monkeypatch):
    monkeypatch.setattr("torchtopics.core.training.sharding.SPARE_BYTES", 1)
    monkeypatch.setattr(directions.DirectionVoters, "at_once", 2)
    corpus, path, listener = clustered(6), tmp_path / "stopped", Listener()
    model = clone(model).set_params(n_topics=6, n_starts=4, n_chains=2, max_iter=4, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        clone(model).set_params(callbacks=[Listener(stop_at, path)]).fit(corpus)
    stopped = load(path)
    assert stopped.n_iter_ == 1 and stopped.components_.shape == (6, 7)

    resumed = clone(model).set_params(callbacks=[listener]).fit(corpus, resume=path)
    whole = model.set_params(random_state=stopped.fit_.result.seed).fit(corpus)
    assert listener.heard[0] == (stop_at, 8) and listener.heard[-1] == (8, 8)
    for name, expected in whole.fit_.arrays.items():
        assert np.array_equal(resumed.fit_.arrays[name], expected), name


@pytest.mark.parametrize("kind", [LDA, PLSA, SAM, MovMF, EmbeddingTopics])
def test_by_default_a_fit_votes_unless_it_is_short_or_warm_or_has_no_choice(kind):
    corpus = clustered(6) if kind is EmbeddingTopics else planted(200, 100, 6).corpus
    model = kind(6, random_state=0, warm_start=True)
    assert n_starts_of(model, corpus) > 1 and model.topic_stability_.shape == (6,)
    assert n_starts_of(model, corpus) == 1 and model.topic_stability_ is None
    assert n_starts_of(kind(6, max_iter=kind().inference().max_iter // 8), corpus) == 1
    assert n_starts_of(kind(1), corpus) == 1
    with warnings.catch_warnings(action="ignore"):
        assert n_starts_of(kind(6), corpus[:6]) == 1


def test_cvb0_the_textbook_sampler_and_a_searchs_candidates_have_one_start():
    corpus, listener = planted().corpus, Listener()
    assert n_starts_of(LDA(4, method="cvb0"), corpus) == n_starts_of(LDA(4, burn_in=0), corpus) == 1

    def note_starts(progress):
        if progress.last:
            listener.heard.append(progress.model().n_starts_)

    model = LDA(random_state=0, device="cpu", callbacks=[note_starts])
    with warnings.catch_warnings(action="ignore"):
        search(model, corpus, n_topics=[1, 4, 9])
    assert [each > 1 for each in listener.heard] == [False] * 3 + [True]  # only the winner's refit has a vote


def test_the_number_of_starts_follows_from_the_sizes_alone():
    models = (LDA(24, n_jobs=n, batch_size=999 * n, max_iter=50, device="cpu") for n in (1, 3))
    numbers = {n_starts_of(model, MANY.corpus) for model in models}
    assert len(numbers) == 1 and 8 < numbers.pop() <= 28


@pytest.mark.parametrize(
    ("settings", "n_sweeps"),
    [
        ({}, 60),
        ({"max_iter": 70}, 70),
        ({"burn_in": 100}, 200),
        ({"n_samples": 1}, 60),
        ({"n_starts": 1}, 200),
        ({"n_topics": 12}, 200),
    ],
)
def test_after_a_vote_the_sampler_is_short_unless_the_settings_say_otherwise(settings, n_sweeps):
    assert LDA(13).set_params(**settings).fit(planted().corpus).n_iter_ == n_sweeps


@pytest.mark.parametrize("where", [*CPU, *GPU])
def test_elected_topics_give_way_only_to_a_start_that_ends_likelier(where):
    """The poor ones split one long block of words in three, and join the other three blocks."""
    rng, blocks = np.random.default_rng(0), np.repeat(np.eye(4), 30, axis=1)
    counts = sp.csr_matrix(rng.multinomial(200, blocks[np.arange(200) % 4] / 30))
    settings, ops = Settings(DocumentPrior.shared(np.full((1, 4), 0.1, "f4"), 200), 0.01), make_ops(where, 4)
    poor = np.vstack([blocks[0] * (np.arange(120) % 3 == part) for part in range(3)] + [blocks[1:].sum(0)])
    good, poor = (torch.tensor(300 * each, dtype=torch.float32, device=ops.device) for each in (blocks, poor))
    assert race.winner(settings, False, ops, counts, good, 0, lambda: None).counts is good
    found = race.winner(settings, False, ops, counts, poor, 0, lambda: None)
    assert matched_cosines(blocks, found.counts.cpu().numpy())[0].min() > 0.95
    assert found.matches[:, 0].min() < 0.8  # the poor ones' run has missed a block


def test_the_default_does_not_end_below_a_single_start_where_the_vote_alone_would(data_dir):
    corpus = load_dataset("reuters", data_dir).corpus
    default, single = (LDA(5, n_starts=n, random_state=0).fit(corpus).history_[-1] for n in ("auto", 1))
    assert (single - default) / corpus.lengths.sum() < 0.01


def test_a_burn_in_after_a_vote_does_not_melt_its_topics():
    first_sweeps = [
        LDA(24, n_starts=4, max_iter=9, burn_in=burn_in, random_state=0).fit(MANY.corpus).history_[0]
        for burn_in in (0, 8)
    ]
    assert first_sweeps[0] == first_sweeps[1]


def test_a_corpus_on_disk_gets_the_vote_of_one_in_memory(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    on_disk, in_memory = (
        LDA(3, n_starts=4, random_state=0).fit(read_corpus(tmp_path / "texts.txt", cache=cache))
        for cache in (tmp_path / "cache", None)
    )
    assert np.array_equal(on_disk.components_, in_memory.components_)


def test_stability_tells_the_topics_that_recur_from_those_that_do_not(tmp_path):
    """With 32 topics for 24 planted ones, the others are accidents."""
    first, second = (LDA(32, random_state=seed).fit(MANY.corpus) for seed in range(2))
    partners = matched_cosines(first.components_, second.components_)[1]
    others = second.top_words(10)
    recurs = np.array(
        [len({*own} & {*others[k]}) >= 7 for own, k in zip(first.top_words(10), partners, strict=True)]
    )
    rated = first.topic_stability_
    assert rated[recurs].mean() > 0.85 and rated[~recurs].mean() < 0.5
    assert rated.mean() == pytest.approx(recurs.mean(), abs=0.15)

    first.save(tmp_path / "model")
    assert np.array_equal(load(tmp_path / "model").topic_stability_, rated)
    assert first.merge_topics([0, 1]).topic_stability_[:2].tolist() == [rated[:2].min(), rated[2]]
    assert topic_table(first).sort_values("topic").stability.tolist() == pytest.approx(rated)


@pytest.mark.slow
def test_topics_of_short_texts_are_not_called_weak_if_most_recur(data_dir):
    """The vote's quick members differ on these, and the sampler does not."""
    titles = read_corpus(data_dir / "stackoverflow" / "title_StackOverflow.txt.gz")
    first, *others = (LDA(20, random_state=seed).fit(titles) for seed in (10, 11, 12))
    recurring = np.mean([found_again(first.components_, other.components_) for other in others])
    assert first.topic_stability_.mean() == pytest.approx(recurring, abs=0.25)


def test_other_chains_count_towards_stability_by_their_top_words():
    topics = np.zeros((4, 2, 40))
    topics[:, 0, :10] = topics[0, 1, 20:30] = 0.1
    topics[1, 1, 23:33] = topics[2, 1, 24:34] = topics[3, 1, 25:35] = 0.1  # seven words are shared, six, five
    topics[2] = topics[2, ::-1]
    partners = match_chains(topics, 0, probabilities=True)
    assert recurrence(topics, 0, partners, None) == pytest.approx([3.5 / 4, 1.5 / 4])
    assert recurrence(topics, 0, partners, np.array([1, 0])) == pytest.approx([1, 1 / 6])


def test_a_vote_that_cannot_fit_in_memory_is_refused_before_its_first_member(monkeypatch):
    monkeypatch.setattr("torchtopics.core.memory.host_memory", lambda: 10**8)
    monkeypatch.setattr("torchtopics.core.inference.consensus.words.WordVoters.fit", None)
    with pytest.raises(InputError, match=r"The vote of 256 starts would need about 0\.\d GB"):
        LDA(100, n_starts=256, device="cpu").fit(planted(n_words=600).corpus)


def test_on_short_texts_the_default_fit_is_no_worse_than_a_single_start(data_dir):
    corpus = read_corpus(data_dir / "stackoverflow" / "title_StackOverflow.txt.gz")
    train, held_out = corpus[np.arange(len(corpus)) % 10 > 0], corpus[::10]
    usual, single = (LDA(20, n_starts=n, random_state=0).fit(train).perplexity(held_out) for n in ("auto", 1))
    assert usual < 1.02 * single


@pytest.mark.slow
def test_a_few_elected_topics_end_no_lower_than_single_starts_on_three_newsgroups(data_dir):
    posts = load_dataset("20newsgroups", data_dir).corpus
    rng, labels = np.random.default_rng(3), np.asarray(posts.labels)
    rows = np.flatnonzero(np.isin(labels, rng.choice(np.unique(labels), 3, replace=False)))
    counts = posts.counts[np.sort(rng.permutation(rows)[:2200])]
    singles = [LDA(8, n_starts=1, random_state=seed).fit(counts).history_[-1] for seed in (1, 2, 3)]
    assert (np.mean(singles) - LDA(8, random_state=0).fit(counts).history_[-1]) / counts.sum() < 0.01
