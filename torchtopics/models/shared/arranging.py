"""Naming a fitted model's topics, and making other models of them: by merging, dropping or themes."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from torchtopics import checks
from torchtopics.analysis.typical import DocumentSummary, cleaned_text_of, excerpt
from torchtopics.errors import InputError
from torchtopics.fitted.applied import Applied
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.names import SETTINGS_BY_TOPIC, all_groups, merged_settings, with_names
from torchtopics.models.shared.codebook import merged_codes, read_codes

Names = Mapping[int, str | None] | Sequence[str | None]
Naming = Callable[[list[str], list[str]], str | None]  # from a topic's words and typical texts

_N_WORDS, _N_TEXTS, _TEXT_LENGTH = 10, 5, 1000  # for a function that names


class ArrangedModel(FittedModel):
    def _names_by(self, function: Naming, documents: Any) -> list[str | None]:
        if documents is None:
            raise InputError("A function needs texts to name the topics by: pass the corpus after it.")
        applied = Applied(self, documents)
        summary, names = DocumentSummary(applied, _N_TEXTS).gather(), []
        for topic, words in enumerate(self.readable_words(_N_WORDS)):
            texts = (
                cleaned_text_of(applied.corpus, row, 20 * _TEXT_LENGTH) for row in summary.typical(topic)[0]
            )
            names.append(function(words, [excerpt(text, _TEXT_LENGTH) for text in texts]))
        return names

    def name_topics(self, names: Names | Naming, X: Any = None) -> Self:
        """Name some topics, as in ``{3: "Health"}``, or all in a list. An empty name restores the words.

        ``names`` may be a function, such as one that asks a language model. It gets each topic's ten top
        words and the beginnings of its five most typical texts among ``X``, and returns a name.
        """
        given = self._names_by(names, X) if callable(names) else names
        return self.adopt(replace(self.fit_, names=with_names(self.fit_.given_names, given)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The topics' names, which ``set_output`` gives its columns. Namesakes have their numbers added."""
        names, prefix = self.topic_names_, type(self).__name__.lower()
        if self.vocabulary_ is None:
            names = [name or f"{prefix}{topic}" for topic, name in enumerate(self.fit_.given_names)]
        times = Counter(names)
        return np.array(
            [f"{name} ({k})" if times[name] > 1 else name for k, name in enumerate(names)], object
        )

    def _regrouped(self, groups: list[list[int]]) -> Self:
        settings = self.get_params(False)
        fit = self.fit_.merged(
            groups, {name: settings[name] for name in SETTINGS_BY_TOPIC if name in settings}
        )
        if self.fit_.taxonomy.has_tree:  # a group stands where its lowest topic stood
            gone = set(range(self.n_topics_)).difference(group[0] for group in groups)
            fit = replace(fit, kept_tree=self.fit_.taxonomy.tree.without(gone))
        changed = merged_settings(settings, groups, fit.arrays.get("alpha_"))
        if codes := read_codes(settings.get("seed_words"), settings.get("seed_texts")):
            changed |= {name: each for name, each in merged_codes(codes, groups).items() if name in settings}
        return copy(self).set_params(**changed).adopt(fit)

    def merge_topics(self, groups: Sequence[int] | Sequence[Sequence[int]]) -> Self:
        """A new model in which each group of topics, such as ``[[1, 4], [2, 3, 7]]``, is one.

        A group takes the place and the theme of its lowest number, and the first name that any of its topics
        was given. The later topics move up to close the gaps. A group's share of any document is the
        sum of its topics'.
        """
        return self._regrouped(all_groups(groups, self.n_topics_))

    def drop_topics(self, topics: int | Sequence[int]) -> Self:
        """A new model without these topics. The later ones move up, and keep their names and themes.

        Each document's shares of the others are scaled to sum to 1, so it goes to its next best topic.
        """
        listed = np.ravel(topics).tolist()
        dropped = {checks.whole("A topic to drop", each, 0, self.n_topics_ - 1) for each in listed}
        if len(dropped) == self.n_topics_:
            raise InputError("At least one topic must stay.")
        kept = [topic for topic in range(self.n_topics_) if topic not in dropped]
        model, names = self._regrouped([[topic] for topic in kept]), self.topic_names_
        pairs = enumerate(zip(kept, model.topic_names_, strict=True))
        return model.name_topics({new: names[old] for new, (old, own) in pairs if own != names[old]})

    def themes(self, n: int | None = None) -> Self:
        """A new model whose topics are ``n`` themes of this one's, as ``merge_topics`` would make it.

        By default they are the themes that the tables show. More themes divide fewer, and never cut across.
        """
        tree = self.fit_.taxonomy.tree
        n = tree.n_themes if n is None else checks.whole("The number of themes", n, 1, self.n_topics_)
        with self.runtime().computing():
            model = self._regrouped(tree.groups(n)).name_topics(self.fit_.taxonomy.theme_names(n))
        return model if n > tree.n_themes else model.set_themes(names=[None] * n)

    def set_themes(self, n: int | None = None, names: Names | Naming | None = None, X: Any = None) -> Self:
        """Choose how many themes the tables and the report show, and name them as ``name_topics`` does."""
        tree = self.fit_.taxonomy.tree
        if n is not None and checks.whole("The number of themes", n, 1, self.n_topics_) != tree.n_themes:
            tree = tree._replace(n_themes=int(n), names=tree.given_names(n))
        if names is not None:
            given = self.themes(tree.n_themes)._names_by(names, X) if callable(names) else names
            tree = tree._replace(names=with_names(tree.given_names(), given))
        return self.adopt(replace(self.fit_, kept_tree=tree))
