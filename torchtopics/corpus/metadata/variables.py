"""A column of the metadata as a variable of an analysis: complete, and numbers, dates or groups."""

import warnings
from difflib import get_close_matches
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from torchtopics.corpus.corpus import Corpus
from torchtopics.corpus.metadata.cells import as_dates, as_text
from torchtopics.errors import InputError

if TYPE_CHECKING:
    from pandas import Series

Kind: TypeAlias = Literal["numbers", "dates", "groups"]
LABEL = "label"  # the name under which a corpus's labels can be used


def kind_of(values: "Series") -> Kind:
    return "dates" if values.dtype.kind == "M" else "numbers" if values.dtype.kind in "biuf" else "groups"


def columns_of(corpus: Corpus) -> dict[str, "Series"]:
    """The metadata and the labels, as they were given."""
    import pandas as pd

    columns = {str(key): values for key, values in corpus.metadata.items()}
    return (
        columns if corpus.labels is None else columns | {LABEL: columns.get(LABEL, pd.Series(corpus.labels))}
    )


def _column(corpus: Corpus, name: str) -> "Series":
    if not isinstance(name, str):
        raise InputError(f"Name one column of the metadata here, not {name!r:.60}.")
    columns = columns_of(corpus)
    if name in columns:
        return columns[name]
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

    groups = values.astype("category").cat.remove_unused_categories()
    names = [as_text(each).strip() for each in groups.cat.categories]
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


def variable(corpus: Corpus, name: str) -> "Series":
    """Refused if any document lacks a value."""
    values = _column(corpus, name).infer_objects()
    if kind_of(values) == "groups":
        values = as_groups(values)
        dates = as_dates(name, values, None)
        if dates is None:
            _warn_of_spellings(name, list(values.cat.categories))
        else:
            values = dates
    if kind_of(values) == "dates" and values.dt.tz is not None:
        values = values.dt.tz_convert(None)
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
