"""Opening a model file."""

import json
import os
from typing import Any

import torch

from torchtopics.corpus.text import NOT_STORED, TextSettings, Tokenizer
from torchtopics.errors import InputError
from torchtopics.io.model_file import read_model_file
from torchtopics.models.lda import LDA
from torchtopics.models.movmf import MovMF
from torchtopics.models.plsa import PLSA
from torchtopics.models.sam import SAM
from torchtopics.models.saving import group
from torchtopics.models.scikit import NMF, VariationalLDA

_MODELS = {model._stored_name: model for model in (LDA, PLSA, SAM, MovMF, NMF, VariationalLDA)}


def _text_settings(stored: dict[str, Any] | None, tokenizer: Tokenizer | None) -> TextSettings | None:
    if tokenizer is not None and (stored is None or stored["tokenizer"] != NOT_STORED):
        raise InputError("This model was not trained with a tokenizer of your own, so it takes none.")
    if stored is None:
        return None
    return TextSettings(
        stored["language"], tuple(stored["stop_words"]), stored["stem"], tokenizer or stored["tokenizer"]
    )


def load(path: str | os.PathLike[str], *, tokenizer: Tokenizer | None = None) -> Any:
    """Open a file written by a model's ``save``, or a checkpoint.

    A model that was set to a GPU this machine lacks gets ``device="auto"`` and ``backend="auto"``.

    Parameters
    ----------
    tokenizer : function, optional
        The function that the training corpus was given, if any. A file holds no code.
    """
    header, arrays = read_model_file(path)
    try:
        model = _MODELS[header["model"]](**header["settings"])
        fitted = group(arrays, "fitted/")
        vocabulary = json.loads(arrays["vocabulary"].tobytes()) if "vocabulary" in arrays else None
        n_chains, _, n_words = fitted["components_"].shape
        if set(fitted) != {*model._fitted_names, "history_"} or any(
            len(array) != n_chains for array in fitted.values()
        ):
            raise ValueError("its arrays are not those of its model")
        if vocabulary is not None and len(vocabulary) != n_words:
            raise ValueError("its vocabulary does not match its topics")
        text = _text_settings(header["text"], tokenizer)
        model._adopt(
            fitted,
            vocabulary,
            text,
            header["seed"],
            header["n_iter"],
            arrays["history_iter"],
            header["backend"],
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is damaged, or is from a newer torchtopics ({error!r}).") from error
    device, backend = (str(header["settings"].get(name)) for name in ("device", "backend"))
    if (backend == "triton" or device.startswith("cuda")) and int(
        device[5:] or 0
    ) >= torch.cuda.device_count():
        model.set_params(device="auto", backend="auto")
    return model
