"""How a function becomes a Triton kernel."""

import inspect
from collections.abc import Callable
from typing import Any

import triton


def kernel(*aligned: str) -> Callable[[Callable[..., None]], Any]:
    """``triton.jit``, where only the arguments named in ``aligned`` may shape the machine code.

    By default Triton builds a kernel anew whenever a size or an address becomes 1 or a multiple of 16, so
    each corpus would make its user wait for the compiler. Only wide loads of rows of topics gain by it.
    """

    def build(function: Callable[..., None]) -> Any:
        others = [name for name in inspect.signature(function).parameters if name not in aligned]
        return triton.jit(function, do_not_specialize=[name for name in others if not name.isupper()])

    return build
