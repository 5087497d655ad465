"""Keeping CSV text from running as a spreadsheet formula, and getting the same text back."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that removing one is always right.
_RISKY = r"(['\s]*[=+\-@]|'*[\t\r])"


def escaped(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^{_RISKY}", "'${1}")


def unescaped(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^'{_RISKY}", "${1}") if cells.str.starts_with("'").any() else cells
