"""The two exceptions that every layer shares."""


class UserError(Exception):
    """Something the user can mend. The message is one line: the cause, then the way out."""


class Cancelled(Exception):
    """Raised from a progress callback to abandon the work that called it."""
