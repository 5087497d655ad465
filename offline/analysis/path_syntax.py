"""What stands between a path's channels: a separator, an arrow, or the commas of an array."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from touchline.models.errors import TouchlineError, UsageError
from touchline.models.journeys import Categories
from touchline.offline.analysis.path_pieces import Pieces

SEPARATOR = ">"
_TYPED_ARROW = r"(?:[-=]+|[–—])>"
_DRAWN_ARROW = r"[→⇒⇨⟶⟹➔➜➝➞➡▶►»⮕]\uFE0F?|-*&gt;"
_OTHER_SEPARATORS = (">", ",", ";", "|", "\t", " / ")

# Arrays as JSON, Python, numpy, R, Postgres and Spark print them.
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_BARE = r"""[^\s"',\[\]{}](?:[^",\[\]{}]*[^\s",\[\]{}])?"""
_ITEM = f"{_QUOTED}|{_BARE}"
_ITEMS = rf"\s*(?:(?:(?:{_QUOTED})\s*,?|{_BARE}\s*,)\s*)*(?:{_BARE}\s*)?"
_ARRAY = rf"""^\s*(?:\[{_ITEMS}\]|\{{{_ITEMS}\}}|c?\((?:\s*(?:{_QUOTED})\s*,?)+\))\s*$"""
_OPENS = r"^\s*(?:[\[{]|c?\()"
_OPENS_QUOTE = rf"""{_OPENS}\s*["']"""
_NO_ITEM = ("null", "NULL", "None", "nan", "NA")


def cut_paths(paths: pl.Series, separator: str, literal: bool) -> Pieces:
    """With `literal`, only the separator separates. Raises TouchlineError."""
    if not separator:
        raise UsageError("the separator is empty; give the text between a path's channels")
    separator = separator.strip() or separator
    pieces = Pieces.cut(paths, separator)
    if literal:
        return pieces
    # Looking among the distinct pieces first spares most tables a search of every row.
    texts = pl.Series(pieces.text.names, dtype=pl.String)
    if texts.str.contains(_OPENS).any() and (arrays := _arrays(paths, separator)):
        return arrays
    if separator == SEPARATOR and (arrows := _arrows(paths, texts, pieces)):
        return Pieces.cut(paths.str.replace_all(arrows, SEPARATOR), SEPARATOR)
    if (pieces.lengths <= 1).all():
        _require_no_other_separator(texts.filter(texts != ""), separator)
    return pieces


def _arrows(paths: pl.Series, texts: pl.Series, pieces: Pieces) -> str:
    """A pattern for the arrows that separate. Beside `>`, a drawn one may be part of a name."""
    found = []
    if texts.str.contains(r"[-=–—]$").any() and paths.str.contains(_TYPED_ARROW).any():
        found.append(_TYPED_ARROW)
    if len(drawn := texts.filter(texts.str.contains(_DRAWN_ARROW))):
        sides = drawn.str.replace_all(_DRAWN_ARROW, SEPARATOR).str.split(SEPARATOR).explode()
        if (pieces.lengths <= 1).all() or sides.str.strip_chars().is_in(texts.implode()).all():
            found.append(_DRAWN_ARROW)
    return "|".join(found)


def _arrays(paths: pl.Series, separator: str) -> Pieces | None:
    is_array, has_quote = paths.str.contains(_ARRAY), paths.str.contains(_OPENS_QUOTE)
    if len(broken := paths.filter(has_quote & ~is_array)):
        raise TouchlineError(
            f"the path {broken[0][:80]!r} begins as an array, but is not a whole one; export it "
            "again, or give --literal if that is a name"
        )
    # One `[Brand]` among other paths is a name.
    has_several = has_quote | paths.str.contains(",", literal=True)
    if not (is_array & has_several).any() and not (is_array | (paths == "")).all():
        return None
    inside = paths.str.replace_all(rf"{_OPENS}|[\]}})]\s*$", "").str.extract_all(_ITEM)
    plain = paths.str.split(separator)
    pieces = Pieces.of(
        pl.select(
            pl.when(~is_array).then(plain).when(inside.list.len() > 0).then(inside).otherwise([""])
        ).to_series()
    )
    for text in pieces.text.names:
        if f" {separator} " in text and not re.fullmatch(_QUOTED, text):  # `[a > b]`
            return Pieces.cut(paths.str.strip_chars("[]{} "), separator)
    names = [_unquoted(item).strip() for item in pieces.text.names]
    return replace(pieces, text=Categories(pieces.text.codes, names))


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item):
        return "" if item in _NO_ITEM else item
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            text: str = json.loads(item) if item[0] == '"' else ast.literal_eval(item)
            return text.encode(errors="replace").decode()  # half a surrogate pair is no text
    return item[1:-1]


def _require_no_other_separator(names: pl.Series, separator: str) -> None:
    """Read with the wrong separator, each path would pass for a channel of its own."""
    for other in _OTHER_SEPARATORS if separator == SEPARATOR else [SEPARATOR]:
        joined = names.filter(names.str.contains(other, literal=True))
        if 2 * len(joined) >= len(names) > 0:
            raise TouchlineError(
                f"no path has {separator!r} between channels, but {joined[0][:80]!r} has "
                f"{other!r}; if that separates them, give --sep '{other}', or else --literal"
            )
