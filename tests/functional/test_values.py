"""Each function against the papers' equations or the estimators."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from tests.functional.cases import ALL, N_WORDS, problem
from tests.kernels.test_posterior import BETA, COUNTS, log_joint
from tests.support import algorithm_of, matched_cosines, planted
from torchtopics import LDA, PLSA, SAM, InputError
from torchtopics import functional as F
from torchtopics.core.ops.em import plain

PLANTED = planted()


def test_an_em_step_is_the_papers(device):
    counts, topics, theta = problem(device=device)
    expected = plain.m_step(counts, plain.e_step(theta, topics))
    found = F.em_step(counts, theta, topics)
    torch.testing.assert_close(found[0], expected[0].nan_to_num(1 / 3))
    torch.testing.assert_close(found[1], expected[1])
    torch.testing.assert_close(
        F.log_likelihood(counts, theta, topics), (counts * (theta @ topics).log()).sum(1)
    )


@pytest.mark.parametrize("name", [name for name in ALL if name != "gibbs"])
def test_the_kernels_give_what_the_definition_gives_in_float64(name, device):
    found, precise = ALL[name](*problem(device=device)), ALL[name](*problem(torch.float64))
    assert (found.dtype, precise.dtype, found.device) == (torch.float32, torch.float64, device)
    torch.testing.assert_close(found.cpu().double(), precise, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("name", ALL)
def test_every_form_of_counts_gives_the_same(name):
    counts, *others = problem()
    for form in (
        counts.long(),
        counts.to_sparse(),
        counts.to_sparse_csr(),
        counts.to_sparse_csc(),
        F.Counts.of(counts),
    ):
        torch.testing.assert_close(ALL[name](form, *others), ALL[name](counts, *others))


@pytest.mark.parametrize("name", ALL)
def test_documents_without_words_and_half_precision_give_finite_results(name):
    counts, topics, theta = problem()
    with torch.inference_mode(), torch.autocast("cpu"):
        assert ALL[name](0 * counts, topics, theta).isfinite().all()
        torch.testing.assert_close(
            ALL[name](counts, topics.half(), theta), ALL[name](counts, topics.half().float(), theta)
        )


@pytest.mark.parametrize("steps", [None, 3])
def test_fold_in_is_transform(steps):
    model = LDA(4, max_iter=5, fold_in_steps=steps, random_state=0, device="cpu").fit(PLANTED.corpus)
    found = F.fold_in(
        F.Counts.of(PLANTED.corpus.counts), *map(model.as_tensor, ["components_", "alpha_"]), steps
    )
    assert np.array_equal(found.numpy(), model.transform(PLANTED.corpus))
    assert F.fold_in(torch.zeros(0, 60), model.as_tensor("components_")).shape == (0, 4)


def test_sweeps_visit_the_enumerated_posterior():
    """Every fourth state of one chain is as good as independent."""
    counts, alpha, visits = F.Counts.of(COUNTS), np.array([0.9, 1.6]), np.zeros(32)
    sample, priors = F.gibbs_start(counts, torch.ones(2, 3), seed=0), torch.tensor(alpha)
    for sweep in range(2400):
        sample = F.gibbs_sweep(counts, sample, priors, BETA)
        visits[sample.assignments.numpy() @ 2 ** np.arange(5)[::-1]] += sweep % 4 == 3
    posterior = np.exp([log_joint(list(z), alpha) for z in product(range(2), repeat=5)])
    assert chisquare(visits, visits.sum() * posterior / posterior.sum()).pvalue > 0.001
    assert chisquare(visits).pvalue < 1e-9


def test_a_sweep_counts_its_own_assignments_and_leaves_its_input_alone(device):
    counts, topics, _ = problem(device=device)
    first = F.gibbs_start(counts, topics, seed=3)
    before, (docs, words) = (
        first.assignments.clone(),
        counts.nonzero().repeat_interleave(counts[counts > 0].long(), 0).T,
    )
    sample = F.gibbs_sweep(counts, first, 0.5, 0.5)
    chosen = torch.eye(3, device=device)[sample.assignments.long()]
    assert torch.equal(first.assignments, before) and not torch.equal(sample.assignments, before)
    assert torch.equal(sample.doc_topic_counts.float(), torch.eye(5, device=device)[docs].T @ chosen)
    assert torch.equal(sample.topic_word_counts.float(), chosen.T @ torch.eye(N_WORDS, device=device)[words])


@pytest.mark.parametrize(
    ("start", "step"),
    [(F.cvb0_start, F.cvb0_pass), (lambda *given: F.gibbs_start(*given, seed=0), F.gibbs_sweep)],
)
def test_a_loop_of_ones_own_finds_planted_topics(start, step):
    counts = F.Counts.of(PLANTED.corpus.counts)
    state = start(counts, torch.rand(4, 60, generator=torch.Generator().manual_seed(0)))
    for _ in range(100):
        state = step(counts, state, 0.15, 0.08)
    assert matched_cosines(PLANTED.topics, state.topic_word_counts.numpy())[0].min() > 0.98


def test_sams_bound_is_the_one_that_training_reports():
    algorithm = algorithm_of(SAM(4, kappa=50, weighting="tf", random_state=0, device="cpu"), PLANTED.corpus)
    state, reported = algorithm.step(algorithm.init(), 1)
    topics, mean, prior_mean = (each[0] for each in state.model[:3])
    documents = F.sam_bound(F.Counts.of(PLANTED.corpus.counts), state.gamma[0][0], topics, kappa=50.0)
    assert float(documents.sum() + F.sam_prior_bound(topics, mean, prior_mean)) == pytest.approx(
        float(reported), rel=1e-4
    )


@pytest.mark.parametrize(
    "model", [LDA(4, max_iter=10), LDA("auto", method="cvb0"), PLSA(4), SAM(4)], ids=repr
)
def test_a_model_starts_from_given_topics_and_keeps_their_order(model):
    for order in [0, 1, 2, 3], [2, 0, 3, 1]:
        model.set_params(random_state=0).fit(
            PLANTED.corpus, initial_topics=5 * torch.tensor(PLANTED.topics[order])
        )
        assert matched_cosines(PLANTED.topics[order], model.components_)[1].tolist() == [0, 1, 2, 3]
        assert model.n_starts_ == 1


@pytest.mark.parametrize(
    ("topics", "message"),
    [
        (np.ones((3, 60)), r"shape \(4, 60\)"),
        (-np.ones((4, 60)), "not negative"),
        (np.zeros((4, 60)), "all zeros"),
    ],
)
def test_unusable_first_topics_are_refused(topics, message):
    with pytest.raises(InputError, match=message):
        PLSA(4).fit(PLANTED.corpus, initial_topics=topics)


def test_what_the_kernels_cannot_take_is_refused():
    counts, topics, theta = problem()
    indptr, words, values = F.Counts.of(counts)
    sample, state = F.gibbs_start(counts, topics, 0), F.cvb0_start(counts, topics)
    for call, message in [
        (lambda: F.fold_in((indptr, words + 1, values), topics), "from 0 to 6"),
        (lambda: F.fold_in((indptr + 1, words, values), topics), "indptr must rise"),
        (lambda: F.fold_in((indptr, words, values[1:]), topics), "one length"),
        (lambda: F.fold_in(-counts, topics), "The counts must be finite, and not negative"),
        (lambda: F.fold_in(counts, topics.log()), "The topics must be finite, and not negative"),
        (lambda: F.fold_in(counts, topics, torch.nan), "alpha must be finite"),
        (lambda: F.fold_in(counts, topics.T), r"shape \(documents, 3\)"),
        (lambda: F.fold_in(counts.numpy(), topics), "must be a tensor"),
        (lambda: F.em_step(counts, theta[:2], topics), r"proportions must have the shape \(5, 3\)"),
        (lambda: F.gibbs_sweep(counts / 2, sample, 0.1, 0.1), "whole-number"),
        (lambda: F.gibbs_sweep(counts * 2, sample, 0.1, 0.1), "each of the .* tokens"),
        (lambda: F.gibbs_sweep(counts, sample, 0.1, 0.0), "must be positive"),
        (lambda: F.cvb0_pass(counts + 1, state, 0.1, 0.1), "of other counts"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
