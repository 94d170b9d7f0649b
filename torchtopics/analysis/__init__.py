"""From topics to findings: tables, shares by group and over time, and effects with intervals."""

from torchtopics.analysis.estimates import effects, prevalence
from torchtopics.analysis.plots import plot_effects, plot_prevalence
from torchtopics.analysis.tables import document_table, topic_table, typical_documents

__all__ = [
    "document_table",
    "effects",
    "plot_effects",
    "plot_prevalence",
    "prevalence",
    "topic_table",
    "typical_documents",
]
