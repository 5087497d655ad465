"""What the lines above a report's header say of it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from touchline.offline.tables.currencies import SYMBOLS
from touchline.offline.tables.months import MONTHS

_MONTH = rf"(?:{'|'.join(sorted(MONTHS, key=len, reverse=True))})\.?"
_DATE = re.compile(
    rf"""\b{_MONTH}\ \d\d?,?\ \d{{4}}
    | (?<!\d)\d\d?(?:\.|er|º)?[ -](?:de\ )?{_MONTH},?[ -](?:de\ )?\d{{4}}
    | (?<![\d.])(?:\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:\d{{4}}|\d\d))(?!\d)
    | \d{{4}}[年년]\ ?\d\d?[月월]\ ?\d\d?[日일]""",
    re.VERBOSE | re.IGNORECASE,
)
# What a line's one date is, by the words before it.
_LABELS = {
    "made": r"generated|created|exported|downloaded",
    "first": r"^(report start|start date|from)\W*$",
    "last": r"^(report end|end date|to)\W*$",
    "only": r"^(report time|date range|period)?\W*$",
}
_ACCOUNT = re.compile(r"(?i)(?:account|customer) (?:id|number)\W+([\w-]+)\W*")
_CURRENCY = re.compile(r"(?i:currency|amounts? in|währung|devise|moneda|moeda)\b.*\b([A-Z]{3})\b")


class Written(NamedTuple):
    line: int
    text: str


class Preamble(NamedTuple):
    dates: dict[str, Written]  # `first`, `last` and `made`, where they are given
    account_id: str
    currency: str | None


def read_preamble(title: Sequence[str]) -> Preamble:
    dates: dict[str, Written] = {}
    account, currency = "", None
    for line, whole in enumerate(title, 1):
        text = " ".join(whole[:1000].split())
        found = [Written(line, each) for each in _DATE.findall(text)]
        label = text.partition(found[0].text)[0].casefold() if found else ""
        meaning = next((name for name, words in _LABELS.items() if re.search(words, label)), None)
        # A report's name may hold dates too, so a later line that is labelled has the last word.
        if len(found) == 2 and meaning != "made" and (meaning or "first" not in dates):
            dates |= {"first": found[0], "last": found[1]}
        elif len(found) == 1 and meaning == "only":
            dates = {"first": found[0], "last": found[0]} | dates
        elif len(found) == 1 and meaning:
            dates[meaning] = found[0]
        if named := _ACCOUNT.fullmatch(text):
            account = named[1]
        if (code := _CURRENCY.search(text)) and code[1] in SYMBOLS:
            currency = code[1]
    return Preamble(dates, account, currency)
