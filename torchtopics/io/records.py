"""What every reader of texts yields."""

from typing import NamedTuple


class Record(NamedTuple):
    id: str
    text: str
    label: str | None = None


def with_title(title: str, body: str) -> str:
    """Some collections repeat the title at the start of the body."""
    return body if " ".join(body.split()).startswith(" ".join(title.split())) else f"{title}\n{body}"
