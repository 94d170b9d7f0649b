"""How a step becomes an operator of torch's, which can be compiled, exported and differentiated.

A step has a kernel, which gives its result in float32, and a definition in tensor ops, which gives its
gradients and its result in float64. The backward pass runs the definition again, so only inputs are kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from torchtopics.core.counts import Counts
from torchtopics.core.ops.backends import tensor_ops
from torchtopics.core.ops.selection import select_threads
from torchtopics.core.training.runtime import Runtime
from torchtopics.errors import InputError
from torchtopics.functional.inputs import float_type, n_documents, require_valid
from torchtopics.functional.products import DenseProducts, Products, SparseProducts

_ARGUMENTS = "Tensor? indptr, Tensor? words, Tensor[] inputs, float[] settings"


@dataclass(frozen=True, kw_only=True)
class Step:
    """Its inputs are the counts' values, a table (K, V), and any further tensors."""

    inputs: tuple[str, ...]  # their names, for messages
    empty: Callable[..., list[Tensor]]  # (D, *inputs after the values), to tensors like the results
    kernel: Callable[..., list[Tensor]] | None = None  # (ops, counts, *inputs after the values, *settings)
    definition: Callable[..., list[Tensor]] | None = None  # (products, *inputs, *settings)
    signed: bool = False  # whether inputs may be negative
    by_entry: bool = False  # it has a state for each non-zero count, so that zeros have no gradient
    implicit: bool = False  # its definition only gives gradients, and takes the results as further inputs


_STEPS: dict[str, Step] = {}


def _sparse(indptr: Tensor | None, words: Tensor | None, values: Tensor) -> Counts:
    return Counts.of(values) if indptr is None or words is None else Counts(indptr, words, values)


def _run(
    name: str, indptr: Tensor | None, words: Tensor | None, inputs: list[Tensor], settings: list[float]
) -> list[Tensor]:
    step, (values, table, *others) = _STEPS[name], [each.detach() for each in inputs]
    counts, (n_topics, n_words), device = _sparse(indptr, words, values), table.shape, table.device
    require_valid(
        counts, n_words, dict(zip(step.inputs, [counts.values, table, *others], strict=True)), step.signed
    )
    empty = step.empty(len(counts.indptr) - 1, table, *others)
    if len(counts.indptr) == 1:
        return [each.zero_() for each in empty]
    runtime, has_kernels = Runtime(device, "auto", select_threads(None)), device.type in ("cpu", "cuda")
    is_fused = has_kernels and float_type(table) == torch.float32
    with runtime.computing():
        if step.definition and not (step.kernel and (is_fused or step.implicit)):
            products = SparseProducts(counts, n_words, index_words=step.kernel is not None)
            results = step.definition(products, counts.values, table, *others, *settings)
        else:
            assert step.kernel
            ops = runtime.ops(n_topics) if has_kernels and is_fused else tensor_ops(device)
            results = step.kernel(ops, counts, table, *others, *settings)
    return [out.resize_(each.shape).copy_(each) for out, each in zip(empty, results, strict=True)]


def _gradients(
    name: str,
    indptr: Tensor | None,
    words: Tensor | None,
    inputs: list[Tensor],
    settings: list[float],
    wanted: list[int],
    of_results: list[Tensor],
) -> list[Tensor]:
    """In the ``wanted`` inputs, from those in the results that are floats."""
    step = _STEPS[name]
    if step.definition is None:
        raise InputError(f"{name} draws at random, and so has no gradient.")
    definition = step.definition

    def of_wanted(*leaves: Tensor) -> list[Tensor]:
        values, table, *others = (dict(enumerate(inputs)) | dict(zip(wanted, leaves, strict=True))).values()
        products: Products = DenseProducts()
        if indptr is not None or wanted[0] > 0 or step.by_entry:
            counts = _sparse(indptr, words, values)
            products, values = SparseProducts(counts, table.shape[1], index_words=True), counts.values
        return [
            each
            for each in definition(products, values, table, *others, *settings)
            if each.is_floating_point()
        ]

    with torch.autocast(inputs[0].device.type, enabled=False):
        pull_back = torch.func.vjp(of_wanted, *(inputs[place] for place in wanted))[1]
        return [each.contiguous() for each in pull_back(of_results)]


# A compiler sees the backward pass as this one operator.
torch.library.define(
    "torchtopics::gradients", f"(str name, {_ARGUMENTS}, int[] wanted, Tensor[] of_results) -> Tensor[]"
)
torch.library.impl("torchtopics::gradients", "default", _gradients)


@torch.library.register_fake("torchtopics::gradients")
def _like_wanted(
    name: str,
    indptr: Any,
    words: Any,
    inputs: list[Tensor],
    settings: Any,
    wanted: list[int],
    of_results: Any,
) -> list[Tensor]:
    return [inputs[place].new_empty(inputs[place].shape) for place in wanted]


def _keep(name: str, ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    indptr, words, tensors, settings = inputs
    ctx.step_name, ctx.settings, ctx.n_inputs = name, settings, len(tensors)
    ctx.is_float = [each.is_floating_point() for each in output]
    ctx.save_for_backward(indptr, words, *tensors, *(output if _STEPS[name].implicit else ()))


def _backward(
    gradients: Callable[..., list[Tensor]], ctx: Any, needs: Sequence[bool], of_results: Sequence[Tensor]
) -> list[Tensor | None]:
    indptr, words, *inputs = ctx.saved_tensors
    wanted = [place for place, is_needed in enumerate(needs) if is_needed]
    of_floats = [each for each, is_float in zip(of_results, ctx.is_float, strict=True) if is_float]
    found = gradients(ctx.step_name, indptr, words, inputs, ctx.settings, wanted, of_floats)
    return [found[wanted.index(place)] if place in wanted else None for place in range(ctx.n_inputs)]


class _Applied(torch.autograd.Function):
    """``torch.func`` does not look at an operator's own backward pass, but it does at this."""

    @staticmethod
    def forward(name: str, settings: Any, indptr: Any, words: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(getattr(torch.ops.torchtopics, name)(indptr, words, list(inputs), list(settings)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        name, settings, indptr, words, *tensors = inputs
        _keep(name, ctx, (indptr, words, tensors, list(settings)), output)

    @staticmethod
    def backward(ctx: Any, *of_results: Tensor) -> tuple[Tensor | None, ...]:
        gradients = torch.ops.torchtopics.gradients if torch.compiler.is_compiling() else _gradients
        return None, None, None, None, *_backward(gradients, ctx, ctx.needs_input_grad[4:], of_results)


def register(name: str, step: Step) -> None:
    """Make it ``torch.ops.torchtopics.<name>``."""

    def fake(indptr: Tensor | None, words: Any, inputs: list[Tensor], settings: Any) -> list[Tensor]:
        return step.empty(n_documents(indptr, inputs[0]), *inputs[1:])

    def backward(ctx: Any, of_results: list[Tensor]) -> tuple[Any, ...]:
        found = _backward(torch.ops.torchtopics.gradients, ctx, ctx.needs_input_grad[2], of_results)
        return None, None, found, None if ctx.settings else []

    _STEPS[name], qualified = step, f"torchtopics::{name}"
    torch.library.define(qualified, f"({_ARGUMENTS}) -> Tensor[]")
    torch.library.impl(qualified, "default", partial(_run, name))
    torch.library.register_fake(qualified, fake)
    torch.library.register_autograd(qualified, backward, setup_context=partial(_keep, name))


def apply(
    name: str, counts: tuple[Any, Any, Tensor], inputs: Sequence[Tensor], settings: tuple[float, ...] = ()
) -> tuple[Tensor, ...]:
    """``counts`` are from ``parts_of``."""
    indptr, words, values = counts
    tensors = values.to(float_type(inputs[0])), *inputs
    is_differentiated = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    return (_Applied.apply if is_differentiated else _Applied.forward)(
        name, settings, indptr, words, *tensors
    )
