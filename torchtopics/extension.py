"""What a model of your own is built from. docs/adding-a-model.md has an example."""

from torchtopics.core.inference.algorithm import Arrays, Footprint, Recipe
from torchtopics.core.inference.products import project, project_back
from torchtopics.core.ops.batch import Entries
from torchtopics.fitted.arrays import Array, add
from torchtopics.models.base import TopicModel, estimator

__all__ = [
    "Array",
    "Arrays",
    "Entries",
    "Footprint",
    "Recipe",
    "TopicModel",
    "add",
    "estimator",
    "project",
    "project_back",
]
