"""The files of Stata, SPSS and R, as tables of texts. A labelled value is read as its label."""

import codecs
import io
import re
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from torchtopics.corpus.metadata.arrow import LABELLED
from torchtopics.corpus.metadata.cells import as_cell
from torchtopics.corpus.strings import string_array
from torchtopics.errors import InputError
from torchtopics.io.files import File, import_extra, parsing, require_room
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.table import Table
from torchtopics.io.tables.workbooks import chosen_sheet
from torchtopics.io.text import ENCODING_ADVICE

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_STATA_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}
_R_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def _labelled(places: Any, labels: Iterable[str], numbers: Iterable[str]) -> pa.Array:
    """The place -1 is that of a missing value."""
    levels = pa.array(
        [(label, rank, number) for rank, (label, number) in enumerate(zip(labels, numbers, strict=True))],
        LABELLED,
    )
    return levels.take(pa.array(np.asarray(places), mask=np.asarray(places) < 0))


def _cells(column: "Series", labels: dict[Any, str] | None) -> pa.Array:
    """A single-precision number has only its own digits, so that Stata's 0.1 is 0.1."""
    if column.dtype == "category":  # R's factor
        levels = list(map(str, column.cat.categories))
        return _labelled(column.cat.codes, levels, levels)
    column = column.astype(str).astype(float) if column.dtype == "f4" else column
    if not labels or labels.keys().isdisjoint(column):
        return string_array(list(map(as_cell, column)))
    places, values = column.factorize(sort=True)
    return _labelled(places, (labels.get(value, as_cell(value)) for value in values), map(as_cell, values))


def _table(name: str, frame: "DataFrame", labels: dict[str, dict[Any, str]] | None = None) -> Table:
    part = [_cells(column, (labels or {}).get(key)) for key, column in frame.items()]
    return Table.of_parts(name, list(map(str, frame.columns)), [part])


def _for_iconv(encoding: str | None) -> str | None:
    """Python's names, such as latin-1, as the library that reads these files knows them."""
    try:
        name = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"encoding={encoding} is not known. {ENCODING_ADVICE}") from None
    return name and _ICONV_NAMES.get(name, name.replace("iso8859", "iso-8859").replace("euc_", "euc-"))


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
            content, disable_datetime_conversion=True, encoding=_for_iconv(options.encoding)
        )
        for name, form in about.original_variable_types.items():
            frame[name] = _stata_dates(frame[name], form or "")
        return _table(file.name, frame, about.variable_value_labels)


def read_spss(file: File, options: ReadOptions) -> Table:
    pyreadstat = import_extra("pyreadstat", "statistics")
    with parsing(file.name, "an SPSS file"):
        content = io.BytesIO(file.read())
        about = pyreadstat.read_sav(content, metadataonly=True, encoding=_for_iconv(options.encoding))[1]
        require_room(8 * (about.number_rows or 0) * about.number_columns, file.name)
        content.seek(0)
        frame, about = pyreadstat.read_sav(content, encoding=_for_iconv(options.encoding))
        return _table(file.name, frame, about.variable_value_labels)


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
        file.name,
        tables[
            chosen_sheet(list(tables), options.sheet, file.name, options.prefix)
            if options.sheet
            else next(iter(tables))
        ],
    )
