"""The errors and warnings that kernscope raises on purpose."""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class RowOrderWarning(UserWarning):
    """The verdict depends on whether the rows are a series, which their order cannot settle."""
