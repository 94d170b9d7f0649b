"""The command line as typed, made into overrides that Hydra's grammar accepts and that all take effect."""

import json
import re
import secrets
from contextlib import nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from torchtopics.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, and beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
OVERRIDES_FILE = "overrides.json"

GROUPS = ("model", "dataset", "task")
PATH_KEYS = (
    "data_dir", "output_dir", "model_path", "resume", "warm_start",
    "dataset.path", "dataset.queries", "dataset.qrels", "dataset.vocabulary", "dataset.cache",
)  # fmt: skip
_NAME_KEYS = (
    "dataset.text_column",
    "dataset.label_column",
    "dataset.id_column",
    "dataset.id",
    "dataset.stop_words",
)
_WORD_LISTS = ("seed_words", "dataset.stop_words", "dataset.text_column")


def register_resolvers() -> None:
    """With ``${unique:}``, sweeps that start in the same second still get different folders."""
    token = secrets.token_hex(3)
    OmegaConf.register_new_resolver("unique", lambda: token, replace=True)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def quoted(text: object) -> str:
    return str(QuotedString(str(text).replace("${", "\\${"), Quote.single).with_quotes())


def _as_typed(argument: str, sweeping: bool) -> str:
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if not equals or value in ("null", "") or (value[0] in "'\"" and value[-1] == value[0]):
        return argument
    if name in GROUPS:
        return f"{key}={value.lower()}"
    if name in _WORD_LISTS and value.startswith("[") and value.endswith("]"):
        words = value if "'" in value or '"' in value else _quote_words(value)  # the shell took the quotes
        return f"{key}={words}"
    if name not in (*PATH_KEYS, *_NAME_KEYS) or (
        name == "dataset.stop_words" and value.lower() in ("true", "false")
    ):
        return argument
    one_value = not sweeping or name == "output_dir" or Path(value).expanduser().exists()
    return f"{key}={','.join(map(quoted, [value] if one_value else value.split(',')))}"


def _quote_words(value: str) -> str:
    return re.sub(r"[^\[\],\s](?:[^\[\],]*[^\[\],\s])?", lambda word: quoted(word[0]), value)


def read_overrides(arguments: list[str], sweeping: bool = False) -> list[str]:
    """Paths, column names and words are taken literally. ``resume`` brings its run's overrides back."""
    for argument in arguments:
        if "=" not in argument:
            raise InputError(
                f"{argument!r} is not a setting such as model=lda. "
                "Put quotes round a path with spaces; see --help."
            )
    overrides = [_as_typed(argument, sweeping) for argument in arguments]
    resume = next(
        (argument.partition("=")[2] for argument in arguments if key_of(argument) == "resume"), "null"
    )
    if resume == "null":
        return overrides
    stored = Path(resume.strip("'\"")).expanduser() / OVERRIDES_FILE
    if not stored.is_file():
        raise InputError(f"resume={resume} is not the output_dir of a run.")
    typed = set(map(key_of, overrides))
    return [each for each in json.loads(stored.read_text()) if key_of(each) not in typed] + overrides


def parse(overrides: list[str]) -> list[Any]:
    parser, parsed = OverridesParser.create(), []
    for override in overrides:
        try:
            parsed.append(parser.parse_override(override))
        except HydraException:
            raise InputError(
                f"Could not read {override}. Quote a value with special characters, as in \"key='a (b)'\"."
            ) from None
    return parsed


def _keys(config: dict[str, Any], prefix: str = "") -> list[str]:
    nested = (
        _keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]
        for key, value in config.items()
    )
    return [
        key
        for keys in nested
        for key in keys
        if not key.endswith(("_target_", ".name")) and ".model_defaults." not in key
    ]


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def _compose(overrides: list[str]) -> Any:
    try:
        return compose("config", overrides)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(str(error).splitlines()[0]) from None


def compose_run(overrides: list[str]) -> Any:
    """One run's config. Unknown keys are refused, where Hydra would add and then ignore them."""
    overrides = [each for each in overrides if not key_of(each).startswith("hydra")]
    choices = [each for each in overrides if key_of(each) in GROUPS]
    for group, _, option in (each.partition("=") for each in choices):
        if option not in options(key_of(group)):
            raise InputError(
                f"{group}={option} is not known. Use one of: {', '.join(options(key_of(group)))}."
            )
    inside_a_job = GlobalHydra.instance().is_initialized()
    with nullcontext() if inside_a_job else initialize_config_dir(str(CONF), version_base="1.3"):
        config: Any = OmegaConf.to_container(_compose(choices))
        known = _keys(config)
        for key in map(key_of, overrides):
            if key not in (*known, *GROUPS):
                close = [
                    each for each in known if each.rpartition(".")[2] == key.rpartition(".")[2]
                ] or get_close_matches(key, known, 1)
                chosen = ", ".join(f"{group}={config[group]['name']}" for group in GROUPS)
                advice = f"Did you mean {close[0]}?" if close else "--help lists the settings."
                raise InputError(f"There is no setting {key} with {chosen}. {advice}")
        for override in parse(overrides):
            if override.is_sweep_override():
                raise InputError(f"{override.input_line} lists several values. Add -m to run each of them.")
        return _compose(overrides)
