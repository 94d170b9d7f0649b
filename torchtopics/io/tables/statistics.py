"""The files of Stata, SPSS and R, as tables of texts. A labelled value is read as its label."""

import io
import re
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.corpus.metadata.cells import Labelled, as_cell
from torchtopics.errors import InputError
from torchtopics.io.files import File, import_extra, parsing, require_room
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.headers import Table
from torchtopics.io.tables.workbooks import chosen_sheet

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_STATA_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_R_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def _cells(column: "Series", labels: dict[Any, str] | None) -> list[str]:
    """A single-precision number has only its own digits, so that Stata's 0.1 is 0.1."""
    if column.dtype == "category":  # R's factor
        levels = [Labelled.of(str(each), rank, str(each)) for rank, each in enumerate(column.cat.categories)]
        return [levels[code] if code >= 0 else "" for code in column.cat.codes]
    column = column.astype(str).astype(float) if column.dtype == "f4" else column
    if not labels or labels.keys().isdisjoint(column):
        return list(map(as_cell, column))
    cells = {
        value: Labelled.of(labels.get(value, as_cell(value)), rank, as_cell(value))
        for rank, value in enumerate(sorted(set(column.dropna())))
    }
    return [cells.get(value, "") for value in column]


def _table(frame: "DataFrame", labels: dict[str, dict[Any, str]] | None = None) -> Table:
    columns = (_cells(column, (labels or {}).get(name)) for name, column in frame.items())
    return Table(list(map(str, frame.columns)), zip(*columns, strict=True))


def _stata_dates(counts: "Series", form: str) -> "Series":
    """Stata counts from 1960, in the unit that the column's display format names."""
    import pandas as pd

    if not (unit := re.match(r"%-?(?:t([cCdwmqh])|d)", form)):
        return counts
    if unit[1] not in _STATA_PERIODS_A_YEAR:
        return pd.to_datetime(
            counts.astype(float), unit="ms" if unit[1] in ("c", "C") else "D", origin="1960"
        )
    known, n_periods = counts.dropna().astype(int), _STATA_PERIODS_A_YEAR[unit[1]]
    years, periods = 1960 + known // n_periods, known % n_periods
    if unit[1] == "w":
        return pd.to_datetime({"year": years, "month": 1, "day": 1}) + pd.to_timedelta(7 * periods, "D")
    return pd.to_datetime({"year": years, "month": 1 + periods * 12 // n_periods, "day": 1})


def read_stata(file: File, options: ReadOptions) -> Table:
    pyreadstat = import_extra("pyreadstat", "statistics")
    with parsing(file.name, "a Stata file"):
        content = io.BytesIO(file.read())
        frame, about = pyreadstat.read_dta(
            content, disable_datetime_conversion=True, encoding=options.encoding
        )
        for name, form in about.original_variable_types.items():
            frame[name] = _stata_dates(frame[name], form or "")
        return _table(frame, about.variable_value_labels)


def read_spss(file: File, options: ReadOptions) -> Table:
    pyreadstat = import_extra("pyreadstat", "statistics")
    with parsing(file.name, "an SPSS file"):
        content = io.BytesIO(file.read())
        about = pyreadstat.read_sav(content, metadataonly=True)[1]
        require_room(8 * (about.number_rows or 0) * about.number_columns, file.name)
        content.seek(0)
        frame, about = pyreadstat.read_sav(content, encoding=options.encoding)
        return _table(frame, about.variable_value_labels)


def _r_dates(days: Any, attributes: Any) -> Any:
    import pandas as pd

    return pd.to_datetime(np.ma.filled(np.ma.asarray(days, float), np.nan), unit="D")


def _r_times(seconds: Any, attributes: Any) -> Any:
    """On the clock of their own zone, if they name one."""
    import pandas as pd

    times = pd.to_datetime(np.ma.filled(np.ma.asarray(seconds, float), np.nan), unit="s", utc=True)
    return times.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC")


def read_r(file: File, options: ReadOptions) -> Table:
    """A data frame or a vector of texts. ``sheet`` names one of a workspace's objects."""
    import pandas as pd

    rdata = import_extra("rdata", "statistics")
    is_workspace, classes = file.suffix != ".rds", {"Date": _r_dates, "POSIXct": _r_times}
    content = File(f"{file.name}{_R_COMPRESSIONS.get(file.start(2), '')}", file.opener, file.size).read()
    with parsing(file.name, "an R file that can be read"), warnings.catch_warnings(action="ignore"):
        found = rdata.conversion.convert(
            rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds"),
            rdata.conversion.DEFAULT_CLASS_MAP | classes,
            default_encoding=options.encoding or "utf-8",
        )
    tables = {}
    for name, each in (found if is_workspace else {"": found}).items():
        if isinstance(each, pd.DataFrame) or (isinstance(each, np.ndarray) and each.dtype.kind in "UO"):
            tables[str(name)] = (
                each if isinstance(each, pd.DataFrame) else pd.DataFrame({"text": each.ravel()})
            )
    if not tables:
        raise InputError(f"{file.name} is an R file, but holds no data frame and no vector of texts.")
    if len(tables) > 1 and options.sheet is None:
        raise InputError(
            f"{file.name} holds several tables. Set {options.prefix}sheet to one of: {', '.join(tables)}."
        )
    return _table(
        tables[chosen_sheet(list(tables), options, file.name) if options.sheet else next(iter(tables))]
    )
