"""A model's methods that the packages above it carry out. Each imports its package when it is first called.

No other file of ``models`` knows of those packages, so importing an estimator does not load them.
"""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from torchtopics.corpus import Corpus
from torchtopics.fitted.annotations import Annotations
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.inputs import with_new_words
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.names import Names, Naming, all_groups
from torchtopics.models.shared.steering import Steering

if TYPE_CHECKING:
    from torchtopics.report.page import Report
    from torchtopics.taxonomy.topics import Taxonomy

with_probabilities = available_if(lambda model: model.has_probabilities)


def _taxonomy(model: FittedModel) -> "Taxonomy":
    from torchtopics.taxonomy.topics import taxonomy_of

    return taxonomy_of(model)


def carried_over(fit: Fit) -> Annotations:
    from torchtopics.taxonomy import changes

    return changes.carried_over(fit)


def without_stale_names(fit: Fit) -> Fit:
    from torchtopics.taxonomy import changes

    return changes.without_stale_names(fit)


def annotated(model: FittedModel, fit: Fit, corpus: Corpus, steering: Steering | None = None) -> Fit:
    from torchtopics.taxonomy import annotating

    return annotating.annotated(copy(model).adopt(fit), corpus, steering)


def with_tree(model: FittedModel) -> FittedModel:
    """For a file, which keeps the themes that its readers have seen."""
    taxonomy = _taxonomy(model)
    return copy(model).adopt(model.fit_.annotated(tree=taxonomy.tree)) if taxonomy.has_tree else model


class Workbench(FittedModel):
    def _check_corpus(self, corpus: Corpus) -> None:
        raise NotImplementedError

    def _review(self) -> None:
        """Warn about a finished fit, if there is cause."""

    @property
    def topic_names_(self) -> list[str]:
        """Those given to ``name_topics``; any other topic goes by its most relevant words and phrases."""
        return _taxonomy(self).names

    @property
    def topic_marks_(self) -> list[str]:
        return list(_taxonomy(self).marks)

    @property
    def topic_themes_(self) -> np.ndarray:
        return _taxonomy(self).tree.theme_of()

    @property
    def theme_names_(self) -> list[str]:
        return _taxonomy(self).theme_names()

    def name_topics(self, names: Names | Naming, X: Any = None) -> Self:
        """Name some topics, as in ``{3: "Health"}``, or all in a list. An empty name restores the words.

        ``names`` may be a function, such as one that asks a language model. It gets each topic's ten top
        words and the beginnings of its five most typical texts among ``X``, and returns a name.
        """
        from torchtopics.taxonomy import arranging

        return arranging.name_topics(self, names, X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The topics' names, which ``set_output`` gives its columns. Namesakes have their numbers added."""
        from torchtopics.taxonomy import arranging

        return arranging.column_names(self)

    def merge_topics(self, groups: Sequence[int] | Sequence[Sequence[int]]) -> Self:
        """A new model in which each group of topics, such as ``[[1, 4], [2, 3, 7]]``, is one.

        A group takes the place and the theme of its lowest number, and the first name that any of its topics
        was given. The later topics move up to close the gaps. A group's share of any document is the
        sum of its topics'.
        """
        from torchtopics.taxonomy import arranging

        return arranging.regrouped(self, all_groups(groups, self.n_topics_))

    def drop_topics(self, topics: int | Sequence[int]) -> Self:
        """A new model without these topics. The later ones move up, and keep their names and themes.

        Each document's shares of the others are scaled to sum to 1. One whose main topic is dropped has none.
        """
        from torchtopics.taxonomy import arranging

        return arranging.drop_topics(self, topics)

    def themes(self, n: int | None = None) -> Self:
        """A new model whose topics are ``n`` themes of this one's, as ``merge_topics`` would make it.

        By default they are the themes that the tables show. More themes divide fewer, and never cut across.
        """
        from torchtopics.taxonomy import arranging

        return arranging.themes(self, n)

    def set_themes(self, n: int | None = None, names: Names | Naming | None = None, X: Any = None) -> Self:
        """Choose how many themes the tables and the report show, and name them as ``name_topics`` does."""
        from torchtopics.taxonomy import arranging

        return arranging.set_themes(self, n, names, X)

    def extend(self, X: Any, *, embeddings: Any = None) -> Self:
        """A new model with a topic appended for each subject of these documents that is really new.

        The old topics keep their numbers, words and names. ``extension_`` says what was found, which may
        be nothing. It is for LDA, PLSA and ``EmbeddingTopics``, and needs none of the earlier documents.
        """
        from torchtopics.taxonomy.extending import extended

        corpus = with_new_words(X, self)
        if self.reads_embeddings or embeddings is not None:
            corpus = corpus.with_embeddings(Applied(self, corpus, embeddings).features)
        if corpus.counts.nnz:
            self._check_corpus(corpus)
        return extended(self, corpus)

    def report(
        self,
        X: Any,
        *,
        by: str | Sequence[str] = (),
        formula: str | None = None,
        cluster: str | None = "auto",
        period: str | None = None,
        weights: str | None = None,
        correlations: bool = False,
        map: bool = False,
        metrics: dict[str, float] | None = None,
    ) -> "Report":
        """The command's report on these documents. A notebook shows it, and ``.save(path)`` writes it.

        Parameters
        ----------
        by : a column of the metadata, or a list of them
            Adds each topic's shares and wording by each in turn.
        formula : str, optional
            Adds its effects and predictions. On the training documents the default is ``covariates``.
        cluster, period, weights : as for ``analysis.prevalence``
        correlations : bool
            Adds the topics that come with each.
        map : bool
            Adds a map of up to 2,000 documents, with the beginning of each one's text.
        metrics : dict, optional
            What a task's ``run`` or ``evaluate`` gave, so that the page can say whether the topics help.
        """
        from torchtopics.analysis.questions.survey import Asked
        from torchtopics.report.cautions import gathering_cautions
        from torchtopics.report.page import report_on

        asked = Asked(
            [by] if isinstance(by, str) else list(by), formula, cluster, period, weights, correlations
        )
        with gathering_cautions() as cautions:
            self._review()
            return report_on(Applied(self, X), asked, metrics or {}, cautions, bool(map))

    @with_probabilities
    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The arguments of ``pyLDAvis.prepare``, for the non-empty documents of ``X``."""
        from torchtopics.analysis.pyldavis import pyldavis_arguments

        return pyldavis_arguments(Applied(self, X))

    def _html_repr(self) -> str:  # what scikit-learn shows in a notebook
        from torchtopics.analysis.tables import notebook_table

        return notebook_table(self) if self.__sklearn_is_fitted__() else str(BaseEstimator._html_repr(self))
