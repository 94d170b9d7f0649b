"""Topics from words and sentence embeddings together."""

from dataclasses import field

import numpy as np

from torchtopics import checks
from torchtopics.core.inference.embedded.vectors import centre_of, centred
from torchtopics.corpus import Corpus
from torchtopics.corpus.corpus import encode
from torchtopics.corpus.embeddings import to_embeddings
from torchtopics.corpus.metadata.cells import as_text
from torchtopics.errors import InputError
from torchtopics.fitted.arrays import Array, add
from torchtopics.methods.embedded import EmbeddedEM
from torchtopics.models.base import estimator
from torchtopics.models.shared.codebook import SeedTexts, SeedWords
from torchtopics.models.shared.embedded import EmbeddingModel, require_dimensions
from torchtopics.models.shared.encoders import Encoder, encode_texts
from torchtopics.models.shared.steering import Examples, Steering


@estimator
class EmbeddingTopics(EmbeddingModel):
    """For short texts: each has one topic, which is both a direction among embeddings and a set of words.

    Its proportions are the
    probabilities that a document has each topic. ``perplexity`` and ``score`` use the words alone,
    since an embedding gives away the words that are held out.

    Parameters
    ----------
    encoder : str, folder or function, optional
        A sentence-transformers model, or a function from a list of texts to their vectors. Unless ``fit``
        gets ``embeddings``, the default is all-MiniLM-L6-v2 for English, and else
        paraphrase-multilingual-MiniLM-L12-v2.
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

    needs_embeddings = True
    has_one_topic_a_text = True
    weights_ = Array("K", merge=add, gives_sizes=True)
    prior_weights_ = Array("K", merge=add, optional=True)

    def _check_settings(self) -> None:
        super()._check_settings()
        checks.number("kappa", self.kappa, 1e-3, 1e5)
        checks.number("word_weight", self.word_weight, 0, 100)
        checks.number("beta", self.beta, 1e-6, 1e6)

    def inference(self) -> EmbeddedEM:
        return EmbeddedEM(
            max_iter=self.max_iter,
            tol=self.tol,
            kappa=self.kappa,
            word_weight=self.word_weight,
            beta=self.beta,
        )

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
            vectors = to_embeddings(encode_texts(encoder, self.prompt, read, self.runtime()), len(read))
            require_dimensions(vectors, corpus.embeddings.shape[1])
            known |= zip(others, vectors, strict=True)
        return np.array([known[text] for text in texts])

    def steering(self, corpus: Corpus) -> Steering:
        if not self.seed_texts or corpus.embeddings is None:
            return super().steering(corpus)
        codes = self.codes
        vectors = self._embeddings_of([text for code in codes for text in code.texts], corpus)
        by_code = np.split(vectors, np.cumsum([len(code.texts) for code in codes])[:-1])
        mean = centre_of(corpus.embeddings, self.fit_.chain if self._is_warm() else {})
        return Steering(codes, self.seed_weight, corpus, Examples(by_code, mean))

    @property
    def method_in_words(self) -> str:
        return "a mixture of the documents' embeddings and words, and EM"

    def fit_of(self, embeddings: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        own = self.directions_[proportions.argmax(axis=1)]
        return np.asarray((centred(embeddings, self.embedding_mean_) * own).sum(axis=1))
