"""The exceptions that end a command with a message, as opposed to a bug's traceback; and a warning."""


class InputError(ValueError):
    """A mistake the user can correct. The command line prints it without a traceback."""


class RankLost(RuntimeError):
    """Another rank died or stopped answering."""


class Interrupted(BaseException):
    """A signal stopped the command, which has saved its work."""

    def __init__(self, signal: int, message: str) -> None:
        super().__init__(signal, message)
        self.signal, self.message = signal, message


class MachineWarning(UserWarning):
    """About where or how fast the work is done. It has no bearing on the findings."""


class Incomplete(RuntimeError):
    """The command has written its results, but they lack a part of its input."""
