"""The exception that means "the input or a setting is wrong", as opposed to a bug."""


class InputError(ValueError):
    """A mistake the user can correct. The command line prints it without a traceback."""
