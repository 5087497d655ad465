"""Figures, dates and names as the page writes them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise, takewhile
from math import floor, log10
from operator import eq

NOTHING = "–"
_NAME_LENGTH = 40
_LISTED = 4
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}

Numbers = Sequence[float | None]


def amounts(numbers: Numbers, symbol: str = "", whole_from: float = 1000) -> list[str]:
    """A column, with the same decimals throughout. Costs may be in tiny units."""
    top = max((abs(each) for each in numbers if each), default=0)
    places = 0 if top >= whole_from else min(1 - floor(log10(top)), 6) if 5e-7 < top < 0.01 else 2
    return [_fixed(each, places, symbol) for each in numbers]


def counts(numbers: Numbers) -> list[str]:
    known = [each for each in numbers if each]
    is_whole = max(known, default=0) >= 1000 or all(abs(n - round(n)) < 1e-6 for n in known)
    return [_fixed(each, int(not is_whole)) for each in numbers]


def ratios(numbers: Numbers) -> list[str]:
    return amounts(numbers, whole_from=float("inf"))


def percents(shares: Numbers) -> list[str]:
    return [NOTHING if each is None else f"{each:z.1%}" for each in shares]


def count(number: float) -> str:
    return counts([round(number) if number >= 100 else number])[0]


def ratio(number: float | None) -> str:
    return ratios([number])[0]


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def signed(text: str) -> str:
    return text if text.startswith("−") else f"+{text}"


def _fixed(number: float | None, places: int, symbol: str = "") -> str:
    if number is None:
        return NOTHING
    return f"{'−' * (round(number, places) < 0)}{symbol}{abs(number):,.{places}f}"


@dataclass(frozen=True)
class Money:
    currency: str | None

    @property
    def symbol(self) -> str:
        return _SYMBOLS.get(self.currency, f"{self.currency}\xa0") if self.currency else ""

    @property
    def one(self) -> str:
        return f"{self.symbol}1"

    def __call__(self, number: float) -> str:
        return amounts([number], self.symbol, whole_from=100)[0]

    def column(self, numbers: Numbers) -> list[str]:
        return amounts(numbers, self.symbol)

    def prices(self, numbers: Numbers) -> list[str]:
        """With cents, which one dear row must not round away."""
        return amounts(numbers, self.symbol, whole_from=float("inf"))


def period(first: date | None, last: date | None) -> str:
    start, end = (day and f"{day.day} {day:%b %Y}" for day in (first, last))
    if start and end:
        return start if start == end else f"{start} to {end}"
    return f"from {start}" if start else f"up to {end}" if end else ""


def spoken(model: str) -> str:
    return model.replace("_", " ")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A long name keeps its start, and the words where it parts from the name most like it."""
    ordered = sorted(names)
    parting = dict.fromkeys(ordered, 0)
    for pair in pairwise(ordered):
        shared = sum(takewhile(bool, map(eq, *pair, strict=False)))
        parting |= {name: max(parting[name], shared) for name in pair}
    short = {name: _shortened(name, at) for name, at in parting.items()}
    uses = Counter(short.values())
    return {name: each if uses[each] == 1 else name for name, each in short.items()}


def _shortened(name: str, parting: int) -> str:
    if len(name) <= _NAME_LENGTH:
        return name
    head, start, end = 12, parting - 10, parting + 4
    if start <= head:
        return name[: _NAME_LENGTH - 1].rstrip() + "…"
    # Cut at spaces, where there are any close by.
    start = max(name.find(" ", start, parting - 1) + 1, start)
    end = min(space, end) if (space := name.find(" ", parting + 1)) > 0 else end
    return f"{name[:head].rstrip()} … {name[start:end]}{'…' * (end < len(name))}"


def listed(names: Sequence[str], most: int = _LISTED) -> str:
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def plural(number: float, noun: str) -> str:
    written = count(number)
    return f"{written} {noun}{'s' * (written != '1')}"
