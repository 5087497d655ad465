"""Choices of spelling that hold for a whole file, such as whether the day or month comes first."""

from collections.abc import Mapping

import polars as pl


class Unclear(Exception):
    """A cell that cannot be read safely. The table reader adds the file, line and value."""

    def __init__(self, rows: pl.Series, message: str) -> None:
        super().__init__(message)
        self.index = int(rows.arg_true()[0])


class Convention:
    """One such choice: taken from its setting, else from the cells that read only one way."""

    def __init__(self, setting: str | None, question: str) -> None:
        self._setting = setting
        self._question = question
        self._seen: set[str] = set()

    def observe(self, proofs: Mapping[str, pl.Series]) -> None:
        self._seen.update(choice for choice, rows in proofs.items() if rows.any())

    def decide(self, doubtful: pl.Series, usual: str | None = None) -> str | None:
        """The choice for the `doubtful` rows, if there are any. Raises Unclear."""
        if self._setting or not doubtful.any():
            return self._setting
        if len(self._seen) == 1:
            return next(iter(self._seen))
        if usual and not self._seen:
            return usual
        raise Unclear(doubtful, self._question)
