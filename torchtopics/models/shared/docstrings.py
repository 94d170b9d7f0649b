"""So that ``help(LDA)`` shows every setting, those that all models share included."""

import inspect
import re

_HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^\S.*\n(?: .*\n)*", re.MULTILINE)


def _sections(kind: type) -> tuple[str, dict[str, str]]:
    """The introduction of a NumPy-style docstring, and its sections."""
    introduction, *rest = _HEADING.split(inspect.cleandoc(kind.__doc__ or "") + "\n")
    return introduction, {
        name: body.strip("\n") + "\n" for name, body in zip(rest[::2], rest[1::2], strict=True)
    }


def with_shared_entries(kind: type, base: type) -> str | None:
    """The class's docstring, with the base's parameters and attributes."""
    if not kind.__doc__:  # as under python -OO
        return None
    (introduction, own), (_, shared) = _sections(kind), _sections(base)
    parameters = _ENTRY.findall(shared["Parameters"])
    sections = {
        "Parameters": "".join([*parameters[:1], own.pop("Parameters", ""), *parameters[1:]]),
        "Attributes": shared["Attributes"] + own.pop("Attributes", ""),
    }
    parts = (f"{name}\n{'-' * len(name)}\n{body}" for name, body in (sections | own).items())
    return "\n".join([introduction.rstrip() + "\n", *parts])
