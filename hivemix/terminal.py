"""Text from the data, on its way to a terminal."""


def printable(text: str) -> str:
    """Names come from the data, and must not send control codes to a terminal."""
    return text if text.isprintable() else repr(text)
