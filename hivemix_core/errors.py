"""The errors that users are meant to read."""


class HivemixError(ValueError):
    """Something about the data, the options or a file stops the job. The message says what."""


class NoRowsError(HivemixError):
    """For a task that reads only some of the files, this is no error."""


class BadValueError(HivemixError):
    """A value that cannot be read. Stages know only its row; the engine knows the file and line."""

    def __init__(self, row: int, column: str | int, problem: str) -> None:
        """`column` is a table column's name, or a position in a line of text counted from 1."""
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def at(self, place: str) -> str:
        return f"{place}, column {self.column!r}: {self.problem}"

    def __str__(self) -> str:
        return self.at(f"row {self.row + 1}")


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
