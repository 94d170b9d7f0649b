"""What every reader of texts yields."""

from collections.abc import Mapping
from typing import NamedTuple


class Record(NamedTuple):
    id: str
    text: str
    label: str | None = None
    cells: Mapping[str, str] | None = None  # a table's other columns, by name
