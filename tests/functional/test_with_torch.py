"""The functions under autograd, torch.func, torch.compile and torch.export."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from tests.functional.cases import ALL, DIFFERENTIABLE, problem
from torchtopics import functional as F

FORMS = {"dense": lambda counts: counts, "parts": lambda counts: tuple(F.Counts.of(counts))}


def leaves(*tensors):
    return [each.detach().clone().requires_grad_() for each in tensors]


def loss_of(name):
    return lambda counts, topics, theta: ALL[name](counts, topics, theta).float().square().sum()


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_in_the_values_of_sparse_counts_match_finite_differences(name):
    counts, topics, theta = problem(torch.float64)
    indptr, words, values = F.Counts.of(counts)
    inputs = leaves(1.3 * values, topics, theta)  # at a count of 1, CVB0's leaving out has a kink
    assert gradcheck(
        lambda values, *others: ALL[name]((indptr, words, values), *others), inputs, fast_mode=True
    )


@pytest.mark.parametrize("name", ["fold_in", "own priors", "log_likelihood", "em_step"])
def test_dense_counts_have_a_gradient_at_their_zeros_too_and_a_second_one(name):
    inputs = leaves(*problem(torch.float64))
    assert gradcheck(ALL[name], inputs, fast_mode=True) and gradgradcheck(ALL[name], inputs, fast_mode=True)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_torchs_sparse_tensors_get_the_dense_gradient_at_their_entries(layout):
    counts, topics, theta = problem()
    dense, sparse = leaves(counts, counts.to_sparse(layout=layout))
    for each in dense, sparse:
        loss_of("fold_in")(each, topics, theta).backward()
    torch.testing.assert_close(sparse.grad.to_dense(), dense.grad * (counts > 0))


@pytest.mark.parametrize("form", [*FORMS.values(), torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr])
@pytest.mark.parametrize("name", [*DIFFERENTIABLE, "sam_fold_in"])
def test_func_grad_gives_what_autograd_gives(name, form):
    counts, *others = problem()
    given, inputs = form(counts), leaves(*others)
    expected = torch.autograd.grad(loss_of(name)(counts, *inputs), inputs)
    found = torch.func.grad(lambda *inputs: loss_of(name)(given, *inputs), argnums=(0, 1))(*others)
    torch.testing.assert_close(found, expected)


def test_a_sweep_can_be_part_of_a_loss():
    counts, topics, theta = problem()
    found = torch.func.grad(lambda theta: (ALL["gibbs"](counts, topics, theta) * theta).sum())(theta)
    assert torch.equal(found, ALL["gibbs"](counts, topics, theta).float())


def _compiles(name, form, backend):
    counts, *others = problem()
    torch.compiler.reset()
    compiled, results = torch.compile(loss_of(name), fullgraph=True, backend=backend), []
    for function in loss_of(name), compiled:
        inputs = others if name == "gibbs" else leaves(*others)
        loss = function(FORMS[form](counts), *inputs)
        results.append((loss, torch.autograd.grad(loss, inputs) if loss.requires_grad else None))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("name", "form"), [*((name, "parts") for name in ALL), ("fold_in", "dense"), ("cvb0", "dense")]
)
def test_they_compile_as_one_graph_with_their_gradients(name, form):
    _compiles(name, form, "aot_eager")


@pytest.mark.slow
def test_the_default_compiler_takes_them_too():
    _compiles("fold_in", "parts", "inductor")


class Wrapped(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def forward(self, counts, topics, theta):
        return ALL[self.name](counts, topics, theta)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ALL)
def test_an_exported_program_takes_other_batches(name, form):
    batch, entries = torch.export.Dim("batch", min=2), torch.export.Dim("entries")
    of_counts = {0: batch} if form == "dense" else ({0: batch + 1}, {0: entries}, {0: entries})
    counts, *others = problem()
    program = torch.export.export(
        Wrapped(name), (FORMS[form](counts), *others), dynamic_shapes=(of_counts, None, {0: batch})
    )
    counts, *others = problem(n_docs=9, seed=1)
    inputs = others if name == "gibbs" else leaves(*others)
    found, expected = program.module()(FORMS[form](counts), *inputs), ALL[name](counts, *inputs)
    torch.testing.assert_close(found, expected)
    if name != "gibbs":
        torch.testing.assert_close(
            *(torch.autograd.grad(each.square().sum(), inputs) for each in (found, expected))
        )
