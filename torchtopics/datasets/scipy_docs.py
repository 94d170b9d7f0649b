"""The default data set: SciPy's docstrings, which every installation has.

A document is a public function or class, labelled by its subpackage. A query is the summary line
of one that links to three or more others under "See Also"; it and they are relevant.
"""

import importlib
import inspect
import re
import warnings
from pathlib import Path

import scipy

from torchtopics.datasets.dataset import Texts
from torchtopics.io.records import Record

_PACKAGES = (
    "fft", "integrate", "interpolate", "linalg", "ndimage", "optimize",
    "signal", "sparse", "spatial", "special", "stats",
)  # fmt: skip
_HEADING = re.compile(r"^ *(\S.*?) *\n *-{3,} *$", re.MULTILINE)
_LEFT_OUT = ("see also", "examples", "references")
# The same paragraph and table are appended to hundreds of docstrings.
_BOILERPLATE = re.compile(r"\*\*Array API Standard Support\*\*.*", re.DOTALL)


def _docstrings(package: str) -> dict[str, str]:
    with warnings.catch_warnings(action="ignore"):
        module = importlib.import_module(f"scipy.{package}")
        members = {name: getattr(module, name, None) for name in sorted(module.__all__)}
    return {
        name: doc for name, member in members.items() if callable(member) and (doc := inspect.getdoc(member))
    }


def _parts(name: str, docstring: str) -> tuple[str, str, list[str]]:
    """The summary, the body and the names under "See Also"."""
    opening, *rest = _HEADING.split(docstring)
    paragraphs = [each for each in opening.strip().split("\n\n") if not each.startswith(f"{name}(")] or [""]
    sections = {heading.lower(): text for heading, text in zip(rest[::2], rest[1::2], strict=True)}
    body = [
        *paragraphs[1:],
        *(_BOILERPLATE.sub("", text) for heading, text in sections.items() if heading not in _LEFT_OUT),
    ]
    lines = (
        re.sub(r":\w+:|[`~]", "", line).partition(":")[0]
        for line in sections.get("see also", "").splitlines()
    )
    links = [link.strip() for line in lines if not line.startswith(" ") for link in line.split(",")]
    return " ".join(paragraphs[0].split()), "\n".join(body).strip(), links


def scipy_docs(folder: Path) -> Texts:
    parts = {
        f"{package}.{name}": _parts(name, doc)
        for package in _PACKAGES
        for name, doc in _docstrings(package).items()
    }
    records = {
        name: Record(name, body, name.partition(".")[0])
        for name, (_, body, _) in parts.items()
        if len(body.split()) >= 10
    }
    queries, qrels = {}, {}
    for name, record in records.items():
        summary, _, links = parts[name]
        targets = {
            each
            for link in links
            for each in (f"{record.label}.{link}", link.removeprefix("scipy."))
            if each in records
        }
        if len(targets - {name}) >= 3:
            queries[name], qrels[name] = summary, dict.fromkeys(sorted(targets | {name}), 1)
    return Texts(
        records.values(), {"stem": True, "max_df": 0.5}, queries, qrels, version=f"SciPy {scipy.__version__}"
    )
