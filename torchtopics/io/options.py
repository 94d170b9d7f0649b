"""What a user says about a file. It wins over the file's suffix, which wins over its content."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from torchtopics.corpus.metadata.columns import Columns
from torchtopics.errors import InputError
from torchtopics.io.files import File

NONE = "none"  # as a delimiter, a table of one column; as a quote, cells that are taken as they stand
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "bar": "|", "space": " "}
_QUOTES = {"double": '"', "single": "'"}
# A fit that was stopped before format 7 resumes on the documents that it then found in its files.
AS_BEFORE_7 = ContextVar("as_before_7", default=False)


@dataclass(frozen=True)
class ReadOptions:
    """Those that are None are found from the file."""

    format: str | None = None
    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    header: int | None = None  # a row's number, from 1; or False
    sheet: str | int | Sequence[str | int] | None = None
    stream: bool = False  # never hold a large file whole
    for_queries: bool = False
    as_before_7: bool = field(default_factory=AS_BEFORE_7.get)

    def __post_init__(self) -> None:
        if self.format is not None:
            object.__setattr__(self, "format", str(self.format).lower())
        for name, names in ("delimiter", _DELIMITERS), ("quote", _QUOTES):
            object.__setattr__(self, name, self._character(name, names))
        if self.delimiter == self.quote and self.quote not in (None, NONE):
            raise InputError(f"{self.prefix}delimiter and {self.prefix}quote must differ.")
        if not isinstance(self.header, bool | None) and not (
            isinstance(self.header, int) and self.header > 0
        ):
            raise InputError(
                f"{self.prefix}header must be a row's number, where the first row is 1, or false if the "
                f"table has none; not {self.header!r}."
            )

    def _character(self, name: str, names: dict[str, str]) -> str | None:
        given = getattr(self, name)
        if given is None:
            return None
        if given is False or str(given).lower() in ("", NONE):
            return NONE
        character = names.get(str(given).lower(), str(given))
        if len(character) != 1 or character in "\r\n":
            raise InputError(
                f"{self.prefix}{name} must be one character, {', '.join(names)} or none; not {given!r}."
            )
        return character

    def streams(self, file: File) -> bool:
        return self.stream and (self.as_before_7 or not file.is_small)

    @property
    def prefix(self) -> str:
        """Of these options' names."""
        return "query_" if self.for_queries else ""

    @property
    def table_options(self) -> list[str]:
        """Those that are set, of the options that only a table has."""
        columns = {f"{role}_column": value for role, value in vars(self.columns).items()}
        others = {name: getattr(self, name) for name in ("delimiter", "quote", "header", "sheet")}
        return [name for name, value in (columns | others).items() if value is not None]

    def allow(self, usable: tuple[str, ...], name: str, kind: str) -> None:
        if unused := [self.prefix + option for option in self.table_options if option not in usable]:
            raise InputError(f"{name} is read as format={kind}, so {', '.join(unused)} would do nothing.")
