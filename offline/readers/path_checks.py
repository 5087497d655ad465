"""Money that a path table's other columns show to be doubled or left out."""

import logging
import re
from collections.abc import Collection, Mapping

import polars as pl

from touchline.models.errors import TouchlineError
from touchline.offline.readers.path_columns import NULLS, VALUE
from touchline.offline.tables.columns import CURRENCY_IN_HEADER

log = logging.getLogger(__name__)

_LIKE_AMOUNT = re.compile(r"(?i)value|revenue|sales|amount|null|no[nt]?[\W_]*conver")
_LIKE_KIND = re.compile(r"(?i)path.?type|level|dimension|granularity")
_MOST_COPIES = 10
_CHANCE_BELOW = 10  # so few conversions, with no value, may be equal in two groups by chance


def require_one_copy(name: str, table: pl.DataFrame, cells: pl.Series, header: str) -> None:
    """Paths by channel and by campaign, in one file, are the same conversions twice.

    `cells` is another column. Raises TouchlineError if its groups have equal totals.
    """
    if cells.dtype != pl.String or cells.head(1000).n_unique() > _MOST_COPIES:
        return
    if cells.str.contains(r"^\W*\d").any():  # a measure or a date
        return
    sums = table.group_by(cells.alias("kind"), maintain_order=True).agg(
        pl.col("conversions", "value", "nulls").sum(), rows=pl.len()
    )
    first = sums.row(0, named=True)
    equal = [pl.col(each).is_close(first[each], rel_tol=1e-6) for each in sums.columns[1:-1]]
    if (
        not 1 < sums.height <= _MOST_COPIES
        or not sums.select(pl.all_horizontal(equal).all()).item()
    ):
        return
    # An id sets apart rows that may well be alike.
    is_telling = max(first["rows"], first["conversions"]) > 1 and (
        first["value"] or first["conversions"] >= _CHANCE_BELOW
    )
    if first["conversions"] and (is_telling or _LIKE_KIND.search(header)):
        kinds = " and ".join(map(repr, sums["kind"].head(2)))
        raise TouchlineError(
            f"{name} seems to hold the same conversions {sums.height} times: the rows whose "
            f"{header} is {kinds} have equal totals. Keep one kind, by describing the file in "
            f'touchline.toml with keep = {{ "{header}" = "{sums["kind"][-1]}" }}; "*" keeps all'
        )


def name_unread(name: str, headers: Mapping[str, str], used: Collection[str]) -> None:
    """While value or nulls are lacking, any other column may hold them, in any language."""
    lacking = [each for each in (VALUE, NULLS) if each not in used]
    read = {headers.get(each) for each in used}
    unread = [header for header in headers.values() if header not in read]
    if named := [each for each in unread if lacking or _LIKE_AMOUNT.search(each)]:
        listed = ", ".join(repr(header[:40]) for header in named[:30])
        fix = " or ".join(f"--map {each}=COLUMN" for each in lacking or [VALUE, NULLS])
        log.warning("%s: no use is made of %s. To read one, give %s", name, listed, fix)


def name_other_currency(name: str, header: str, currency: str) -> None:
    if (written := CURRENCY_IN_HEADER.search(header)) and written[1].upper() != currency:
        log.warning("%s: %r is not converted, though `currency` is %s", name, header, currency)
