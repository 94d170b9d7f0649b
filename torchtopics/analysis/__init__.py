"""From topics to findings: tables, shares by group and over time, effects, wording and correlations."""

from torchtopics.analysis.balancing import balanced_sample
from torchtopics.analysis.estimates import correlations, effects, predictions, prevalence, top_words, wording
from torchtopics.analysis.maps import document_map
from torchtopics.analysis.paragraph import methods
from torchtopics.analysis.plots.correlations import plot_correlations
from torchtopics.analysis.plots.effects import plot_effects
from torchtopics.analysis.plots.maps import plot_document_map
from torchtopics.analysis.plots.shares import plot_predictions, plot_prevalence
from torchtopics.analysis.plots.themes import plot_tree
from torchtopics.analysis.plots.words import plot_top_words, plot_wording
from torchtopics.analysis.removed import removed_table
from torchtopics.analysis.tables import document_table, theme_table, topic_table, typical_documents

__all__ = [
    "balanced_sample",
    "correlations",
    "document_map",
    "document_table",
    "effects",
    "methods",
    "plot_correlations",
    "plot_document_map",
    "plot_effects",
    "plot_predictions",
    "plot_prevalence",
    "plot_top_words",
    "plot_tree",
    "plot_wording",
    "predictions",
    "prevalence",
    "removed_table",
    "theme_table",
    "top_words",
    "topic_table",
    "typical_documents",
    "wording",
]
