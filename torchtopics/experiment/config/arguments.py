"""The command line as typed, made into overrides that Hydra's grammar accepts."""

import os
import re
import secrets
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from torchtopics.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[2]
# Inside the package in a wheel, and beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

GROUPS = ("model", "dataset", "task")
PATH_KEYS = (
    "data_dir", "output_dir", "model_path", "resume", "repeat", "warm_start", "names", "codebook",
    "dataset.path", "dataset.queries", "dataset.qrels", "dataset.vocabulary", "dataset.cache",
    "dataset.embeddings",
)  # fmt: skip
# Root keys that reach a model only if its config refers to them.
RUNTIME_KEYS = ("device", "backend", "n_jobs", "batch_size")
MODEL_KEYS = (
    "n_topics",
    "max_iter",
    "alpha",
    "beta",
    "n_chains",
    "n_starts",
    "seed_words",
    "covariates",
    *RUNTIME_KEYS,
)
TEXT_KEYS = (
    "language", "stop_words", "extra_stop_words", "stem", "phrases", "clean",
    "min_df", "max_df", "max_features",
)  # fmt: skip
_TEXT_LISTS = ("dataset.stop_words", "dataset.extra_stop_words", "dataset.phrases")
_COLUMN_LISTS = ("dataset.text_column", "dataset.query_text_column")
_NAME_KEYS = (
    "dataset.id", "dataset.label_column", "dataset.id_column", "dataset.query_id_column",
    "task.runs", "task.encoder", "model.encoder", "model.prompt", "codebook_column",
    "by", "cluster", "task.cluster", "weights",
    "dataset.sheet", "dataset.query_sheet", *_COLUMN_LISTS, *_TEXT_LISTS,
)  # fmt: skip
_CHARACTER_KEYS = ("dataset.delimiter", "dataset.quote", "dataset.query_delimiter", "dataset.query_quote")
_DICTIONARIES = {
    "dataset.column_types": "{session:text,price:number}",
    "dataset.where": "{lang:[en,de],year:2020}",
}
_VALUE = r"""(?:"([^"]*)"|'([^']*)'|([^,]+))\s*(?:,|$)"""
_PAIR = re.compile(rf"""\s*(["']?)(.+?)\1\s*[:=]\s*(?:(\[[^]]*\])\s*(?:,|$)|{_VALUE})""")
_FORMULAS = ("covariates", "model.covariates")
_WORD_LISTS = ("seed_words", "dataset.path", "dataset.sheet", "by", "task.runs", *_COLUMN_LISTS, *_TEXT_LISTS)


def register_resolvers() -> None:
    """With ``${unique:}``, sweeps that start in the same second still get different folders."""
    token = secrets.token_hex(3)
    OmegaConf.register_new_resolver("unique", lambda: token, replace=True)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


@cache
def _keys_in(pattern: str) -> frozenset[str]:
    """Read as text, since composing every config would take a noticeable time."""
    texts = (path.read_text("utf-8") for path in CONF.glob(pattern))
    return frozenset(key for text in texts for key in re.findall(r"^(\w+):", text, re.MULTILINE))


@cache
def _dataset_keys() -> frozenset[str]:
    return _keys_in("dataset/file.yaml").union(OmegaConf.load(CONF / "config.yaml").dataset)


def in_full(argument: str) -> str:
    """``clean=false`` is ``dataset.clean=false``, so that a reader's advice works as it is typed."""
    key, equals, _ = argument.partition("=")
    if not equals or key not in _dataset_keys():
        return argument
    is_ambiguous = any(key in _keys_in(each) for each in ("config.yaml", "task/*.yaml", "model/*.yaml"))
    return argument if is_ambiguous else f"dataset.{argument}"


def escaped(text: str) -> str:
    """So that OmegaConf does not take part of it for a reference to another key."""
    return text.replace("${", "\\${")


def quoted(text: object) -> str:
    return str(QuotedString(escaped(str(text)), Quote.single).with_quotes())


def as_typed(argument: str, sweeping: bool) -> str:
    key, equals, value = argument.partition("=")
    name = key.lstrip("+")
    if name in _CHARACTER_KEYS and (len(value) == 1 or value == "\\t"):
        return f"{key}={quoted(value)}"
    if not equals or value in ("null", "") or (value[0] in "'\"" and value[-1] == value[0]):
        return argument
    if name in _DICTIONARIES:  # Hydra's own dictionaries cannot have every column's name as a key
        return f"{key}={quoted(value)}"
    if name in GROUPS:
        return f"{key}={value.lower()}"
    if name in _FORMULAS:  # a sweep's commas are those outside brackets
        formulas = re.split(r",(?![^()]*\))", value) if sweeping else [value]
        return f"{key}={','.join('null' if each == 'null' else quoted(each) for each in formulas)}"
    if name in _WORD_LISTS and value.startswith("[") and value.endswith("]") and not os.path.exists(value):
        words = value if "'" in value or '"' in value else _quote_words(value)  # the shell took the quotes
        return f"{key}={words}"
    if name not in (*PATH_KEYS, *_NAME_KEYS) or (name in _TEXT_LISTS and value.lower() in ("true", "false")):
        return argument
    one_value = not sweeping or name == "output_dir" or Path(value).expanduser().exists()
    return f"{key}={','.join(map(quoted, [value] if one_value else value.split(',')))}"


def _quote_words(value: str) -> str:
    """Whatever stands between the brackets and commas of a list is a word."""
    runs = ((is_mark, "".join(run).strip()) for is_mark, run in groupby(value, "[],".__contains__))
    return "".join(text if is_mark or not text else quoted(text) for is_mark, text in runs)


def read_overrides(arguments: list[str], sweeping: bool = False) -> list[str]:
    """Paths, column names and words are taken literally."""
    for argument in arguments:
        if "=" not in argument:
            raise InputError(
                f"{argument!r} is not a setting such as model=lda. "
                "Put quotes round a path with spaces; see --help."
            )
    for key in _DICTIONARIES:
        if len(pairs := [each for each in arguments if key_of(each) == key]) > 1:  # a shell splits {a,b}
            merged = ",".join(each.partition("=")[2].strip("{}") for each in pairs)
            arguments = [*(each for each in arguments if each not in pairs), f"{key}={merged}"]
    return [as_typed(argument, sweeping) for argument in arguments]


def as_dictionary(key: str, given: Any) -> Any:
    """From a text such as ``{session: text, date: %d.%m.%y}``. A value in square brackets is a list."""
    if not isinstance(given, str):
        return given
    pairs = given.strip().removeprefix("{").removesuffix("}")
    if _PAIR.sub("", pairs).strip():
        raise InputError(f"dataset.{key}={given} is not of the form {_DICTIONARIES[f'dataset.{key}']}.")

    def value(listed: str, *forms: str) -> str | list[str]:
        items = re.findall(rf"\s*{_VALUE}", listed[1:-1])
        return ["".join(each).strip() for each in items] if listed else "".join(forms).strip()

    return {name: value(*forms) for _, name, *forms in _PAIR.findall(pairs)}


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


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))
