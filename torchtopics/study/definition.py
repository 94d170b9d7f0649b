"""A study's YAML file, checked. docs/studies.md describes the keys."""

from dataclasses import dataclass, field, fields
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from torchtopics import checks
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import CONF, options
from torchtopics.io.paths import files_in

MEASURES = {  # each with the task that it needs
    "metrics": None,
    "statistics": None,
    "proportions": "clustering",
    "training_error": "classification",
    "grid": "retrieval",
    "queries": "retrieval",
}
EXPECTATIONS = ("better", "level", "not_worse", "more_variable", "steady")
_MOST_CELLS = 20_000


@dataclass(frozen=True)
class Finding:
    """``a`` and ``b`` select rows of the part's table by column."""

    claim: str
    a: dict[str, Any]
    b: dict[str, Any] = field(default_factory=dict)
    expect: str = "better"
    margin: float = 0.01
    wilcoxon: bool = False


@dataclass(frozen=True)
class Part:
    """A grid, and the one figure that is drawn from it."""

    name: str
    grid: dict[str, Any]
    title: str = ""
    lines: dict[str, dict[str, Any]] = field(default_factory=lambda: {"": {}})
    x: str | None = None
    y: list[str] = field(default_factory=list)
    baselines: list[str] = field(default_factory=list)
    iterations: list[int] = field(default_factory=list)
    measure: str = "metrics"
    findings: list[Finding] = field(default_factory=list)

    def cells(self) -> list[tuple[str, dict[str, Any]]]:
        """Each line's combinations of settings. A list is swept; a line's null drops a key of the grid."""
        cells = []
        for line, changes in self.lines.items():
            grid = {
                key: value if isinstance(value, list) else [value]
                for key, value in (self.grid | changes).items()
                if value is not None
            }
            for values in product(*grid.values()):
                cells.append((str(line), dict(zip(grid, values, strict=True))))
                if len(cells) > _MOST_CELLS:
                    raise InputError(f"{self.name} has over {_MOST_CELLS:,} cells, which is the limit.")
        return cells


def _build(kind: Any, values: Any, where: str) -> Any:
    if not isinstance(values, dict):
        raise InputError(f"{where} must be a mapping of keys to values.")
    known = {each.name: each for each in fields(kind)}
    for key, value in values.items():
        if key not in known:
            raise InputError(
                f"{where} has the unknown key {key!r}. Use: "
                f"{', '.join(name for name in known if name != 'name')}."
            )
        container = getattr(known[key].type, "__origin__", None)
        if container in (list, dict) and not isinstance(value, container):
            raise InputError(f"In {where}, {key} must be a {'list' if container is list else 'mapping'}.")
    try:
        return kind(**values)
    except TypeError as error:
        raise InputError(f"{where} lacks a key: {str(error).rpartition(': ')[2]}.") from None


def _part(name: str, values: Any) -> Part:
    if isinstance(values, dict):
        findings = [_build(Finding, each, f"a finding of {name}") for each in values.get("findings") or []]
        names = {key: [values[key]] for key in ("y", "baselines") if isinstance(values.get(key), str)}
        values = values | names | {"name": name, "findings": findings}
    part: Part = _build(Part, values, name)
    checks.one_of(f"measure in {name}", part.measure, tuple(MEASURES))
    for finding in part.findings:
        checks.one_of(f"expect in {name}", finding.expect, EXPECTATIONS)
    for iteration in part.iterations:
        checks.whole(f"An iteration in {name}", iteration, 1)
    if not all(isinstance(changes, dict) for changes in part.lines.values()):
        raise InputError(f"In {name}, each line must be a mapping, such as {{model: plsa}}.")
    keys = {key for grid in (part.grid, *part.lines.values()) for key in grid}
    if not part.cells():
        raise InputError(f"The grid of {name} holds an empty list, so it has no cells.")
    if part.x not in (
        None,
        *keys,
        *["iteration"] * bool(part.iterations),
        *["mu", "lambda"] * (part.measure == "grid"),
    ):
        raise InputError(f"In {name}, x is {part.x!r}, which is not a key of its grid.")
    return part


def read_study(name: str) -> list[Part]:
    """A study of conf/study by name, or the user's own file."""
    if name.lower() in options("study"):
        path = CONF / "study" / f"{name.lower()}.yaml"
    elif not (path := Path(name).expanduser()).is_file():
        raise InputError(f"study={name} is not a YAML file, nor one of: {', '.join(options('study'))}.")
    try:
        study = yaml.safe_load("".join(files_in(path)[0].lines()))
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    if isinstance(study, dict) and set(study) == {"include"}:
        if not isinstance(study["include"], list) or not set(study["include"]) <= set(options("study")):
            raise InputError(f"include must be a list of any of: {', '.join(options('study'))}.")
        return [part for each in study["include"] for part in read_study(each)]
    if isinstance(study, dict) and set(study) == {"parts"} and isinstance(study["parts"], dict):
        return [
            _part(f"{path.stem}-{key}".replace("/", "-"), values) for key, values in study["parts"].items()
        ]
    return [_part(path.stem, study)]
