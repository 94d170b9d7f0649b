"""LDA with covariates whose topics are formed blind to them.

Topics that are trained with the covariates learn the very differences that are tested afterwards, and so
show effects where there are none. Here a plain fit leads and forms the topics. A second one follows it: it
reads the documents by the leader's topics, and learns only the regression and the documents' proportions.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, cast

import torch
from torch import Tensor

from torchtopics.core.inference.algorithm import Algorithm, Arrays, Footprint, Recipe
from torchtopics.core.inference.lda.settings import Settings
from torchtopics.core.inference.prior import DocumentPrior
from torchtopics.core.inference.shard import Shard
from torchtopics.core.inference.start import Start
from torchtopics.core.ops.backends import Ops

_LEADERS = "leader_"  # before the names of its arrays in a checkpoint
_OF_FOLLOWER = ("alpha_", "covariate_weights_", "doc_topic_")


class Follower(Algorithm, Protocol):
    def following(self, state: Any, leader: Any) -> Any:
        """Its state with the topics of the leader's."""


class State(NamedTuple):
    leader: Any  # None if a checkpoint from before format 7 is continued, whose topics saw the covariates
    follower: Any


def _prefixed(arrays: dict[str, Any]) -> dict[str, Any]:
    return {_LEADERS + name: each for name, each in arrays.items()}


def _unprefixed(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(_LEADERS): each for name, each in arrays.items() if name.startswith(_LEADERS)}


class Blind:
    def __init__(
        self, leader: Algorithm, follower: Follower, alone: Callable[[], Algorithm], prior: DocumentPrior
    ) -> None:
        self._leader, self._follower, self._alone, self._prior = leader, follower, alone, prior
        self.objective = leader.objective

    def init(self) -> State:
        leader = self._leader.init()
        begun = self._leader.export(leader)
        shared = {name: each.clone() for name, each in begun.shared.items()}
        local: dict[str, Any] = {
            name: [each.clone() for each in parts] for name, parts in begun.local.items()
        }
        shared["alpha"] = torch.tensor(self._prior.first)
        return State(leader, self._follower.restore(Arrays(shared, local)))

    def step(self, state: State, iteration: int) -> tuple[State, Tensor | None]:
        if state.leader is None:
            alone, objective = self._follower.step(state.follower, iteration)
            return State(None, alone), objective
        follower, _ = self._follower.step(self._follower.following(state.follower, state.leader), iteration)
        leader, objective = self._leader.step(state.leader, iteration)
        return State(leader, follower), objective

    def results(self, state: State) -> Arrays:
        followers = self._follower.results(state.follower)
        if state.leader is None:
            return followers
        arrays = self._leader.results(state.leader)
        for taken, given in zip(arrays, followers, strict=True):
            taken.update({name: each for name, each in given.items() if name in _OF_FOLLOWER})
        return arrays

    def export(self, state: State) -> Arrays:
        followers = self._follower.export(state.follower)
        leaders = Arrays({}, {}) if state.leader is None else self._leader.export(state.leader)
        return Arrays(
            followers.shared | _prefixed(leaders.shared), followers.local | _prefixed(leaders.local)
        )

    def restore(self, saved: Arrays) -> State:
        leaders = Arrays(_unprefixed(saved.shared), _unprefixed(saved.local))
        if not leaders.shared:
            self._follower = cast(Follower, self._alone())
        return State(self._leader.restore(leaders) if leaders.shared else None, self._follower.restore(saved))


def recipe(of_method: Callable[[Settings], Recipe], plain: Settings, prior: DocumentPrior) -> Recipe:
    """``plain`` is the model without the covariates, and ``prior`` the regression on them."""
    regressed = replace(plain, prior=prior, shakes=False)
    leading = of_method(replace(plain, keep_documents=False))
    following = of_method(replace(regressed, learn_beta=False, follows=True))

    def build(docs: Shard[Any], ops: Ops, start: Start) -> Blind:
        first_rows = (docs.keep(torch.zeros_like(each.prior_rows)) for each in docs.batches)
        batches = [replace(each, prior_rows=next(first_rows)) for each in docs.batches]
        leader = leading.build(replace(docs, batches=batches), ops, start)
        follower = cast(Follower, following.build(docs, ops, start))
        return Blind(leader, follower, lambda: of_method(regressed).build(docs, ops, start), prior)

    own, leaders = following.footprint, leading.footprint
    footprint = Footprint(
        fixed=own.fixed + leaders.fixed,
        per_element=own.per_element + leaders.per_element,
        per_document=own.per_document + leaders.per_document,
        result_per_document=own.result_per_document,
    )
    return replace(following, build=build, footprint=footprint)
