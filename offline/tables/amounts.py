"""Amounts as spreadsheets spell them (1.234,50 or $1,234.50), rewritten as plain numbers."""

import polars as pl

from touchline.offline.tables.conventions import Convention
from touchline.offline.tables.currencies import SYMBOLS
from touchline.streamer.settings import Settings

_GAP = r"[\s'’]"  # noqa: RUF001 (the Swiss thousands mark)
_PLAIN = r"^-?([0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?|0\.[0-9]+)$"  # not 1.234, which may be 1234
_WITH_POINT = rf"^-?(\d*|[1-9]\d{{0,2}}((,\d\d)*(,\d{{3}})+|({_GAP}\d{{3}})+))(\.\d+)?$"
_WITH_COMMA = rf"^-?(\d*|[1-9]\d{{0,2}}((\.\d{{3}})+|({_GAP}\d{{3}})+))(,\d+)?$"


class Amounts:
    """Reads one file's amounts. Any other text is left as it is, for the caller to refuse."""

    def __init__(self, settings: Settings) -> None:
        # Another currency's symbol stays, so that the amount is never added as it is.
        spellings = sorted((settings.currency, *SYMBOLS.get(settings.currency, ())), key=len)
        own = f"(?:{'|'.join(map(pl.escape_regex, reversed(spellings)))})"
        self._own_currency = rf"^{own}\s*|\s*{own}$"
        self._mark = Convention(
            settings.decimal_mark,
            "the mark may set off decimals or thousands; name the decimal mark with "
            "--decimal-mark point or --decimal-mark comma",
        )

    def observe(self, cells: pl.Series) -> None:
        """Learns the decimal mark. One column may settle it for another, so call this first."""
        _, point, comma = self._readings(cells.drop_nulls().unique())
        self._mark.observe({"point": point & ~comma, "comma": comma & ~point})

    def plain(self, cells: pl.Series, delimiter: str) -> pl.Series:
        """Rewrite amounts as plain numbers. Raises Unclear if the decimal mark is in doubt."""
        if (is_plain := cells.str.contains(_PLAIN)).all():
            return cells
        bare, point, comma = self._readings(cells.set(is_plain.fill_null(False), None))
        doubtful = point & comma & bare.str.contains("[.,]")
        # 1.234 has a decimal point, unless semicolons separate the cells and suggest commas.
        expected = delimiter != ";" and not (doubtful & bare.str.contains(",")).any()
        if self._mark.decide(doubtful, "point" if expected else None) == "comma":
            point = point & ~comma
        return pl.select(
            pl.when(point)
            .then(bare.str.replace_all(r"[^\d.-]", ""))
            .when(comma)
            .then(bare.str.replace_all(r"[^\d,-]", "").str.replace(",", ".", literal=True))
            .otherwise(cells)
        ).to_series()

    def _readings(self, cells: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
        bare = cells.str.replace(self._own_currency, "")
        return bare, bare.str.contains(_WITH_POINT), bare.str.contains(_WITH_COMMA)
