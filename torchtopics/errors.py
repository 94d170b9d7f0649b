"""The exceptions that mean "the input or a setting is wrong", as opposed to a bug."""


class InputError(ValueError):
    """A mistake the user can correct. The command line prints it without a traceback."""


class HoldsCounts(InputError):
    """Text settings were given for data that is counted already."""
