"""What every reader of texts yields."""

from collections.abc import Mapping
from typing import NamedTuple


class Record(NamedTuple):
    id: str
    text: str
    label: str | None = None
    cells: Mapping[str, str] | None = None  # a table's other columns, by name


def with_title(title: str, body: str) -> str:
    """Some collections repeat the title at the start of the body."""
    return body if " ".join(body.split()).startswith(" ".join(title.split())) else f"{title}\n{body}"
