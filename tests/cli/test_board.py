"""When a run evaluates during training. The clock is a made-up one."""

from types import SimpleNamespace

import pytest

from torchtopics.experiment.output.board import EvaluationPlan


@pytest.mark.parametrize(
    ("every", "cost", "expected"),
    [(None, 1, [50, 100, 150]), (None, 8, [50, 100]), (None, 15, [50]), (80, 99, [80, 160]), (0, 0, [])],
)
def test_evaluation_is_thinned_out_unless_its_interval_was_given(every, cost, expected):
    now, evaluated = 0, []
    plan = EvaluationPlan(every, clock=lambda: now)
    for step in range(1, 201):
        now += 1
        if plan.is_due(SimpleNamespace(iteration=step, max_iter=200, last=step == 200, on_any_rank=bool)):
            with plan.evaluating():
                now += cost
            evaluated.append(step)
    assert evaluated == expected
