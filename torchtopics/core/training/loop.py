"""The loop that drives every model. It owns iteration and stopping, and tells one observer."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchtopics.core.count_matrix import CountMatrix
from torchtopics.core.inference.algorithm import Algorithm, Arrays, Recipe
from torchtopics.core.inference.consensus import merging
from torchtopics.core.inference.consensus.election import pool_bytes
from torchtopics.core.inference.consensus.vote import Vote
from torchtopics.core.inference.start import Start
from torchtopics.core.tables import SparseTable, Tables
from torchtopics.core.training.ranks import Ranks
from torchtopics.core.training.result import VOTE_CHANCES, Result
from torchtopics.core.training.runtime import Runtime
from torchtopics.core.training.sharding import Layout
from torchtopics.errors import InputError, MachineWarning

_GPU_REPORT_EVERY = 10  # reading the objective makes the host wait for the GPU
_FEWEST_ITERATIONS = 5
_COMPARED_ROWS = 2**12  # of the ranks' covariates or embeddings
_NEARLY_EQUAL = 0.01  # the difference that rounding may explain


@dataclass(frozen=True)
class Step:
    """An iteration that has just ended. All ranks must call ``result`` at the same iterations."""

    iteration: int
    objective: float | None  # the best chain's, where one was read
    objective_name: str
    tokens_per_second: float
    last: bool
    ranks: Ranks
    result: Callable[[bool], Result]  # the argument asks for one that training can continue from


@dataclass(frozen=True)
class VoteStep:
    """A pause in the vote that comes before the iterations."""

    n_fitted: int  # members, of all chains
    n_members: int
    ranks: Ranks
    result: Callable[[], Result]  # from which the vote can continue


def _copied(arrays: Arrays) -> Arrays:
    """With dictionaries that are not the algorithm's own."""
    return Arrays(dict(arrays.shared), dict(arrays.local))


def _made(value: Tensor | Callable[[], Tensor]) -> Tensor:
    return value if isinstance(value, Tensor) else value()


def _without_rows(parts: Iterable[Tensor | SparseTable]) -> Tensor:
    """A table of the parts' type and width, for no documents."""
    first = next(iter(parts))
    return first.rows(torch.arange(0)) if isinstance(first, SparseTable) else first[:, :0].clone()


def _are_alike_on(ranks: Ranks, corpus: CountMatrix, features: np.ndarray | None) -> bool:
    """Each rank may have encoded the texts itself, so embeddings may differ in their last digits."""
    shapes = np.shape(features) if features is not None else ()
    if len(set(ranks.gather(hash((int(corpus.fingerprint, 16), *shapes))))) > 1:
        return False
    if features is None:
        return True
    own = torch.tensor(
        np.array(features[:: -(-len(features) // _COMPARED_ROWS)], np.float64, order="C"), device="cpu"
    )
    mean = ranks.total(own.clone()) / ranks.size
    return not ranks.any(bool(((own - mean).norm(dim=1) > _NEARLY_EQUAL * mean.norm(dim=1)).any()))


class _History:
    """Each chain's objective. Values stay on the device until they are read."""

    def __init__(self, saved: Result | None) -> None:
        self.values: list[np.ndarray] = list(saved.fitted["history_"].T) if saved else []
        self.iterations: list[int] = saved.history_iter.tolist() if saved else []
        self._unread: list[Tensor] = []

    def add(self, iteration: int, objective: Tensor) -> None:
        self.iterations.append(iteration)
        self._unread.append(objective)

    def read(self) -> list[np.ndarray]:
        if self._unread:
            self.values += list(torch.stack(self._unread).cpu().numpy())
            self._unread.clear()
        return self.values

    def has_converged(self, tol: float, window: int) -> bool:
        recent = self.read()[-window - 1 :]
        if not tol or self.iterations[-1] < _FEWEST_ITERATIONS or len(recent) <= window:
            return False
        return bool((np.ptp(recent, axis=0) <= window * tol * abs(recent[-1])).all())


class Training:
    """One fit. Making it raises what can be known beforehand; ``run`` does the work."""

    def __init__(self, recipe: Recipe, corpus: CountMatrix, start: Start, runtime: Runtime) -> None:
        self._recipe, self._runtime = recipe, runtime
        self.ranks = ranks = Ranks.join(runtime.device) if runtime.distributed else Ranks()
        if ranks.size > 1 and not _are_alike_on(ranks, corpus, recipe.features):
            raise InputError(
                "The ranks were given different corpora. Pass the whole corpus on each, with its documents "
                "in the same order; fit divides it."
            )
        corpus = recipe.corpus or corpus
        self._start = replace(start, seed=ranks.gather(start.seed)[0])
        self._layout = Layout(corpus, recipe, start.n_chains * start.n_topics, runtime, ranks)
        with runtime.computing():
            sizes = merging.sizes_on_the_way(start.n_topics) if recipe.n_starts > 1 else ()
            self._ops = runtime.ops(start.n_topics, recipe.graphs and not self._layout.streamed, sizes)
        if len(set(ranks.gather(self._ops.lanes))) > 1:
            raise InputError("The ranks chose different back ends. Name one, such as backend=torch.")
        n_tokens = corpus.lengths.sum() if corpus.counts.dtype.kind == "i" else corpus.counts.nnz
        self._tokens_per_iteration = start.n_chains * float(n_tokens)

    def run(
        self,
        max_iter: int,
        tol: float,
        observe: Callable[[Step], bool],
        saved: Result | None = None,
        observe_vote: Callable[[VoteStep], None] = lambda step: None,
    ) -> Result:
        """Until ``max_iter``, the convergence of every chain, or ``observe`` returning True."""
        with self._runtime.computing():
            if saved and not Vote.is_in(saved.shared_state):
                self._begin(self._start, saved)
            elif self._recipe.n_starts > 1:
                self._begin_by_vote(saved.shared_state if saved else {}, observe_vote)
            else:
                self._begin(self._start)
            self._iterate(max_iter, tol, observe)
            arrays = _copied(self._algorithm.results(self._state))
            del self._algorithm, self._state
            self._ops.forget()
            return self._result_of(arrays)

    def _begin_by_vote(self, saved: dict[str, np.ndarray], observe: Callable[[VoteStep], None]) -> None:
        assert self._recipe.voters
        room = min(self.ranks.gather(self._layout.spare_bytes))  # every rank must make the same batches
        voters = self._recipe.voters(replace(self._ops, spare_bytes=room), self._start)
        self._layout.require_room(
            pool_bytes(self._recipe.n_starts, self._start.n_topics, voters.n_things),
            f"The vote of {self._recipe.n_starts:,} starts",
            "Use fewer starts (n_starts) or topics.",
        )
        vote = Vote(voters, self._start, self._recipe.n_starts, self._ops, saved)

        @cache
        def placeholder() -> Result:
            """A checkpoint is also a model. Until the vote ends, that is a single start's first iteration."""
            self._begin(self._start)
            self._iterate(1, 0, lambda step: False)
            return self._result(self._algorithm, self._state, False)

        def result() -> Result:
            return replace(placeholder(), shared_state=vote.export())

        topics, chances = vote.hold(lambda: observe(VoteStep(*vote.progress, self.ranks, result)))
        self._ops.forget()
        self._begin(replace(self._start, topics=topics, elected=True))
        self._from_vote = {VOTE_CHANCES: chances}

    def _begin(self, start: Start, saved: Result | None = None) -> None:
        self._algorithm = self._recipe.build(self._layout.shard(self._ops), self._ops, start)
        self._history = _History(saved)
        self._from_vote = (
            {VOTE_CHANCES: saved.fitted[VOTE_CHANCES]} if saved and VOTE_CHANCES in saved.fitted else {}
        )
        if saved is None:
            self._state, self._iteration, self._converged = self._algorithm.init(), 0, False
            return
        if saved.backend != self._ops.name:
            warnings.warn(
                f"The checkpoint is from backend={saved.backend}. On {self._ops.name} the fit continues "
                "correctly, but not to the same digits.",
                MachineWarning,
                stacklevel=5,
            )
        # The arrays are taken out of `saved`, so that the fit does not hold them twice.
        shared = {name: torch.from_numpy(saved.shared_state.pop(name)) for name in list(saved.shared_state)}
        local = {name: self._layout.split(saved.local_state.pop(name)) for name in list(saved.local_state)}
        self._state = self._algorithm.restore(Arrays(shared, dict(local)))
        self._iteration, self._converged = saved.n_iter, saved.converged

    def _iterate(self, max_iter: int, tol: float, observe: Callable[[Step], bool]) -> None:
        # With `tol` every objective is read, so that a fit stops at the same iteration on any device.
        report_every = _GPU_REPORT_EVERY if self._runtime.device.type == "cuda" and not tol else 1
        seconds, reported, rate = 0.0, self._iteration, 0.0
        while self._iteration < max_iter and not self._converged:
            began = time.perf_counter()
            self._iteration = iteration = self._iteration + 1
            self._state, objective = self._algorithm.step(self._state, iteration)
            best = None
            if objective is not None:
                self._history.add(iteration, objective)
                if iteration % report_every == 0 or iteration == max_iter:
                    best = float(self._history.read()[-1].max())
                    may_stop = iteration >= self._recipe.fewest_iterations
                    self._converged = may_stop and self._history.has_converged(tol, self._recipe.window)
            seconds += time.perf_counter() - began
            if best is not None:
                rate = self._tokens_per_iteration * (iteration - reported) / seconds
                seconds, reported = 0.0, iteration

            last = self._converged or iteration == max_iter
            result = partial(self._result, self._algorithm, self._state)
            step = Step(iteration, best, self._algorithm.objective, rate, last, self.ranks, result)
            if self.ranks.any(observe(step)):
                break

    def _collect(self, arrays: Arrays, with_rows: bool = True) -> tuple[Tables, Tables]:
        """It empties ``arrays``, so that what each one was made from can be freed."""
        join = self._layout.join if with_rows else _without_rows
        shared = {name: _made(arrays.shared.pop(name)) for name in list(arrays.shared)}
        return Tables(shared), Tables({name: join(arrays.local.pop(name)) for name in list(arrays.local)})

    def _result_of(self, arrays: Arrays) -> Result:
        shared, local = self._collect(arrays, self._recipe.keep_documents)
        history = np.array(self._history.read()).T.reshape(self._start.n_chains, -1)
        return Result(
            fitted=shared | local | self._from_vote | {"history_": history},
            history_iter=np.array(self._history.iterations, np.int64),
            n_iter=self._iteration,
            seed=self._start.seed,
            backend=self._ops.name,
            n_starts=self._recipe.n_starts,
        )

    def _result(self, algorithm: Algorithm, state: Any, resumable: bool) -> Result:
        result = self._result_of(_copied(algorithm.results(state)))
        if not resumable:
            return result
        shared, local = self._collect(_copied(algorithm.export(state)))
        return replace(result, converged=self._converged, shared_state=dict(shared), local_state=dict(local))
