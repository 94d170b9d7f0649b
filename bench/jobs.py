"""Each measurement runs in a fresh process, and is kept in bench/work so that a benchmark can resume."""

import hashlib
import importlib
import json
import os
import platform
import re
import resource
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import scipy.sparse as sp
from joblib import cpu_count

from bench.corpora import BUILDERS

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(os.environ.get("BENCH_WORK", ROOT / "bench" / "work"))
RESULTS = ROOT / "docs" / "results"
THREADS = int(os.environ.get("BENCH_THREADS", cpu_count()))


def matrix(name):
    path = WORK / f"{name}.npz"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        sp.save_npz(path.with_name("partial.npz"), BUILDERS[name](), compressed=False)
        path.with_name("partial.npz").rename(path)
    return sp.load_npz(path)


def describe(name):
    counts = matrix(name)
    return {"documents": counts.shape[0], "words": counts.shape[1], "tokens": int(counts.sum())}


def peak_gb():
    """Of this process or of a child, whichever was larger."""
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's size at the fork
    return (
        max(
            int(re.search(r"VmHWM:\s+(\d+)", status)[1]),
            resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss,
        )
        * 1024
        / 1e9
    )


def _result_path(function, environment, arguments):
    call = json.dumps([function, arguments, environment, THREADS], sort_keys=True)
    return WORK / "results" / f"{function}-{hashlib.sha256(call.encode()).hexdigest()[:12]}.json"


def fresh_job(function, **arguments):
    """``job``, measured again."""
    _result_path(function, None, arguments).unlink(missing_ok=True)
    return job(function, **arguments)


def job(function, environment=None, **arguments):
    """The result of ``bench.<function>(**arguments)``, with ``peak_gb``; or ``missing``."""
    path = _result_path(function, environment, arguments)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        print(time.strftime("%H:%M:%S"), function, arguments, flush=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(THREADS))
        command = [sys.executable, "-m", "bench.jobs", function, json.dumps(arguments), str(path)]
        subprocess.run(command, cwd=ROOT, env=inherited | threads | (environment or {}), check=True)
    result = json.loads(path.read_text())
    if "missing" in result:
        path.unlink()  # so that it is measured once it is installed
    return result


def vector_unit():
    flags = Path("/proc/cpuinfo").read_text()
    return "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else platform.machine()


def machine(*packages):
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", "scikit-learn", *packages))
    threads = f"{THREADS} threads" if THREADS > 1 else "one thread"
    return f"{names[0] if names else platform.processor()} ({vector_unit()}), {threads}; {versions}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def write_page(name, *parts):
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / name).write_text("\n\n".join(parts) + "\n")
    print(*parts, sep="\n\n")


def fresh_folder(name):
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    return WORK / name


def _main(function, arguments, path):
    module, _, name = function.rpartition(".")
    try:
        result = getattr(importlib.import_module(f"bench.{module}"), name)(**json.loads(arguments))
        result = {"peak_gb": peak_gb()} | result
    except ModuleNotFoundError as error:
        result = {"missing": error.name}
    Path(path).write_text(json.dumps(result, default=float))


if __name__ == "__main__":
    _main(*sys.argv[1:])
