"""Failures that reach the user as one message, with no traceback."""


class DygraceError(Exception):
    """A failure whose message names the cause and the mend. The command line exits with 1."""

    exit_status = 1


class InputError(DygraceError, ValueError):
    """The user's files, options or code are at fault. The command line exits with 2."""

    exit_status = 2
