"""Opening a model file."""

from dataclasses import replace
from typing import Any

from torchtopics.corpus.text.settings import NOT_STORED, Tokenizer
from torchtopics.errors import InputError
from torchtopics.fitted import storage
from torchtopics.models.shared import registry
from torchtopics.ops.selection import count_gpus


def _with_tokenizer(stored: storage.Stored, tokenizer: Tokenizer) -> storage.Stored:
    if stored.text is None or stored.text.tokenizer != NOT_STORED:
        raise InputError("This model was not trained with a tokenizer of your own, so it takes none.")
    return replace(stored, text=replace(stored.text, tokenizer=tokenizer))


def _for_this_machine(settings: dict[str, Any]) -> dict[str, Any]:
    device = str(settings.get("device"))
    on_gpu = settings.get("backend") == "triton" or device.startswith("cuda")
    if on_gpu and int(device.partition(":")[2] or 0) >= count_gpus():
        return settings | {key: "auto" for key in ("device", "backend") if key in settings}
    return settings


def load(path: storage.PathLike, *, tokenizer: Tokenizer | None = None) -> Any:
    """Open a file written by a model's ``save``, or a checkpoint.

    A model that was set to a GPU this machine lacks gets ``device="auto"`` and ``backend="auto"``.

    Parameters
    ----------
    tokenizer : function, optional
        The function that the training corpus was given, if any. A file holds no code.
    """
    stored = storage.read(path)
    if tokenizer is not None:
        stored = _with_tokenizer(stored, tokenizer)
    try:
        kind = registry.find(stored.name, stored.outside_name, stored.settings)
        return kind(**_for_this_machine(stored.settings))._adopt(
            stored.result, stored.vocabulary, stored.text
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise storage.damaged(path, error) from error
