"""Files that cover the same days: which add up, which replace, and which stop the command."""

from itertools import permutations

import polars as pl
import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.spend.matching import following_campaigns
from touchline.offline.spend.reading import read_spend
from touchline.streamer.settings import Settings


def meta(*rows, account=None, name="Campaign name"):
    """Each row is its first and last day of March, its name and its cost."""
    header = f"Reporting starts,Reporting ends,{name},Amount spent (USD)"
    lines = [f"2026-03-{a:02},2026-03-{b:02},{label},{cost}" for a, b, label, cost in rows]
    if account:
        header, lines = header + ",Account ID", [f"{line},{account}" for line in lines]
    return "\n".join([header, *lines]) + "\n"


FOUR_DAYS = meta((1, 4, "winter", 200), (1, 4, "spring", 100))
OLD = [(1, 1, "a", 10), (1, 1, "b", 5), (2, 2, "a", 3), (2, 2, "b", 1)]
NEW = [(2, 2, "a", 8), (2, 2, "b", 4), (3, 3, "a", 7)]
RENAMED = [(2, 2, "c", 8), (3, 3, "c", 7)]
CASES = {
    "twice": ([FOUR_DAYS, FOUR_DAYS], {"winter": 200, "spring": 100}),
    "by ad": ([FOUR_DAYS, meta((1, 4, "x", 300), name="Ad name")], {"winter": 200, "spring": 100}),
    "finer": (
        [FOUR_DAYS, meta((3, 3, "spring", 50), (4, 4, "spring", 50))],
        {"winter": 200, "spring": 100},
    ),
    "narrowed": (
        [FOUR_DAYS, meta(*((day, day, "spring", 25) for day in (1, 2, 3, 4)))],
        {"winter": 200, "spring": 100},
    ),
    "later": ([meta(*OLD), meta(*NEW)], {"a": 25, "b": 9}),
    "three": ([meta(*OLD), meta(*NEW), meta((3, 3, "a", 9), (4, 4, "a", 1))], {"a": 28, "b": 9}),
    "to date": ([meta((1, 10, "a", 70)), meta((1, 20, "a", 300))], {"a": 300}),
    "renamed": ([meta(*OLD, account=1), meta(*RENAMED, account=1)], {"a": 10, "b": 5, "c": 15}),
    "same figures": (
        [meta((1, 1, "a", 9.37)), meta((1, 1, "c", 9.37), (2, 2, "c", 1))],
        {"c": 10.37},
    ),
    "accounts": ([meta(*OLD, account=1), meta(*OLD, account=2)], {"a": 26, "b": 12}),
    "other campaigns": ([meta(*OLD), meta(*RENAMED)], {"a": 13, "b": 6, "c": 15}),
    "other days": ([meta((1, 1, "a", 1)), meta((2, 2, "a", 1))], {"a": 2}),
    "no days": (["channel,campaign,cost\ntv,a,3\n"] * 2, {"a": 3}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_order_never_matters(sums, name):
    contents, expected = CASES[name]
    for order in permutations(contents):
        assert sums("campaign", *order) == expected


@pytest.mark.parametrize(
    "contents",
    [
        [meta((1, 1, "a", 5)), meta((1, 1, "a", 6))],
        [FOUR_DAYS, meta((1, 4, "x", 120), name="Ad name")],
        [meta((1, 10, "a", 70)), meta((5, 20, "a", 300))],
        [
            meta((1, 1, "a", 5), (1, 1, "b", 6)),
            meta((1, 1, "a", 7), (1, 1, "c", 8), (2, 2, "c", 1)),
        ],
        ["day,channel,cost\n2026-03-01,tv,5\n", "day,channel,cost\n2026-03-01,tv,6\n"],
        ["channel,cost\ntv,5\n", "day,channel,cost\n2026-03-01,tv,6\n"],
    ],
)
def test_what_nothing_settles_names_both_files(read, contents):
    for order in permutations(contents):
        with pytest.raises(TouchlineError, match=r"0\.csv and .*1\.csv may hold the same money"):
            read(*order)


def test_files_named_after_two_platforms_add_up(written):
    paths = [written("date,spend\n2026-03-01,5\n", name) for name in ("fb_march.csv", "TikTok.csv")]
    rows = read_spend([("social", path) for path in paths], Settings()).rows
    assert rows["platform", "cost"].rows() == [("meta", 5_000_000), ("tiktok", 5_000_000)]


def test_each_file_says_how_much_of_it_was_replaced(written):
    paths = [written(meta(*OLD), "a.csv"), written(meta(*NEW), "b.csv")]
    assert [file.replaced for file in read_spend(paths, Settings()).files] == [4_000_000, 0]


def test_guessed_spend_follows_its_campaigns_touches(written):
    path = written(meta(*((1, 1, name, at + 1.5**at) for at, name in enumerate("abcd"))), "a.csv")
    touched = [("fb", "A"), ("Email", "a"), ("Email", "b"), ("Paid Search", "c")]
    touched += [("fb", "d"), ("ig", "d")]
    guessed, named = (read_spend([each], Settings()).rows for each in (path, ("own", path)))
    moved = following_campaigns(guessed, touched).filter(pl.col("channel") != "Paid Social")
    assert moved["campaign", "channel"].rows() == [("a", "fb")]
    assert set(following_campaigns(named, touched)["channel"]) == {"own"}


def google(costs, currency="USD"):
    rows = "".join(f'2026-03-{at + 1:02},Brand,{currency},"{c}"\n' for at, c in enumerate(costs))
    return "Day,Campaign,Currency code,Cost\n" + rows


def test_an_account_with_a_later_day_does_not_replace_another(sums):
    one = google([10, 20, 30, 40])
    with pytest.raises(TouchlineError, match="figures for the same days differ"):
        sums("campaign", one, google([55, 65, 75, 85, 95]))
    assert sums("campaign", one, google([9.9, 19.9, 29.9, 85, 95])) == {"Brand": 239.7}


def test_downloads_in_different_currencies_are_of_different_accounts(sums):
    files = google([10, 20], "EUR"), google([1, 2, 3])
    assert sums("campaign", *files, rates={"EUR": 2}) == {"Brand": 66}


@pytest.mark.parametrize("rest", ["", "Total: Account,--,USD,0.00\n"])
def test_a_download_may_list_nothing(sums, rest):
    assert sums("campaign", google([]) + rest, google([7])) == {"Brand": 7}
    assert sums("campaign", google([]) + rest) == {}


@pytest.mark.parametrize(("currency", "cost"), [("JPY", "1,234"), ("CLP", "1.234")])
def test_a_currency_with_no_decimals_has_only_thousands(sums, currency, cost):
    assert sums("campaign", google([cost, 6], currency), currency=currency) == {"Brand": 1240}


def test_a_campaign_that_a_later_export_hides_keeps_its_spend(sums):
    later = meta((1, 1, "a", 10), (2, 2, "a", 8), (3, 3, "a", 7))
    assert sums("campaign", meta(*OLD), later) == {"a": 25, "b": 6}
    merged = meta((1, 1, "a", 15), (2, 2, "a", 8), (3, 3, "a", 7))  # b is now called a too
    assert sums("campaign", meta(*OLD), merged) == {"a": 30}
