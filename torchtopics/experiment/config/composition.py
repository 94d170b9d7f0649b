"""From overrides to one config: the chosen files of conf/, then a resumed run's values, then those typed."""

from contextlib import nullcontext
from copy import deepcopy
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf, open_dict

from torchtopics.checks import RUNTIME_SETTINGS
from torchtopics.errors import InputError
from torchtopics.experiment.config.arguments import (
    CONF,
    GROUPS,
    MODEL_KEYS,
    TEXT_KEYS,
    escaped,
    key_of,
    options,
    parse,
)
from torchtopics.experiment.config.stored_run import read_run

_OF_ONE_COMMAND = ("output_dir", "overwrite", "resume", "repeat", *RUNTIME_SETTINGS)


@cache
def defaults(choices: tuple[tuple[str, str], ...]) -> DictConfig:
    """Hydra's composition of one option for each group. It is shared: change only a copy."""
    for group, option in choices:
        if option not in options(group):
            raise InputError(f"{group}={option} is not known. Use one of: {', '.join(options(group))}.")
    inside_a_job = GlobalHydra.instance().is_initialized()
    with nullcontext() if inside_a_job else initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("config", [f"{group}={option}" for group, option in choices])


def _leaves(config: Any, prefix: str = "") -> dict[str, Any]:
    """The keys that can be set, with their values as written."""
    plain: Any = OmegaConf.to_container(config) if OmegaConf.is_config(config) else config
    leaves: dict[str, Any] = {}
    for key, value in plain.items():
        if key not in ("_target_", "name", "model_defaults"):
            leaves |= (
                _leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
            )
    return leaves


def values_of(overrides: list[str]) -> dict[str, Any]:
    """By key; the last of several wins. Hydra's own settings are left out."""
    values = {}
    for override in parse([each for each in overrides if not key_of(each).startswith("hydra")]):
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} lists several values. Add -m to run each of them.")
        values[override.key_or_group] = override.value()
    return values


def defaults_for(values: dict[str, Any]) -> DictConfig:
    return defaults(tuple((group, str(values[group])) for group in GROUPS if group in values))


def _unknown(key: str, known: list[str], config: DictConfig) -> InputError:
    same_name = [each for each in known if each.rpartition(".")[2] == key.rpartition(".")[2]]
    close = same_name or get_close_matches(key, known, 1)
    chosen = ", ".join(f"{group}={config[group].name}" for group in GROUPS)
    advice = f"Did you mean {close[0]}?" if close else "--help lists the settings."
    return InputError(f"There is no setting {key} with {chosen}. {advice}")


def compose_values(values: dict[str, Any], base: DictConfig | None = None) -> DictConfig:
    """Unknown keys are refused, where Hydra would add and then ignore them."""
    config = base or deepcopy(defaults_for(values))
    known = list(_leaves(config))
    for key, value in values.items():
        if key in known:
            OmegaConf.update(config, key, value, merge=False)
        elif key not in GROUPS:
            raise _unknown(key, known, config)
    return config


def _literal(value: Any) -> Any:
    if isinstance(value, list):
        return [_literal(each) for each in value]
    return escaped(value) if isinstance(value, str) else value


def _groups_of(stored: dict[str, Any]) -> DictConfig:
    """Today's config for a stored run's choices. One from the user's own folder is rebuilt from the run."""
    ours = {group: stored[group]["name"] for group in GROUPS if stored[group]["name"] in options(group)}
    config = deepcopy(defaults_for(ours))
    for group in GROUPS:
        then, today = stored[group], config[group]
        if group not in ours or then.get("_target_") != today.get("_target_") or then.keys() - today.keys():
            with open_dict(config):
                config[group] = {
                    key: f"${{{key}}}" if key in MODEL_KEYS else each for key, each in then.items()
                }
    with open_dict(config):
        config.task.model_defaults = {"all": {}}
    return config


def _in_force(stored: dict[str, Any], config: DictConfig, typed: dict[str, Any]) -> dict[str, Any]:
    """A stored run's values for the keys that were left to the defaults, which may have changed since."""
    values, then, today = {}, _leaves(stored), _leaves(config)
    for key in today.keys() & then.keys():
        root = str(today[key])[2:-1] if str(today[key]).startswith("${") else None
        follows_root = root in RUNTIME_SETTINGS or (root in then and then[root] == then[key])
        searched = then.get(f"search.{key}") is not None
        if not (follows_root or searched or key in _OF_ONE_COMMAND or f"model.{key}" in typed):
            is_none = then[key] is None and key.startswith("model.")
            values[key] = "none" if is_none else _literal(then[key])
    return values


def compose_run(overrides: list[str]) -> tuple[DictConfig, list[str]]:
    """The config, and all the overrides behind it: a resumed or repeated run's own come first."""
    now = values_of(overrides)
    if now.get("resume") and now.get("repeat"):
        raise InputError("resume continues a run, and repeat makes it again. Set one.")
    if not (earlier := now.get("resume") or now.get("repeat")):
        return compose_values(now), overrides
    folder = str(OmegaConf.create({"folder": earlier}).folder)
    stored = read_run(Path(folder).expanduser())
    first, overrides = values_of(stored.overrides), stored.overrides + overrides
    if not stored.config:
        return compose_values(first | now), overrides
    kept = {group: stored.config[group]["name"] for group in GROUPS}
    kept |= {f"dataset.{key}": stored.config["dataset"].get(key) for key in TEXT_KEYS}
    for key in kept.keys() & now.keys():
        if now[key] not in (kept[key], first.get(key)):
            raise InputError(f"A resumed or repeated run keeps its {key}={kept[key]}.")
    config, typed = _groups_of(stored.config), first | now
    return compose_values(
        _in_force(stored.config, config, typed) | {key: typed[key] for key in typed if key not in kept},
        config,
    ), overrides
