"""Fitting in a process that is not a plain one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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
    assert output_of(FORKING, ROOT, OMP_NUM_THREADS="2", OMP_WAIT_POLICY="passive") == "True"
