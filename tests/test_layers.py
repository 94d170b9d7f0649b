"""What an import loads, and how the files depend on each other."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

from torchtopics.models import TopicModel

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("statement", "unloaded"),
    [
        (
            "from torchtopics import LDA",
            "matplotlib torchtopics.analysis torchtopics.report torchtopics.taxonomy",
        ),
        (
            "import torch, torchtopics.functional as F; F.fold_in(torch.ones(1, 2), torch.ones(2, 2))",
            "pandas pyarrow sklearn hydra torchtopics.corpus torch._dynamo",
        ),
    ],
)
def test_an_import_loads_nothing_from_above_it(statement, unloaded):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "torchtopics.core" in loaded and not set(unloaded.split()) & set(loaded)


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those for type checkers."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.glob("torchtopics/**/*.py")
    }
    needs = {
        module: {
            whole if (whole := f"{node.module}.{name.name}") in files else node.module
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in node.names
        }
        for module, path in files.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= set(files)


def test_the_base_class_has_few_private_members():
    private = {name for name in vars(TopicModel) if name.startswith("_") and not name.endswith("__")}
    assert len(private - set(dir(BaseEstimator)) - {"_sklearn_auto_wrap_output_keys", "_abc_impl"}) <= 15
