"""The map of the documents."""

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from tests.support import TEXTS, embedded, planted
from torchtopics import LDA, EmbeddingTopics, InputError, analysis


@pytest.mark.parametrize(
    ("kind", "corpus"), [(LDA, planted(alpha=0.05).corpus), (EmbeddingTopics, embedded())]
)
def test_neighbours_on_the_map_share_their_planted_topic(kind, corpus):
    model = kind(4, random_state=0).fit(corpus)
    points = analysis.document_map(model, corpus, n_documents=150)
    rows = points["id"].astype(int)
    assert len(points) == 150 and (points["topic"] == model.doc_topic_[rows].argmax(axis=1)).all()
    assert cross_val_score(KNeighborsClassifier(), points[["x", "y"]], corpus.labels[rows]).mean() > 0.8


@pytest.mark.parametrize("texts", [TEXTS[:1], TEXTS[:3], TEXTS[:1] * 9, ["zebra", *TEXTS[:4]]])
def test_few_equal_or_empty_documents_get_a_map(texts):
    points = analysis.document_map(LDA(2, max_iter=5).fit(TEXTS), texts)
    assert points["text"].tolist() == [text for text in texts if text != "zebra"]
    assert np.isfinite(points[["x", "y"]]).all(axis=None)


def test_documents_without_known_words_are_refused():
    with pytest.raises(InputError, match=r"nothing to map|known"):
        analysis.document_map(LDA(2, max_iter=5).fit(TEXTS), ["zebra"])


def test_the_plot_shows_the_text_under_the_pointer():
    points = analysis.document_map(LDA(2, max_iter=5).fit(TEXTS), ["Rocket $x^$ orbit", *TEXTS[:3]])
    figure = analysis.plot_document_map(points)
    canvas, (panel,) = FigureCanvasAgg(figure), figure.axes
    canvas.draw()
    place = panel.transData.transform(points[["x", "y"]].iloc[0])
    canvas.callbacks.process("motion_notify_event", MouseEvent("motion_notify_event", canvas, *place))
    (note,) = panel.texts
    assert note.get_visible() and note.get_text().endswith(r"Rocket \$x^\$ orbit")
    assert sum(len(dots.get_offsets()) for dots in panel.collections) == 4
