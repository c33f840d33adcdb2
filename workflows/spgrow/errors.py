"""The failures that users see as a message instead of a traceback."""


class SpgrowError(Exception):
    """The work cannot go on, for a reason that the message explains. Exit status 1."""


class InputError(SpgrowError, ValueError):
    """A study file, a table or an argument is wrong. Exit status 2."""
