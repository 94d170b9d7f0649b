"""Where and how a computation runs, which does not change what it computes."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from torchtopics.core.ops.backends import Ops
from torchtopics.core.ops.selection import select_ops
from torchtopics.core.threads import threads
from torchtopics.core.training.forks import torch_threads


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    backend: str
    n_threads: int
    batch_size: int | None = None
    distributed: bool = False

    def ops(self, n_topics: int, graphs: bool = False, member_sizes: tuple[int, ...] = ()) -> Ops:
        return select_ops(self.backend, self.device, self.n_threads, n_topics, graphs, member_sizes)

    @contextlib.contextmanager
    def computing(self) -> Iterator[None]:
        """Torch's global settings for a stretch of work, put back afterwards."""
        before, dtype = torch.get_num_threads(), torch.get_default_dtype()
        torch.set_num_threads(torch_threads(self.n_threads))
        torch.set_default_dtype(torch.float32)
        current = torch.cuda.device(self.device) if self.device.type == "cuda" else contextlib.nullcontext()
        # Tensors that name no device are meant for the host, and all arithmetic is in its stated type.
        on_host = torch.get_default_device().type == "cpu"
        default = contextlib.nullcontext() if on_host else torch.device("cpu")
        exact = torch.autocast(self.device.type, enabled=False), torch.autocast("cpu", enabled=False)
        try:
            with (
                threads(self.n_threads),
                current,
                default,
                exact[0],
                exact[1],
                torch.inference_mode(False),
                torch.no_grad(),
            ):
                yield
        finally:
            torch.set_num_threads(before)
            torch.set_default_dtype(dtype)
