"""Users' text on a terminal."""


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that none steers the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
