"""One call of ``fit``: from a corpus and settings to the loop, and from its state to a model."""

import contextlib
import json
import secrets
import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import torch

from torchtopics.corpus import Corpus
from torchtopics.errors import InputError
from torchtopics.inference.algorithm import Algorithm, Arrays
from torchtopics.inference.start import Start
from torchtopics.io.model_file import read_model_file
from torchtopics.models.inputs import seed_columns
from torchtopics.models.saving import RUNTIME_SETTINGS, group, stored_settings, write_model
from torchtopics.ops.selection import select_device, select_threads
from torchtopics.training.callbacks import ProgressBar
from torchtopics.training.loop import Run, train
from torchtopics.training.ranks import Ranks
from torchtopics.training.sharding import Layout


@contextlib.contextmanager
def computing(device: torch.device, n_threads: int) -> Iterator[None]:
    """Torch's global settings for a stretch of work, put back afterwards."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(n_threads)
    torch.set_default_dtype(torch.float32)
    current = torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext()
    try:
        with current, torch.inference_mode(False), torch.no_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


def _draw_seed(random_state: Any) -> int:
    if random_state is None:
        return secrets.randbits(62)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(7), "little")
    return int(random_state)


def _comparable(settings: dict[str, Any]) -> dict[str, Any]:
    plain = json.loads(json.dumps(settings, default=lambda value: np.asarray(value).tolist()))
    return {name: value for name, value in plain.items() if name not in RUNTIME_SETTINGS}


class Fit:
    algorithm: Algorithm

    def __init__(self, model: Any, corpus: Corpus, resume: Any, warm: bool) -> None:
        self.model, self.corpus = model, corpus
        self.device = select_device(model.device, model._backend)
        self.n_threads = select_threads(model.n_jobs)
        self.ranks = Ranks.join(self.device) if model.distributed else Ranks()
        self.saved = None if resume is None else self._open_checkpoint(resume)
        seed = self.saved[0]["seed"] if self.saved else self.ranks.gather(_draw_seed(model.random_state))[0]
        self.warm = self.saved[0]["checkpoint"]["warm"] if self.saved else warm
        if self.ranks.size > 1 and len(set(self.ranks.gather(hash((*corpus.shape, corpus.counts.nnz))))) > 1:
            raise InputError(
                "The ranks were given different corpora. Pass the whole corpus on each; fit divides it."
            )
        seeds, unknown = seed_columns(getattr(model, "seed_words", None), corpus, model.n_topics)
        if unknown:
            warnings.warn(f"These seed words are not in the vocabulary: {', '.join(unknown)}.", stacklevel=4)
        self.start = Start(
            seed, model.n_chains, model.n_topics, seeds, self._earlier_topics() if warm else None
        )
        self.layout = Layout(
            corpus, model._sizes(corpus), model._footprint(corpus), self.device, self.ranks, model.batch_size
        )

    def _earlier_topics(self) -> np.ndarray:
        model = self.model
        if len(model.components_) != model.n_topics:
            raise InputError(
                f"A warm start keeps the model's {len(model.components_)} topics, "
                f"but n_topics is {model.n_topics}."
            )
        topics = model._arrays()["components_"]
        if len(topics) != model.n_chains:
            topics = np.repeat(model.components_[None], model.n_chains, axis=0)
        return np.pad(topics, [(0, 0), (0, 0), (0, self.corpus.shape[1] - topics.shape[2])])

    def _open_checkpoint(self, path: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        header, arrays = read_model_file(path)
        if not header["checkpoint"]:
            raise InputError(
                f"{path} is a finished model, not a checkpoint. To train it further, use warm_start."
            )
        if header["model"] != self.model._stored_name:
            raise InputError(
                f"{path} is a checkpoint of {header['model']}, not of {self.model._stored_name}."
            )
        if header["checkpoint"]["corpus"] != self.corpus._fingerprint:
            raise InputError(f"{path} was trained on another corpus, or with other text settings.")
        then, now = _comparable(header["settings"]), _comparable(stored_settings(self.model))
        changed = [f"{name}={then[name]!r}, not {now[name]!r}" for name in then if then[name] != now[name]]
        if changed:
            raise InputError(f"{path} was trained with {'; '.join(changed)}.")
        return header, arrays

    def _first_run(self) -> Run:
        if self.saved is None:
            return Run(self.algorithm.init())
        (header, arrays), self.saved = self.saved, None
        if header["backend"] != self.ops.name:
            warnings.warn(
                f"The checkpoint is from backend={header['backend']}. On {self.ops.name} the fit continues "
                "correctly, but not to the same digits.",
                stacklevel=4,
            )
        shared = {name: torch.from_numpy(array) for name, array in group(arrays, "shared/").items()}
        local: dict[str, Any] = {
            name: self.layout.split(array) for name, array in group(arrays, "local/").items()
        }
        history = list(arrays["fitted/history_"].T), arrays["history_iter"].tolist()
        return Run(
            self.algorithm.restore(Arrays(shared, local)),
            header["n_iter"],
            *history,
            header["checkpoint"]["converged"],
        )

    def run(self) -> None:
        model = self.model
        with contextlib.ExitStack() as stack:
            callbacks = list(model.callbacks or ())
            if model.verbose and self.ranks.rank == 0:
                callbacks.append(stack.enter_context(ProgressBar(type(model).__name__, model.max_iter)))
            stack.enter_context(computing(self.device, self.n_threads))
            self.ops = model._select_ops(self.device, self.n_threads, not self.layout.streamed)
            if len(set(self.ranks.gather(self.ops.lanes))) > 1:
                raise InputError("The ranks chose different back ends. Name one, such as backend=torch.")
            self.algorithm = model._algorithm(self)
            self.progress = self._first_run()
            train(
                self.algorithm,
                self.progress,
                max_iter=model.max_iter,
                tol=getattr(model, "tol", 0),
                tokens_per_iteration=model.n_chains * model._n_tokens(self.corpus),
                callbacks=callbacks,
                ranks=self.ranks,
                snapshot=lambda: self._fill(copy(model)),
                save_checkpoint=self._save_checkpoint,
            )
            self._fill(model)

    def _collect(self, arrays: Arrays) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        shared = {name: tensor.cpu().numpy() for name, tensor in arrays.shared.items()}
        return shared, {name: self.layout.join(parts) for name, parts in arrays.local.items()}

    def _fill(self, model: Any) -> Any:
        run = self.progress
        shared, local = self._collect(self.algorithm.results(run.state))
        arrays = shared | local | {"history_": np.array(run.history).T.reshape(model.n_chains, -1)}
        text, reported = self.corpus._settings, np.array(run.history_iter, np.int64)
        model._adopt(
            arrays, self.corpus.vocabulary, text, self.start.seed, run.iteration, reported, self.ops.name
        )
        return model

    def _save_checkpoint(self, path: Any) -> None:
        model = self._fill(copy(self.model))
        shared, local = self._collect(self.algorithm.export(self.progress.state))
        state = {f"shared/{name}": a for name, a in shared.items()} | {
            f"local/{name}": a for name, a in local.items()
        }
        if self.ranks.rank == 0:
            facts = {
                "corpus": self.corpus._fingerprint,
                "converged": self.progress.converged,
                "warm": self.warm,
            }
            write_model(model, path, facts, state)
