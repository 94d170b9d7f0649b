"""A column of the metadata as a variable of an analysis: complete, and numbers, dates or groups."""

import warnings
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from torchtopics.corpus.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_text, composed
from torchtopics.corpus.metadata.kinds import LABEL, typed
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import Series

Kind: TypeAlias = Literal["numbers", "dates", "groups"]


def kind_of(values: "Series") -> Kind:
    return "dates" if values.dtype.kind == "M" else "numbers" if values.dtype.kind in "biuf" else "groups"


def _labels(corpus: Corpus) -> "Series":
    """They are classes, so texts such as "1" do not become numbers."""
    import pandas as pd

    return typed(LABEL, pd.Series(corpus.labels), corpus.table.hints, may_count=False)


def columns_of(corpus: Corpus) -> dict[str, "Series"]:
    """The metadata and the labels."""
    columns = {str(key): column.values for key, column in corpus.table.columns().items()}
    return columns if corpus.labels is None or LABEL in columns else columns | {LABEL: _labels(corpus)}


def _column(corpus: Corpus, name: str, as_given: bool) -> "Series":
    import pandas as pd

    if not isinstance(name, str):
        raise InputError(f"Name one column of the metadata here, not {name!r:.60}.")
    own = {str(key): column for key, column in corpus.table.columns().items()}
    if name in own:
        return own[name].given if as_given else own[name].values
    if name == LABEL and corpus.labels is not None:
        return pd.Series(corpus.labels) if as_given else _labels(corpus)
    columns = [*own, *[LABEL] * (corpus.labels is not None)]
    if not columns:
        raise InputError(
            f"There is no column {name!r}: these documents have no metadata. Read them from a table, "
            "or pass metadata= to the Corpus."
        )
    lowered = {key.lower(): key for key in columns}
    close = get_close_matches(str(name).lower(), lowered, 1)
    raise InputError(
        f"The metadata has no column {name!r}. "
        + (f"Did you mean {lowered[close[0]]!r}? " if close else "")
        + f"Its columns are: {', '.join(columns)}."
        + (f" The label column goes by the name {LABEL}." if corpus.labels is not None else "")
    )


def as_groups(values: "Series") -> "Series":
    """Texts without their outer spaces. Their order is a categorical's own, or else alphabetical."""
    import pandas as pd

    if values.dtype == object:  # lists cannot be categories; a group is then a combination
        values = values.map(as_text)
    groups = values.astype("category").cat.remove_unused_categories()
    names = [composed(as_text(each)).strip() for each in groups.cat.categories]
    ordered = names if isinstance(values.dtype, pd.CategoricalDtype) else sorted(names)
    texts = np.array([*names, ""], object)[groups.cat.codes]
    levels = list(dict.fromkeys(filter(None, ordered)))
    return pd.Series(pd.Categorical.from_codes(pd.Index(levels, dtype=object).get_indexer(texts), levels))


def _warn_of_spellings(name: str, levels: list[str]) -> None:
    first: dict[str, str] = {}
    for level in levels:
        if (other := first.setdefault(level.casefold(), level)) != level:
            message = f"The column {name!r} has both {other!r} and {level!r}, which count as two groups."
            warnings.warn(message, stacklevel=4)
            return


def given_cells(corpus: Corpus, name: str) -> "Series":
    """Before they were typed."""
    return _column(corpus, name, as_given=True)


def variable(corpus: Corpus, name: str, *, as_texts: bool = False) -> "Series":
    """Refused if any document lacks a value. ``as_texts`` gives groups, whatever the cells look like."""
    values = _column(corpus, name, as_texts)
    if as_texts or kind_of(values) == "groups":
        values = as_groups(values)
        _warn_of_spellings(name, list(values.cat.categories))
    missing = np.flatnonzero(
        values.isna() | values.isin([np.inf, -np.inf] if values.dtype.kind == "f" else [])
    )
    if len(missing):
        raise InputError(
            f"The column {name!r} has no value for {len(missing):,} of {len(corpus):,} documents, the first "
            f"with id {corpus.ids[missing[0]]}. Fill those in, or leave those documents out."
        )
    return values


def in_years(dates: "Series") -> "Series":
    """Noon of 2 July 2001 is 2001.5."""
    days = dates.dt.day_of_year - 1 + (dates - dates.dt.normalize()).dt.total_seconds() / 86_400
    return dates.dt.year + days / (365 + dates.dt.is_leap_year)


def as_numbers(values: "Series") -> np.ndarray:
    """Dates count in years."""
    return np.asarray(
        (in_years(values) if kind_of(values) == "dates" else values).to_numpy(float, na_value=np.nan)
    )
