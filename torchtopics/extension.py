"""What a model of your own is built from. docs/adding-a-model.md has an example."""

from torchtopics.fitted.arrays import Array, add
from torchtopics.inference.algorithm import Arrays, Footprint, Recipe
from torchtopics.inference.products import project, project_back
from torchtopics.models import TopicModel
from torchtopics.ops.batch import Entries

__all__ = [
    "Array",
    "Arrays",
    "Entries",
    "Footprint",
    "Recipe",
    "TopicModel",
    "add",
    "project",
    "project_back",
]
