"""A mixture in which a topic has both a direction and a distribution of words, by EM.

A document with the centred unit embedding e and the counts n has the responsibilities

    r_k ∝ π_k exp(κ μ_k · e) Π_v φ_kv^(w n_v)

The power w < 1 allows for the words being in the embedding already. The embeddings may fill most of
the memory, so they are never copied: the products below centre and scale them on the way.

A user's examples pull on their topics' directions. π is then held equal, or a large neighbour would take
a seeded topic's documents.
"""

import warnings
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Arrays, Footprint, Recipe, table_bytes
from torchtopics.core.inference.embedded.vectors import centred, inverse_lengths
from torchtopics.core.inference.products import project, project_back
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.spherical import kmeans
from torchtopics.core.inference.spherical.sphere import unit
from torchtopics.core.inference.start import Start, seed_hits
from torchtopics.core.ops.batch import Entries

_NEGLIGIBLE = 1e-12  # smaller responsibilities would become denormal numbers, which a CPU is slow with
_KMEANS_RUNS = 2  # EM with the words mends most of what more would
_ELEMENTS_A_DOCUMENT = 128  # what an embedding counts for when batches are sized


@dataclass(frozen=True)
class Embedded(Entries):
    vectors: Tensor  # (D, F) as they were given
    scale: Tensor  # (D,) one over each one's distance from the mean

    @classmethod
    def of(cls, entries: Entries, vectors: np.ndarray, mean: np.ndarray) -> "Embedded":
        with warnings.catch_warnings(action="ignore"):  # that the array is read-only; nothing writes to it
            shared = torch.from_numpy(vectors)
        scale = torch.from_numpy(inverse_lengths(vectors, mean))
        return cls(entries.first_doc, **entries.tensors(), vectors=shared, scale=scale)


@dataclass(frozen=True)
class Settings:
    kappa: float
    word_weight: float
    beta: float
    mean: np.ndarray  # (F,)


class State(NamedTuple):
    directions: Tensor  # μ, (C, K, F)
    log_words: Tensor  # ln φ, (C, V, K)
    weights: Tensor  # π, (C, K) float64


def cosines(batch: Embedded, directions: Tensor, mean: Tensor) -> Tensor:
    """μ · e, (C, D, K)."""
    products = torch.stack([batch.vectors @ chain.T for chain in directions])
    return products.sub_((directions @ mean)[:, None]).mul_(batch.scale[:, None])


def log_joint(batch: Entries, cosine: Tensor, state: State, settings: Settings) -> Tensor:
    """ln r, (C, D, K), before it is normalised."""
    words = project(batch, state.log_words).mul_(settings.word_weight)
    return words.add_(cosine, alpha=settings.kappa).add_(state.weights.log().float()[:, None])


class MixtureEM:
    objective: ClassVar[str] = "log_likelihood"

    def __init__(
        self, docs: Shard[Embedded], settings: Settings, start: Start, embeddings: np.ndarray
    ) -> None:
        self.docs, self.settings, self.start, self.embeddings = docs, settings, start, embeddings
        self.mean = torch.tensor(settings.mean, device=docs.device)
        self.word_prior = torch.full((docs.n_words, start.n_topics), settings.beta, device=docs.device)
        words, topics, counts = start.seeds.counts(docs.device)
        self.word_prior[words, topics] += counts
        self.pulls = torch.zeros((start.n_topics, len(self.mean)), device=docs.device)
        if (examples := start.seeds.examples) is not None:
            self.pulls[: len(examples)] = torch.tensor(examples)

    def _seeded_directions(self) -> Tensor:
        """The mean embedding of each topic's examples, or else of the documents that hold its seed words."""
        sums = torch.zeros((len(self.start.seed_words), len(self.mean)), dtype=torch.float64)
        for topic, words in enumerate(self.start.seed_words):
            rows, shares = seed_hits(self.docs, words)
            own = self.embeddings[rows + self.docs.first_doc]
            sums[topic] = torch.from_numpy(
                shares @ centred(own, self.settings.mean) if len(own) else np.zeros(1)
            )
        return unit(self.start.seeds.or_examples(self.docs.total(sums).float())).to(self.docs.device)

    def init(self) -> State:
        """Each document goes to the nearest direction: of k-means, or of an earlier fit."""
        start, device = self.start, self.docs.device
        if start.topics is None:
            rows = kmeans.sample_rows(np.arange(len(self.embeddings)), start.n_topics, start.seed)
            points = torch.from_numpy(centred(self.embeddings[rows], self.settings.mean)).to(device)
            seeded, chains = self._seeded_directions(), map(start.generator, range(start.n_chains))
            directions = torch.stack(
                [kmeans.first_directions(points, start.n_topics, rng, _KMEANS_RUNS, seeded) for rng in chains]
            )
        else:
            directions = torch.tensor(start.topics, device=device)
        sums = self._no_sums(directions)
        for (batch,) in self.docs.stream():
            cosine = cosines(batch, directions, self.mean)
            self._add(sums, batch, torch.zeros_like(cosine).scatter_(2, cosine.argmax(2, keepdim=True), 1.0))
        return self._maximise(sums, directions, self.word_prior)

    def _prior_of(self, state: State) -> State:
        """With the π that weighs the topics."""
        if self.start.seeds.examples is None:
            return state
        return state._replace(weights=torch.full_like(state.weights, 1 / self.start.n_topics))

    def _expect(self, state: State) -> tuple[State, Tensor]:
        """This rank's sums, and its documents' log-likelihood."""
        sums, objective = self._no_sums(state.directions), torch.zeros_like(state.weights[:, 0])
        for (batch,) in self.docs.stream():
            cosine = cosines(batch, state.directions, self.mean)
            joint = log_joint(batch, cosine, self._prior_of(state), self.settings)
            largest = joint.amax(2, keepdim=True)
            weights = joint.sub_(largest).clamp_(min=np.log(_NEGLIGIBLE)).exp_()
            total = weights.sum(2, keepdim=True)
            objective += (largest + total.log()).sum((1, 2), dtype=torch.float64)
            self._add(sums, batch, weights.div_(total))
        return sums, objective

    def step(self, state: State, iteration: int) -> tuple[State, Tensor]:
        """One EM iteration. The objective, with the priors, is that of the incoming state."""
        sums, objective = self._expect(state)
        of_words = (self.word_prior * state.log_words).sum((1, 2), dtype=torch.float64)
        of_examples = (self.pulls * state.directions).sum((1, 2), dtype=torch.float64)
        prior = self.settings.word_weight * of_words + self.settings.kappa * of_examples
        return self._maximise(sums, state.directions, self.word_prior), self.docs.total(objective) + prior

    def _no_sums(self, directions: Tensor) -> State:
        """The sums of r e, of r n and of r have the shapes of what they estimate."""
        n_chains, n_topics, _ = directions.shape
        words = directions.new_zeros((n_chains, self.docs.n_words, n_topics))
        return State(
            torch.zeros_like(directions),
            words,
            directions.new_zeros((n_chains, n_topics), dtype=torch.float64),
        )

    def _add(self, sums: State, batch: Embedded, responsibilities: Tensor) -> None:
        vectors, counts, sizes = sums
        counts += project_back(batch, responsibilities)
        sizes += responsibilities.sum(1)
        scaled = responsibilities.mul_(batch.scale[:, None])
        vectors += torch.stack([chain.T @ batch.vectors for chain in scaled])
        vectors -= scaled.sum(1)[..., None] * self.mean

    def _maximise(self, sums: State, earlier_directions: Tensor, word_prior: Tensor | float) -> State:
        vectors, counts, sizes = map(self.docs.total, sums)
        counts += word_prior
        log_words = counts.div_(counts.sum(1, keepdim=True)).log_()
        sizes = sizes + _NEGLIGIBLE
        return State(
            unit(vectors + self.pulls, earlier_directions), log_words, sizes / sizes.sum(1, keepdim=True)
        )

    def _documents(self, batch: Embedded, state: State) -> tuple[Tensor, Tensor]:
        """Their responsibilities, and their cosines with their own topics, (C, D, 1)."""
        cosine = cosines(batch, state.directions, self.mean)
        joint = log_joint(batch, cosine, self._prior_of(state), self.settings)
        return joint.softmax(2), cosine.gather(2, joint.argmax(2, keepdim=True))

    def results(self, state: State) -> Arrays:
        if self.start.seed_words:  # one more iteration gives words from the documents' counts alone
            state = self._maximise(self._expect(state)[0], state.directions, self.settings.beta)
        shared = {
            "components_": state.log_words.mT.contiguous().exp(),
            "directions_": state.directions,
            "weights_": state.weights,
            "embedding_mean_": self.mean.expand(len(state.weights), -1),
        }
        if self.start.seeds.examples is not None:
            shared["prior_weights_"] = self._prior_of(state).weights
        local = {
            "doc_topic_": (self._documents(batch, state)[0] for (batch,) in self.docs.stream()),
            "doc_fit_": (self._documents(batch, state)[1] for (batch,) in self.docs.stream()),
        }
        return Arrays(shared, dict(local))

    def export(self, state: State) -> Arrays:
        return Arrays(state._asdict(), {})

    def restore(self, saved: Arrays) -> State:
        return State(**{name: value.to(self.docs.device) for name, value in saved.shared.items()})


def recipe(
    corpus: CountMatrix, embeddings: np.ndarray, settings: Settings, n_chains: int, n_topics: int
) -> Recipe:
    row = table_bytes(n_chains, n_topics)
    footprint = Footprint(
        fixed=5 * row * (corpus.shape[1] + embeddings.shape[1]),
        per_element=16,
        per_document=max(embeddings[0].nbytes - 16 * _ELEMENTS_A_DOCUMENT, 0),
        result_per_document=row,
    )
    return Recipe(
        build=lambda docs, ops, start: MixtureEM(docs, settings, start, embeddings),
        footprint=footprint,
        lay_out=lambda ops, counts, first: Embedded.of(
            ops.entries(counts, first), embeddings[first : first + counts.shape[0]], settings.mean
        ),
        sizes=np.diff(corpus.counts.indptr) + _ELEMENTS_A_DOCUMENT,
    )
