"""Fitting in a process that is not a plain one."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from torchtopics.io.model_file import replacing

ROOT = Path(__file__).parents[2]
FORKING = """
import multiprocessing
from tests.support import planted
from torchtopics import LDA, SAM
from torchtopics.tasks import Clustering

corpus = planted(1500, 1500).corpus

def work(_):
    lda, sam = (kind(32, max_iter=2, random_state=0, n_jobs=2, device="cpu") for kind in (LDA, SAM))
    Clustering(corpus[:600]).run(sam)
    return lda.fit(corpus).transform(corpus).tolist(), round(lda.perplexity(corpus))

expected = work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work, [0]).get(timeout=90) == expected)
"""


def output_of(script, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_can_fit_and_transform_after_its_parent_has():
    """Where torch sees a GPU, autograd has threads of its own, and refuses to run after a fork."""
    environment = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", "CUDA_VISIBLE_DEVICES": ""}
    assert output_of(FORKING, ROOT, **environment) == "True"


def test_kernels_compile_where_no_cache_can_be_written(tmp_path):
    """A file stands in the place of each folder, which stops root as well."""
    shutil.copytree(
        ROOT / "torchtopics", tmp_path / "torchtopics", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in tmp_path.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home" / "user"))
    script = (
        "import torchtopics as t; print(t.__file__, t.PLSA(2, device='cpu').fit([[1, 2], [2, 1]]).backend_)"
    )
    assert output_of(script, tmp_path, **nowhere) == f"{tmp_path / 'torchtopics' / '__init__.py'} numba"


PROBE = """
from torchtopics.core.ops.cpu.simd import kernel
from torchtopics.core.ops.cvb0 import DEAD_COUNT

@kernel
def probe():
    return DEAD_COUNT
"""


def test_a_cached_kernel_follows_a_constant_of_another_file(tmp_path):
    shutil.copytree(
        ROOT / "torchtopics", tmp_path / "torchtopics", ignore=shutil.ignore_patterns("__pycache__")
    )
    ops = tmp_path / "torchtopics" / "core" / "ops"
    (ops / "probe.py").write_text(PROBE)
    script = "from torchtopics.core.ops.probe import probe; print(probe(), len(probe.stats.cache_hits))"
    assert [output_of(script, tmp_path) for _ in range(2)] == ["0.3 0", "0.3 1"]
    with (ops / "cvb0" / "__init__.py").open("a") as constants:
        constants.write("DEAD_COUNT = 0.125\n")
    assert output_of(script, tmp_path) == "0.125 0"


def test_kernels_include_nothing_from_outside_their_stamp():
    sources = [*ROOT.glob("torchtopics/core/ops/*/numba_*.py"), *ROOT.glob("torchtopics/core/ops/cpu/*.py")]
    imported = {name for path in sources for name in re.findall(r"torchtopics\.(\w+\.\w+)", path.read_text())}
    assert imported == {"core.ops"}


KILLED = """
import os, sys
from pathlib import Path
from torchtopics.io.model_file import replacing

with replacing(Path(sys.argv[1])) as temporary:
    temporary.with_name(".tmp-of-the-writer").write_text("half")
    os._exit(9)
"""


def test_a_save_removes_what_a_killed_one_left_and_spares_one_in_progress(tmp_path):
    path = tmp_path / "model[1]"
    assert subprocess.run([sys.executable, "-c", KILLED, path], cwd=ROOT).returncode == 9
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(path) as slow:
        slow.write_text("slow")
        with replacing(path) as quick:
            quick.write_text("quick")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "slow"
