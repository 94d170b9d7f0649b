"""A script for torchrun that says whether the ranks' Gloo threads outlive the exit handlers.

Such a thread aborts the process if it frees its last tensor while Python shuts down. That is rare,
whereas the thread is always there to be seen.
"""

import atexit
import importlib
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from torchtopics.core.training.ranks import Ranks

THREADS = Path("/proc/self/task")


def report(threads):
    deadline = time.monotonic() + 20  # a joined thread stays listed for a moment
    while (left := threads & set(THREADS.iterdir())) and time.monotonic() < deadline:
        time.sleep(0.01)
    sys.stdout.write(f"own threads {bool(threads)}, left {len(left)}\n")


def main(owner):
    own = set()
    atexit.register(report, own)  # registered first, so it runs last
    if owner == "script":
        dist.init_process_group("gloo")
        first = Ranks.join(torch.device("cpu"))
        assert first.gather(5) == [5, 5]
        dist.destroy_process_group()
        dist.init_process_group("gloo", Path("second").absolute().as_uri(), rank=first.rank, world_size=2)
    ranks = Ranks.join(torch.device("cpu"))
    importlib.import_module("torch.distributed.nn")  # its default arguments keep the default group for good
    before = set(THREADS.iterdir())
    assert ranks.gather(ranks.rank + 1) == [1, 2]
    own.update(each for each in set(THREADS.iterdir()) - before if "gloo" in (each / "comm").read_text())


if __name__ == "__main__":
    main(sys.argv[1])
