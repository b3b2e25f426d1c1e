"""The exceptions and the warning that every layer shares."""


class UserError(Exception):
    """Something the user can mend. The message is one line: the cause, then the way out."""


class Caution(UserWarning):
    """The work goes on, but not quite as it was asked for. The message is one line."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the work that called it."""
