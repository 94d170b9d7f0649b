"""Tasks that say whether a model's topics help. They take other libraries' estimators too."""

from torchtopics.tasks.classification import Classification
from torchtopics.tasks.clustering import Clustering
from torchtopics.tasks.intrusion import score_intrusion_sheet, write_intrusion_sheet
from torchtopics.tasks.retrieval import Retrieval
from torchtopics.tasks.selection import search
from torchtopics.tasks.topics import TopicQuality

__all__ = [
    "Classification",
    "Clustering",
    "Retrieval",
    "TopicQuality",
    "score_intrusion_sheet",
    "search",
    "write_intrusion_sheet",
]
