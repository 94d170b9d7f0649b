"""A hash of the kernels' sources, by which their compiled code and their checks are remembered."""

import hashlib
from pathlib import Path

# Kernels include helpers and constants from all over `ops`, and from nowhere else.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
STAMP = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:12]
