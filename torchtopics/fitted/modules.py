"""A fitted model as a ``torch.nn.Module``, by which counts on a GPU are transformed without leaving it."""

from typing import Any

import numpy as np
import torch

from torchtopics.errors import InputError
from torchtopics.fitted.fit import sums_by_group
from torchtopics.fitted.model import FittedModel
from torchtopics.functional.modules import Merged


def module_of(model: FittedModel, device: torch.device) -> torch.nn.Module:
    if model.reads_embeddings:
        raise InputError("A model that reads embeddings has no form as a torch.nn.Module.")
    if (merge := model.fit_.merge) is None:
        chain = model.fit_.chain
        return model.inference().module(chain, chain.tensor("components_").to(device))
    adding = torch.from_numpy(sums_by_group(np.eye(merge.n_unmerged), merge.groups))
    return Merged(module_of(model.unmerged(), device), adding, rescales=bool(merge.n_dropped))


def is_on_own_gpu(data: Any, model: FittedModel) -> bool:
    """Whether these are counts over the model's columns, which its fused kernels can take where they are."""
    if not (isinstance(data, torch.Tensor) and data.is_cuda and data.shape[1:] == (model.n_features_in_,)):
        return False
    runtime, has_features = model.runtime(), model.reads_embeddings or model.fit_.design is not None
    return runtime.device == data.device and runtime.backend != "torch" and not has_features
