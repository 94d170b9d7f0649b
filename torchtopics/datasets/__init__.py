"""Named collections: where they come from, and how they are cut."""

from torchtopics.datasets.catalog import DATASETS, load_dataset
from torchtopics.datasets.dataset import Dataset

__all__ = ["DATASETS", "Dataset", "load_dataset"]
