"""Topics from words and sentence embeddings together."""

from dataclasses import field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch

from torchtopics import checks
from torchtopics.core.inference.algorithm import Recipe
from torchtopics.core.inference.consensus import directions
from torchtopics.core.inference.embedded import mixture
from torchtopics.core.inference.embedded.vectors import centred
from torchtopics.core.inference.folding import BlockFunction, FeatureFunction
from torchtopics.core.inference.start import Start
from torchtopics.core.matrices import membership
from torchtopics.core.ops.backends import Ops
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.errors import InputError
from torchtopics.fitted import landmarks
from torchtopics.fitted.arrays import Array, add
from torchtopics.models.base import estimator
from torchtopics.models.shared.codebook import SeedTexts, SeedWords
from torchtopics.models.shared.embedded import EmbeddingModel, require_dimensions
from torchtopics.models.shared.encoders import USUAL_ENCODER, Encoder, encode_texts
from torchtopics.models.shared.extending import NewTopics, sampled_rows
from torchtopics.models.shared.steering import Examples, Steering
from torchtopics.taxonomy.novelty.directions import new_directions


@estimator
class EmbeddingTopics(EmbeddingModel):
    """For short texts: each has one topic, which is both a direction among embeddings and a set of words.

    Its proportions are the
    probabilities that a document has each topic. ``perplexity`` and ``score`` use the words alone,
    since an embedding gives away the words that are held out.

    Parameters
    ----------
    encoder : str, folder or function, optional
        A sentence-transformers model, or a function from a list of texts to their vectors. The default is
        "sentence-transformers/all-MiniLM-L6-v2", unless ``fit`` gets ``embeddings``.
    prompt : str
        Put before each text for the encoder. The e5 models need "query: ".
    kappa : float
        The weight of the embedding's cosine with a topic's direction.
    word_weight : float
        The weight of the words' log probability under a topic.
    beta : float
        The prior count of each word in each topic.
    seed_words : list of lists of words, or dict from names to such lists, optional
        Ties the first topics to these words.
    seed_texts : dict from names to texts, optional
        Ties a topic of each name to a few examples, or to a description. A model file keeps only the names.
    seed_weight : float
        Each seed's prior count, as a share of the tokens of an average topic, up to its frequency.
    tol : float
        Stop when the objective changes by less than this share of itself; 0 never stops.

    Attributes
    ----------
    directions_ : (K, F) array
        Unit vectors, measured from ``embedding_mean_``.
    weights_ : (K,) array
        Each topic's share of the documents.
    prior_weights_ : (K,) array
        Only after ``seed_texts`` or ``extend``: what stands in for ``weights_`` when a text is placed.
    doc_fit_ : (D,) array
        Each training document's cosine with its topic's direction. Strays have low ones.

    Examples
    --------
    >>> texts = ["cats nap", "cats purr", "rockets fly", "rockets land"]
    >>> vectors = [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> sorted(EmbeddingTopics(2, random_state=0).fit(texts, embeddings=vectors).top_words(1))
    [['cats'], ['rockets']]
    """

    encoder: Encoder | None = field(default=None, kw_only=False)
    prompt: str = ""
    kappa: float = 10.0
    word_weight: float = 0.7
    beta: float = 0.1
    seed_words: SeedWords | None = None
    seed_texts: SeedTexts | None = None
    seed_weight: float = 0.01
    max_iter: int = 40
    tol: float = 5e-5

    usual_encoder, can_count, _shortest_voted = USUAL_ENCODER, True, 10
    has_one_topic_a_text = True
    weights_ = Array("K", merge=add, gives_sizes=True)
    prior_weights_ = Array("K", merge=add, optional=True)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("kappa", self.kappa, 1e-3, 1e5)
        checks.number("word_weight", self.word_weight, 0, 100)
        checks.number("beta", self.beta, 1e-6, 1e6)

    def _settings(self, mean: np.ndarray) -> mixture.Settings:
        return mixture.Settings(self.kappa, self.word_weight, self.beta, mean)

    def _recipe(self, corpus: Corpus, warm: bool) -> Recipe:
        embeddings = corpus.embeddings
        assert embeddings is not None
        settings = self._settings(self._centre(embeddings))
        recipe = mixture.recipe(corpus, embeddings, settings, self.n_chains, self.n_topics)
        voters = partial(self._census_members, corpus)
        return replace(recipe, features=embeddings, n_starts=self._n_starts(corpus, warm), voters=voters)

    def _embeddings_of(self, texts: list[str], corpus: Corpus) -> np.ndarray:
        """A text of the corpus has its own, and any other gets the encoder's."""
        assert corpus.embeddings is not None
        wanted, own = set(texts), () if corpus.origin.folder else corpus.origin.texts or ()
        known = {
            text: vector
            for text, vector in zip(map(as_text, own), corpus.embeddings, strict=False)
            if text in wanted
        }
        if others := sorted(wanted - known.keys()):
            if not (encoder := self.encoder or corpus.origin.encoder):
                raise InputError(
                    f"The seed text {others[0]!r:.60} is not in the corpus, so it has no embedding. "
                    "Give the encoder that made the corpus's embeddings."
                )
            read = encode(others, corpus.vocabulary or [], corpus.origin.settings)
            vectors = encode_texts(encoder, self.prompt, read, self.runtime())
            require_dimensions(vectors, corpus.embeddings.shape[1])
            known |= zip(others, vectors, strict=True)
        return np.array([known[text] for text in texts])

    def steering(self, corpus: Corpus) -> Steering:
        if not self.seed_texts or corpus.embeddings is None:
            return super().steering(corpus)
        codes = self.codes
        vectors = self._embeddings_of([text for code in codes for text in code.texts], corpus)
        by_code = np.split(vectors, np.cumsum([len(code.texts) for code in codes])[:-1])
        return Steering(codes, self.seed_weight, corpus, Examples(by_code, self._centre(corpus.embeddings)))

    def _census_members(self, corpus: Corpus, ops: Ops, start: Start) -> directions.DirectionVoters:
        """Those of the vote too."""
        embeddings = np.asarray(corpus.embeddings)
        mean, rows = self._centre(embeddings), np.arange(len(corpus))
        return directions.DirectionVoters(
            corpus, rows, lambda some: centred(embeddings[some], mean), ops, start
        )

    @property
    def method_in_words(self) -> str:
        return "a mixture of the documents' embeddings and words, and EM"

    def _usual_starts(self, corpus: Corpus) -> int:
        """With few topics a single start is so quick that it pays for few."""
        return directions.affordable(corpus, self.n_topics, np.clip(self.n_topics / 2, 4, 8))

    def _new_topics(self, corpus: Corpus) -> NewTopics:
        """A new topic is as likely beforehand as the median one, however few documents it has had so far."""
        fit = self.fit_
        if not (fit.reference and fit.reference.landmarks):
            raise InputError(
                "extend needs a summary of the training embeddings, which earlier releases did not keep. "
                "Fit this model once more on its own texts; with warm_start=True it keeps its topics."
            )
        rows = sampled_rows(np.flatnonzero(corpus.has_content & corpus.is_original), fit.result.seed)
        points = centred(np.asarray(corpus.embeddings)[rows], self.embedding_mean_)
        found = new_directions(points, self.directions_, fit.reference.landmarks)
        owners = (points @ np.vstack([self.directions_, found]).T).argmax(axis=1) - self.n_topics_
        members, own = membership(owners, len(found)), points[owners >= 0]
        n_old = len(self.doc_topic_) or fit.reference.landmarks.sizes.sum()
        arrays = {
            "directions_": found,
            "weights_": np.diff(members.indptr) * len(corpus) / len(rows) / n_old,
            "prior_weights_": np.full(len(found), np.median(self._prior_weights)),
        }
        marks = landmarks.landmarks_of(own, landmarks.groups_of(own)) if len(own) else None
        return NewTopics((members @ corpus.counts[rows]).toarray(), self.beta, arrays, marks)

    @property
    def _prior_weights(self) -> np.ndarray:
        return np.asarray(getattr(self, "prior_weights_", self.weights_))

    def _state(self, ops: Ops) -> mixture.State:
        arrays = self.directions_, np.ascontiguousarray(np.log(self.components_).T), self._prior_weights
        return mixture.State(*(torch.tensor(each, device=ops.device)[None] for each in arrays))

    def _proportions(self, ops: Ops) -> BlockFunction:
        """By the words alone."""
        state, settings = self._state(ops), self._settings(self.embedding_mean_)
        return lambda block: mixture.log_joint(
            ops.entries(block, index_words=False), 0.0, state, settings
        ).softmax(2)

    def _proportions_given(self, ops: Ops) -> FeatureFunction:
        state, settings = self._state(ops), self._settings(self.embedding_mean_)
        mean = torch.tensor(settings.mean, device=ops.device)

        def apply(block: sp.csr_matrix, embeddings: np.ndarray) -> torch.Tensor:
            entries = ops.entries(block, index_words=False)
            batch = mixture.Embedded.of(entries, embeddings, settings.mean).to(ops.device)
            return mixture.log_joint(
                batch, mixture.cosines(batch, state.directions, mean), state, settings
            ).softmax(2)

        return apply

    def fit_of(self, embeddings: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        own = self.directions_[proportions.argmax(axis=1)]
        return np.asarray((centred(embeddings, self.embedding_mean_) * own).sum(axis=1))
