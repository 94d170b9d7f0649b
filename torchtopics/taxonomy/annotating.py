"""What is noted of a model when its training ends, while the documents are still at hand."""

from torchtopics.corpus import Corpus
from torchtopics.fitted.fit import Fit
from torchtopics.fitted.model import FittedModel
from torchtopics.fitted.suitability import reference_of
from torchtopics.models.shared.steering import Steering
from torchtopics.taxonomy.changes import without_stale_names
from torchtopics.taxonomy.seeded import Review
from torchtopics.taxonomy.topics import taxonomy_of


def annotated(model: FittedModel, corpus: Corpus, steering: Steering | None) -> Fit:
    """``model`` is a copy, which this changes."""
    model.adopt(without_stale_names(model.fit_))
    if steering and steering.codes:
        model.adopt(Review(steering).reviewed(model))
    with model.runtime().computing():
        taxonomy, texts = taxonomy_of(model), corpus.origin.texts
        return model.fit_.annotated(
            phrases=taxonomy.phrases_in(texts),
            repeated=taxonomy.repeated_in(texts),
            reference=reference_of(model, corpus),
        )
