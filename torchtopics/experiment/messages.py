"""A command's notices and errors, on standard error."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from torchtopics.errors import Incomplete, InputError, Interrupted, RankLost


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up each time: the progress bar redirects it


@contextmanager
def plain_messages(level: int = logging.INFO) -> Iterator[None]:
    """Show notices and warnings as plain lines, and end a user's mistake with one message."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the texts' letters
        sys.stdout.reconfigure(errors="replace")
    logger = logging.getLogger("torchtopics")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(level if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    warnings.showwarning = lambda message, *details, **more: logger.warning(f"Warning: {message}")
    try:
        yield
    except (InputError, Incomplete, RankLost, OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Interrupted as stop:
        logger.warning(stop.message)
        sys.exit(128 + stop.signal)
    except KeyboardInterrupt:
        logger.warning("Interrupted.")
        sys.exit(130)
