"""The settings that a run leaves in its folder, from which it is resumed or repeated."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import GROUPS, PATH_KEYS, key_of, quoted
from torchtopics.io.model_file import FOLD_IN_STEPS_BEFORE_7, FORMAT_VERSION, replacing

CONFIG, OVERRIDES = "config.yaml", "overrides.json"
_FOLDING_IN = ("torchtopics.LDA", "torchtopics.PLSA")


@dataclass(frozen=True)
class StoredRun:
    config: dict[str, Any]  # every value that was in force; empty if the run was killed before it said
    overrides: list[str]  # what was typed, with absolute paths

    @property
    def is_before_7(self) -> bool:
        return bool(self.config.get("format_version", 0) < 7)


def _read_yaml(folder: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load((folder / CONFIG).read_bytes())
    except (OSError, yaml.YAMLError):
        return {}
    return config if isinstance(config, dict) else {}


def _write_yaml(folder: Path, config: dict[str, Any]) -> None:
    with replacing(folder / CONFIG) as temporary:
        temporary.write_text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True), "utf-8")


def _read_config(folder: Path) -> dict[str, Any]:
    """Empty if there is none, or if it is not a training run's."""
    config = _read_yaml(folder)
    return config if {*GROUPS, "data"} <= set(config) else {}


def read_record(folder: Path) -> dict[str, Any]:
    return dict(_read_yaml(folder).get("record", {}))


def is_training_run(folder: Path) -> bool:
    return bool(_read_config(folder))


def is_run(folder: Path) -> bool:
    return (folder / OVERRIDES).is_file() or is_training_run(folder)


def _upgrade(config: dict[str, Any]) -> None:
    """Before format 6, a run left some of the defaults of its time unsaid."""
    dataset, model, task = config["dataset"], config["model"], config["task"]
    config["cluster"] = config.get("cluster") or "auto"
    had_long_list = dataset.pop("text_rules", 1) == 1 and dataset["name"] == "file"
    if dataset["stop_words"] is True or (dataset["stop_words"] is None and had_long_list):
        dataset["stop_words"] = dataset["language"] or "english"
    if dataset["name"] == "file":
        dataset["language"] = dataset["language"] or "english"
    dataset["clean"] = bool(dataset.get("clean"))
    if dataset.get("queries") and dataset["min_df"] is None:
        dataset["min_df"] = 1
    if model["name"] == "lda" and model["_target_"] == "torchtopics.LDA":
        model.setdefault("method", "gibbs")
    if model["name"] in ("lda", "lda_cvb0", "plsa", "sam", "movmf", "embedding"):
        model["n_starts"] = 1
    if task["name"] == "retrieval":  # the first release ranked by the paper's formula alone
        config["task"] = {"bm25": 0, "feedback": 0} | task


def _upgrade_to_7(config: dict[str, Any]) -> None:
    if config["dataset"]["stop_words"] == "function_words":
        config["dataset"]["stop_words"] = True
    if config["dataset"]["stop_words"] is True and config["dataset"]["language"] not in (
        None,
        "auto",
        "english",
    ):
        config["dataset"]["stop_words"] = config["dataset"]["language"]  # its published list
    if config["model"]["_target_"] in _FOLDING_IN:
        config["model"]["fold_in_steps"] = FOLD_IN_STEPS_BEFORE_7
    if config["task"]["name"] == "topics":
        config["task"]["cluster"] = config["task"].get("cluster") or "none"


def read_run(folder: Path) -> StoredRun:
    """Either file is enough, since a run can be killed between writing the two."""
    config = _read_config(folder)
    if config and "format_version" not in config:
        _upgrade(config)
    if config and config.get("format_version", 0) < 7:
        _upgrade_to_7(config)
    try:
        overrides = json.loads((folder / OVERRIDES).read_bytes())
    except (OSError, ValueError):
        if not config:
            raise InputError(f"{folder} is not the output_dir of a run.") from None
        overrides = []
    overrides = [each.replace("stop_words=function_words", "stop_words=true") for each in overrides]
    return StoredRun(config, [each for each in overrides if key_of(each) != "dataset.text_rules"])


def _absolute(paths: str | list[str]) -> str:
    if isinstance(paths, list):
        return f"[{','.join(map(_absolute, paths))}]"
    return quoted(Path(paths).expanduser().absolute())


def write_run(folder: Path, config: dict[str, Any], overrides: list[str]) -> None:
    kept = [
        each
        for each in overrides
        if key_of(each) not in (*PATH_KEYS, "overwrite") and not key_of(each).startswith("hydra")
    ]
    for key in PATH_KEYS:
        section, _, name = key.rpartition(".")
        value = (config[section] if section else config).get(name)
        if value and key not in ("output_dir", "resume", "repeat"):
            kept.append(f"{key}={_absolute(value)}")
    if runs := config["task"].get("runs"):
        kept.append(f"task.runs={_absolute(runs if isinstance(runs, list) else [runs])}")
    if is_training_run(folder):
        (folder / CONFIG).unlink(missing_ok=True)  # an earlier run's must never stand beside these overrides
    with replacing(folder / OVERRIDES) as temporary:
        temporary.write_text(json.dumps(kept))
    _write_yaml(folder, config | {"format_version": FORMAT_VERSION})


def add_to_record(folder: Path, facts: dict[str, Any]) -> None:
    """Those that are known only after training."""
    if config := _read_yaml(folder):
        _write_yaml(folder, config | {"record": read_record(folder) | facts})
