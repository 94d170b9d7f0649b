"""Opening a model file."""

from dataclasses import replace
from typing import Any

from torchtopics.core.ops.selection import count_gpus
from torchtopics.corpus.text.settings import NOT_STORED, Tokenizer
from torchtopics.errors import InputError
from torchtopics.fitted.fit import Fit
from torchtopics.io.model_file import PathLike
from torchtopics.models.storage import file, registry


def _with_tokenizer(fit: Fit, tokenizer: Tokenizer) -> Fit:
    if fit.text is None or fit.text.tokenizer != NOT_STORED:
        raise InputError("This model was not trained with a tokenizer of your own, so it takes none.")
    return replace(fit, text=replace(fit.text, tokenizer=tokenizer))


def _for_this_machine(settings: dict[str, Any]) -> dict[str, Any]:
    device = str(settings.get("device"))
    on_gpu = settings.get("backend") == "triton" or device.startswith("cuda")
    if on_gpu and int(device.partition(":")[2] or 0) >= count_gpus():
        return settings | {key: "auto" for key in ("device", "backend") if key in settings}
    return settings


def load(path: PathLike, *, tokenizer: Tokenizer | None = None) -> Any:
    """Open a file written by a model's ``save``, or a checkpoint.

    A model that was set to a GPU this machine lacks gets ``device="auto"`` and ``backend="auto"``.

    Parameters
    ----------
    tokenizer : function, optional
        The function that the training corpus was given, if any. A file holds no code.
    """
    stored = file.read(path)
    fit = stored.fit if tokenizer is None else _with_tokenizer(stored.fit, tokenizer)
    try:
        kind = registry.find(stored.name, stored.outside_name, stored.settings)
        return registry.build(kind, _for_this_machine(stored.settings)).adopt(fit)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise file.damaged(path, error) from error
