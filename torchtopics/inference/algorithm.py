"""What the training loop needs of an algorithm."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, Protocol

from torch import Tensor

from torchtopics.inference.shard import Shard


class Arrays(NamedTuple):
    """Named tensors with a leading chain axis and no padding topics.

    ``shared`` ones are the same on every rank. ``local`` ones come a batch at a time, with the
    batch's documents or tokens along the second axis.
    """

    shared: dict[str, Tensor]
    local: dict[str, Iterable[Tensor]]


class Algorithm(Protocol):
    objective: ClassVar[str]  # the name of what `step` reports

    @property
    def docs(self) -> Shard[Any]: ...

    def init(self) -> Any:
        """The first state."""

    def step(self, state: Any, iteration: int) -> tuple[Any, Tensor | None]:
        """The state after this iteration, counted from 1, and each chain's objective if it is due."""

    def results(self, state: Any) -> Arrays:
        """The estimator's fitted attributes, by name."""

    def export(self, state: Any) -> Arrays:
        """All that ``restore`` needs to continue exactly."""

    def restore(self, saved: Arrays) -> Any: ...
