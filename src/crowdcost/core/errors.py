"""The one exception that bad input raises."""


class InputError(ValueError):
    """A file, frame or argument cannot be used. The message says why, and what to change."""
