"""The files of Stata, SPSS and R, as tables of texts. A labelled value is read as its label."""

import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from torchtopics.corpus.metadata.cells import as_cell
from torchtopics.errors import InputError
from torchtopics.io.files import File, import_extra, parsing, require_room
from torchtopics.io.options import ReadOptions
from torchtopics.io.tables.headers import Table
from torchtopics.io.tables.workbooks import chosen_sheet

if TYPE_CHECKING:
    from pandas import DataFrame

_R_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}


def _table(frame: "DataFrame") -> Table:
    """A single-precision number has only its own digits, so that Stata's 0.1 is 0.1."""
    columns = [each.astype(str).astype(float) if each.dtype == "f4" else each for _, each in frame.items()]
    return Table(list(map(str, frame.columns)), zip(*(map(as_cell, each) for each in columns), strict=True))


def read_stata(file: File, options: ReadOptions) -> Table:
    pyreadstat = import_extra("pyreadstat", "statistics")
    with parsing(file.name, "a Stata file"):
        content = io.BytesIO(file.read())
        return _table(pyreadstat.read_dta(content, apply_value_formats=True, encoding=options.encoding)[0])


def read_spss(file: File, options: ReadOptions) -> Table:
    pyreadstat = import_extra("pyreadstat", "statistics")
    with parsing(file.name, "an SPSS file"):
        content = io.BytesIO(file.read())
        about = pyreadstat.read_sav(content, metadataonly=True)[1]
        require_room(8 * (about.number_rows or 0) * about.number_columns, file.name)
        content.seek(0)
        return _table(pyreadstat.read_sav(content, apply_value_formats=True, encoding=options.encoding)[0])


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
