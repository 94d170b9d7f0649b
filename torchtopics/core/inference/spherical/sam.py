"""Variational EM for SAM: two document steps, a topic step, then the corpus mean.

Autograd supplies every gradient of the bound, but for the fused document step. The papers' plain
gradient ascent is replaced by preconditioned steps, none of which lets the bound fall.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from torchtopics.core.inference.algorithm import Arrays
from torchtopics.core.inference.products import gram, product, project, project_back
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical import sam_hyperparameters, vmf
from torchtopics.core.inference.spherical.sam_bound import (
    divergence,
    document_bound,
    expected_cosine,
    expected_log,
    prior_bound,
    topic_products,
)
from torchtopics.core.inference.spherical.sam_documents import first_documents, improve_documents, infer
from torchtopics.core.inference.spherical.sam_topics import positive_sweep, signed_sweep
from torchtopics.core.inference.spherical.sphere import (
    by_word,
    mean_direction,
    present,
    random_documents,
    unit,
    weighted_documents,
)
from torchtopics.core.inference.start import Start, seed_hits, starting_pool
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.batch import Entries
from torchtopics.core.ops.graphs import run_directly
from torchtopics.core.ops.sam import Hyper, Posteriors

_TRIES, _UNSEEDED_STEPS = 6, 4
_OVERSHOOT = 0.6  # topics keep drifting one way as the documents follow them, so a longer step pays
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Settings:
    alpha: np.ndarray  # (C, T)
    kappa: float
    a: float
    kappa0: float
    positive: bool
    learn: tuple[str, ...]
    weights: np.ndarray  # (V,) by which the columns were scaled


class Globals(NamedTuple):
    topics: Tensor  # M, (C, T, V)
    mean: Tensor  # m̃, (C, V)
    prior_mean: Tensor  # m, (C, V)
    alpha: Tensor
    kappa: Tensor
    a: Tensor

    @property
    def hyper(self) -> Hyper:
        return Hyper(self.alpha, self.kappa, self.a)

    @property
    def products(self) -> Tensor:
        return topic_products(gram(self.topics), self.a)


class State(NamedTuple):
    model: Globals
    projections: list[Tensor]  # X Mᵀ for each batch, which three steps use in turn
    gamma: list[Tensor]
    step: list[Tensor]
    kl: list[Tensor]


class Slope(NamedTuple):
    """The bound near the present topics."""

    bound: Tensor  # L, (C,)
    gradient: Tensor  # ∂L/∂M, (C, T, V)
    curvature: Tensor  # H, (C, T, T), which couples the topics


class VariationalEM:
    objective: ClassVar[str] = "elbo"

    def __init__(self, docs: Shard[Entries], ops: Ops, settings: Settings, start: Start) -> None:
        self.docs, self.ops, self.settings, self.start = docs, ops, settings, start
        self.improve_documents = ops.improve_sam_documents or improve_documents
        # For several chains torch may choose a triangular solver that cannot be recorded.
        self.replay = docs.replay(ops, start.n_topics) if start.n_chains == 1 else run_directly
        self.a0 = float(vmf.mean_length(docs.n_words, settings.kappa0))
        self.xi = float(vmf.concentration(docs.n_words, settings.a))
        self.seed_means = torch.zeros(len(start.seed_words), docs.n_words, device=docs.device)
        words, topics, _ = start.seeds.counts(docs.device)
        self.seed_means[topics, words] = 1.0
        self.seed_means = unit(self.seed_means)

    def init(self) -> State:
        docs, settings, start = self.docs, self.settings, self.start
        mean = mean_direction(docs).repeat(start.n_chains, 1)
        if start.topics is None:
            pool = starting_pool(docs, start)
            draws = (start.generator(chain) for chain in range(start.n_chains))
            topics = torch.stack(
                [random_documents(docs, settings.weights, pool, start.n_topics, rng) for rng in draws]
            )
            if start.n_topics <= len(self.docs.usable):
                topics += mean[:, None]
            for topic, words in enumerate(start.seed_words):
                rows, shares = seed_hits(docs, words)
                typical = weighted_documents(docs, settings.weights, rows, sp.csr_matrix(shares[None]))
                topics[:, topic] = unit(typical) + self.seed_means[topic]
        else:
            topics = torch.tensor(start.topics, device=docs.device)
        topics = unit(topics.clamp(min=0) if settings.positive else topics, docs.n_words**-0.5)
        alpha = torch.tensor(settings.alpha).to(topics)
        kappa, a = (topics.new_full((start.n_chains,), value) for value in (settings.kappa, settings.a))
        model = Globals(topics, mean, mean, alpha, kappa, a)
        projections = self._project(topics)
        first = [first_documents(part.to(docs.device), alpha) for part in projections]
        return State(
            model, projections, *([docs.keep(part) for part in parts] for parts in zip(*first, strict=True))
        )

    def step(self, state: State, iteration: int) -> tuple[State, Tensor]:
        hyper, products = state.model.hyper, state.model.products
        for _, projections, *documents in self.docs.stream(*state[1:]):
            self.improve_documents(Posteriors(*documents), projections, products, hyper, 2)
        state, fit = self._improve_topics(state)
        model = state.model
        free = model.topics[:, len(self.seed_means) :].sum(1)
        mean = unit(
            self.settings.kappa0 * model.prior_mean + self._topic_weight(model).float()[:, None] * free,
            model.mean,
        )
        state = state._replace(model=model._replace(mean=mean))
        if not self.settings.learn:
            return state, fit + self._prior(state.model)
        state = self._learn(state)
        return state, self._fit(state, state.model.products) + self._prior(state.model) + self._constants(
            state.model
        )

    def _project(self, topics: Tensor) -> list[Tensor]:
        word_topic = by_word(topics)
        return self.docs.for_each(lambda batch: project(batch, word_topic))

    def _topic_weight(self, model: Globals) -> Tensor:
        """ξ a."""
        xi = vmf.concentration(self.docs.n_words, model.a) if "xi" in self.settings.learn else self.xi
        return xi * model.a.double()

    def _pulls(self, model: Globals) -> Tensor:
        pulls = (self.a0 * model.mean[:, None]).expand_as(model.topics)
        if not len(self.seed_means):
            return pulls
        # The prior holds a seeded topic to its words with a small share of the force of its documents.
        share = (
            len(self.docs.usable) * self.settings.kappa / self.start.n_topics / (self.xi * self.settings.a)
        )
        seeded = (min(0.02 * share, 1.0) * self.seed_means).expand(len(pulls), -1, -1)
        return torch.cat([seeded, pulls[:, len(self.seed_means) :]], dim=1)

    def _prior(self, model: Globals) -> Tensor:
        weights = self._topic_weight(model), self.settings.kappa0 * self.a0
        return prior_bound(model.topics, self._pulls(model), model.mean, model.prior_mean, *weights)

    def _constants(self, model: Globals) -> Tensor:
        """D ln c_V(κ) - T ξ a, less its value at the start."""
        n_words, settings = self.docs.n_words, self.settings
        normalizers = vmf.log_normalizer(n_words, model.kappa) - vmf.log_normalizer(n_words, settings.kappa)
        return len(self.docs.usable) * normalizers - self.start.n_topics * (
            self._topic_weight(model) - self.xi * settings.a
        )

    def _fit(self, state: State, products: Tensor) -> Tensor:
        """Σ_d f_d over all ranks."""
        total = products.new_zeros(len(products), dtype=torch.float64)
        for batch, projections, gamma, kl in self.docs.stream(state.projections, state.gamma, state.kl):
            values = document_bound(gamma, projections, products, state.model.hyper, kl[..., 0])
            total += (values * present(batch)).double().sum(1)
        return self.docs.total(total)

    def slope(self, state: State) -> Slope:
        model = state.model
        with torch.enable_grad():
            topics = model.topics.detach().requires_grad_()
            leaf = model._replace(topics=topics)
            products, prior = leaf.products, self._prior(leaf)
        # The documents see M only through X Mᵀ and G, and their gradients add over batches.
        through_words = topics.new_zeros(topics.mT.shape)
        through_products, curvature = torch.zeros_like(products), torch.zeros_like(products)
        fit = torch.zeros_like(prior)
        for batch, projections, gamma, kl in self.docs.stream(state.projections, state.gamma, state.kl):
            with torch.enable_grad():
                inputs = projections.detach().requires_grad_(), products.detach().requires_grad_()
                cosine, norm = expected_cosine(gamma, *inputs, model.a)
                values = (model.kappa[:, None] * cosine - kl[..., 0]) * present(batch)
                for_projections, for_products = torch.autograd.grad(values.sum(), inputs)
            fit += values.detach().double().sum(1)
            through_words += project_back(batch, for_projections)
            through_products += for_products
            weights = (model.kappa * model.a**2)[:, None] * cosine.detach().clamp(min=0) / norm.detach()
            curvature += product((gamma * weights[..., None]).mT, gamma)
        self.docs.total(through_products)
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad((products * through_products).sum() + prior.sum(), topics)
        gradient += self.docs.total(through_words).mT
        return Slope(self.docs.total(fit) + prior.detach(), gradient, self.docs.total(curvature))

    def _improve_topics(self, state: State) -> tuple[State, Tensor]:
        """A Gauss-Seidel sweep on a quadratic model, lengthened, then pulled back while the bound falls."""
        old = state.model.topics
        sweep = positive_sweep if self.settings.positive else signed_sweep
        before, gradient, curvature = self.slope(state)
        topics = self.replay(sweep, old, gradient, curvature, copied=(0, 1, 2))
        topics.add_(topics - old, alpha=_OVERSHOOT)
        topics = unit(topics.clamp_(min=0) if self.settings.positive else topics, old)

        for tries_left in reversed(range(_TRIES + 1)):
            trial = state._replace(
                model=state.model._replace(topics=topics), projections=self._project(topics)
            )
            fit = self._fit(trial, trial.model.products)
            fell = fit + self._prior(trial.model) < before - _ROUNDING * before.abs()
            if not fell.any():
                break
            topics = torch.where(
                fell[:, None, None], unit(old + topics, old) if tries_left > 1 else old, topics
            )
        return trial, fit

    def _learn(self, state: State) -> State:
        learn, model, n_docs = self.settings.learn, state.model, len(self.docs.usable)
        if "mean" in learn:
            model = model._replace(prior_mean=model.mean)
        if "alpha" in learn:
            logs = torch.zeros_like(model.alpha, dtype=torch.float64)
            for batch, gamma in self.docs.stream(state.gamma):
                logs += (expected_log(gamma) * present(batch)[:, None]).double().sum(1)
            model = model._replace(
                alpha=sam_hyperparameters.best_alpha(model.alpha, self.docs.total(logs) / n_docs)
            )
            for _, gamma, kl in self.docs.stream(state.gamma, state.kl):
                kl[..., 0] = divergence(gamma, model.alpha)
        if "xi" in learn:
            cosines, fixed = gram(model.topics), model

            def bound(a: Tensor) -> Tensor:
                trial = fixed._replace(a=a)
                return (
                    self._fit(state._replace(model=trial), topic_products(cosines, a))
                    + self._prior(trial)
                    + self._constants(trial)
                )

            model = model._replace(a=sam_hyperparameters.better_length(model.a, bound))
        if "kappa" in learn:
            mean_cosine = self._mean_cosine(state._replace(model=model)).clamp(1e-4, 0.999)
            model = model._replace(kappa=vmf.concentration(self.docs.n_words, mean_cosine).float())
        return state._replace(model=model)

    def _mean_cosine(self, state: State) -> Tensor:
        products, total = state.model.products, torch.zeros_like(state.model.a, dtype=torch.float64)
        for _, projections, gamma in self.docs.stream(state.projections, state.gamma):
            total += expected_cosine(gamma, projections, products, state.model.a)[0].double().sum(1)
        return self.docs.total(total) / len(self.docs.usable)

    def _without_seeds(self, state: State) -> State:
        """The topics that the documents alone give, with their proportions held."""
        unseeded = copy(self)
        unseeded.seed_means = self.seed_means[:0]
        for _ in range(_UNSEEDED_STEPS):
            state, _ = unseeded._improve_topics(state)
        return state

    def results(self, state: State) -> Arrays:
        state = self._without_seeds(state) if len(self.seed_means) else state
        model = state.model

        def proportions() -> Iterator[Tensor]:
            for batch, projections in self.docs.stream(state.projections):
                yield infer(self.ops, projections, model.products, model.hyper, present(batch))

        shared = {
            "components_": model.topics,
            "alpha_": model.alpha,
            "kappa_": model.kappa,
            "topic_certainty_": model.a,
            "mean_cosine_": self._mean_cosine(state),
            "word_weights_": torch.from_numpy(self.settings.weights).expand(len(model.a), -1),
        }
        return Arrays(shared, {"doc_topic_": proportions()})

    def export(self, state: State) -> Arrays:
        return Arrays(state.model._asdict(), {"gamma": state.gamma, "step": state.step, "kl": state.kl})

    def restore(self, saved: Arrays) -> State:
        model = Globals(**{name: value.to(self.docs.device) for name, value in saved.shared.items()})
        local = ([self.docs.keep(part) for part in saved.local[name]] for name in ("gamma", "step", "kl"))
        return State(model, self._project(model.topics), *local)
