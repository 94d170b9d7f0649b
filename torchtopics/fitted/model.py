"""What a model can say once it has a fit. ``TopicModel`` adds the settings and the training."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from operator import attrgetter
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch import Tensor

from torchtopics import checks
from torchtopics.core.inference.consensus.recurrence import Census
from torchtopics.core.inference.folding import BlockFunction
from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.transfers import on_host
from torchtopics.core.training.runtime import Runtime
from torchtopics.corpus import Corpus
from torchtopics.fitted import blocks
from torchtopics.fitted.annotations import Extension, Moved
from torchtopics.fitted.arrays import Array, add, least, mean_topic
from torchtopics.fitted.draws import Differences, UseDraw
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.seeding import Seeding
from torchtopics.fitted.words import top_columns
from torchtopics.methods.base import Method, MixesWords

Kept = TypeVar("Kept")


def from_fit(path: str) -> Any:
    return property(attrgetter(f"fit_.{path}"))


class FittedModel(BaseEstimator):
    _kept: dict[object, Any]
    has_probabilities = True  # topics are word distributions, rather than directions
    has_one_topic_a_text: ClassVar[bool] = False  # so that a topic's documents can be counted

    components_ = Array("KV", merge=mean_topic)
    doc_topic_ = Array("DK", merge=add)
    history_ = Array("I")
    history_iter_: np.ndarray = from_fit("result.history_iter")
    n_iter_: int = from_fit("result.n_iter")
    n_starts_: int = from_fit("result.n_starts")
    backend_: str = from_fit("result.backend")
    vocabulary_: list[str] | None = from_fit("vocabulary")
    text_settings_: Any = from_fit("text")
    topic_stability_: np.ndarray | None = from_fit("stability")
    census_: Census | None = from_fit("census")
    extension_: Extension | None = from_fit("notes.extension")
    moved_: Sequence[Moved] = from_fit("notes.moved")
    vote_chances_ = Array("K", merge=least, optional=True)

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def __copy__(self) -> Self:
        """With its own dictionaries, in one of which scikit-learn keeps what ``set_output`` chose."""
        other = object.__new__(type(self))
        other.__dict__ = {
            name: copy(each) if type(each) is dict else each for name, each in vars(self).items()
        }
        return other

    @property
    def fit_(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fit

    def adopt(self, fit: Fit) -> Self:
        """Take this fit in place of any earlier one."""
        members = {name: each for kind in type(self).__mro__[::-1] for name, each in vars(kind).items()}
        declared = {name: each for name, each in members.items() if isinstance(each, Array)}
        required = {name for name, each in declared.items() if not each.optional}
        if not required <= fit.arrays.keys() <= declared.keys():
            raise ValueError(f"{type(self).__name__} has the arrays {sorted(required)}, not {[*fit.arrays]}")
        self._fit = replace(fit, declared=declared, has_probabilities=self.has_probabilities)
        return self

    def unmerged(self) -> Self:
        """The model as it was before any ``merge_topics``."""
        if (merge := self.fit_.merge) is None:
            return self
        return (
            copy(self)
            .set_params(**merge.settings)
            .adopt(self.fit_.with_arrays(merge.arrays, merge=None).annotated(names=(), tree=None))
        )

    @property
    def chains_(self) -> list[Self]:
        if self.fit_.n_chains == 1:
            return [self]
        chains = [copy(self).adopt(self.fit_.of_chain(chain)) for chain in range(self.fit_.n_chains)]
        for chain in chains:
            chain.set_params(n_chains=1)
            if np.ndim(getattr(self, "alpha", 0)) == 2:  # a row for each chain
                chain.set_params(alpha=chain.alpha_)
        return chains

    @property
    def seeding_(self) -> list[Seeding]:
        if (merge := self.fit_.merge) is None:
            return list(self.fit_.notes.seeding)
        places = merge.places
        return [
            each._replace(topic=places[each.topic])
            for each in self.fit_.notes.seeding
            if each.topic in places
        ]

    @property
    def n_topics_(self) -> int:
        return self.fit_.n_topics

    @property
    def n_features_in_(self) -> int:
        return self.fit_.n_words

    @property
    def column_ids_(self) -> np.ndarray:
        return self.fit_.source.columns if self.fit_.source else np.arange(self.n_features_in_)

    def as_tensor(self, attribute: str) -> Tensor:
        """A fitted array, such as ``"components_"``, as a tensor on the model's device.

        A fit on a GPU leaves its results there, and this gives them without a trip to the host. It may share
        their memory.
        """
        checks.one_of("The attribute", attribute, list(self.fit_.arrays))
        return self.fit_.chain.tensor(attribute).to(self.runtime().device)

    def _top_columns(self, n: int, negative: bool) -> list[np.ndarray]:
        topics = -self.components_ if negative else self.components_
        with (runtime := self.runtime()).computing():
            columns = top_columns(topics, checks.whole("n", n, 1), runtime.device)
        if negative:
            return [best[row[best] > 0] for row, best in zip(topics, columns, strict=True)]
        return list(columns)

    def top_words(self, n: int = 10, *, negative: bool = False) -> list[list[str]]:
        """Each topic's ``n`` heaviest words, or a signed topic's most negative ones.

        Without a vocabulary, a word is its token id, or its column in the matrix that was given.
        """
        return self.fit_.terms_at(self._top_columns(n, negative))

    def readable_words(self, n: int, *, negative: bool = False) -> list[list[str]]:
        """``top_words`` for people: a stem is shown as its commonest word, and none is a filler."""
        columns = self._top_columns(n, negative)
        return self.fit_.words_at(columns if negative else self.fit_.own_columns(columns))

    def for_a_stream(self) -> Self:
        """A copy that lays its topics out for the kernels once, and keeps them on its device."""
        other = copy(self)
        other._kept = OrderedDict()  # which its own copies share, unlike a plain dict
        return other

    def kept(self, purpose: object, make: Callable[[], Kept]) -> Kept:
        if (kept := vars(self).get("_kept")) is None:
            return make()
        key = purpose, id(self.fit_.arrays.stored["components_"])
        return cast(Kept, kept[key] if key in kept else kept.setdefault(key, make()))

    def infer_blocks(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> Iterator[np.ndarray]:
        """Proportions for counts over the model's own columns; by maximum likelihood on request."""
        if merge := self.fit_.merge:
            return map(merge.summed, self.unmerged().infer_blocks(counts, features, prior=prior))

        def prepare(ops: Ops) -> BlockFunction:
            return self.kept(
                ("fold_in", prior), lambda: self.inference().fold_in(self.fit_.chain, ops, prior)
            )

        return blocks.apply_in_blocks(self.runtime(), self.n_topics_, prepare, counts, features)

    def infer(
        self, counts: sp.csr_matrix, features: np.ndarray | None = None, *, prior: bool = True
    ) -> np.ndarray:
        parts = self.infer_blocks(counts, features, prior=prior)
        return blocks.joined(parts, counts.shape[0], self.n_topics_)

    def word_table(self) -> Tensor:
        """(K, V) rows that θ mixes into P(w|d), for a model with word probabilities."""
        return self.inference().word_distributions(self.fit_.chain)

    def word_distributions(self) -> np.ndarray:
        return on_host(self.word_table())

    @property
    def has_posterior(self) -> bool:
        """Whether its draws come from one, with a topic for each token."""
        return isinstance(self.inference(), MixesWords)

    # What a subclass supplies.

    def runtime(self) -> Runtime:
        """Where this model's work runs."""
        raise NotImplementedError

    def inference(self) -> Method:
        """The method that this model's settings describe. They need not have been checked."""
        raise NotImplementedError

    def features_of(self, corpus: Corpus) -> np.ndarray | None:
        """What the model uses of each document besides its words, (D, F), if anything."""
        return None

    @property
    def reads_embeddings(self) -> bool:
        return False

    def fit_of(self, embeddings: np.ndarray, proportions: np.ndarray) -> np.ndarray:
        """For a model that reads embeddings: each document's cosine with its topics."""
        raise NotImplementedError

    def can_draw(self, corpus: Corpus) -> bool:
        return False

    def draw_proportions(self, corpus: Corpus, differences: Differences, seed: int, use: UseDraw) -> None:
        """``use`` gets one plausible value of the documents' proportions after another."""
        raise NotImplementedError

    @property
    def method_in_words(self) -> str:
        """For a methods section, after "fitted 20 topics by"."""
        return type(self).__name__


Model = TypeVar("Model", bound=FittedModel)
