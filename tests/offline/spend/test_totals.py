"""Rows that sum up others are left out, and rows that only look so are not."""

import random

import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.spend.reading import read_spend
from touchline.streamer.settings import Settings


@pytest.mark.parametrize(
    "content",
    [
        "campaign,cost\na,200\nb,100\nTotal,300\n",
        "campaign,cost\nGrand Total,300\na,200\nb,100\n",
        "campaign,cost\na,200\nb,100\nGesamt,350\n",  # with campaigns that are not listed
        "campaign,cost\na,200\nb,100\n,300\n",
        "status,campaign,cost\non,a,200\non,b,100\nSearch total,-,350\n",
        "campaign,cost\na,200.25\nb,99.75\nKokku,300.01\n",
        "campaign,cost\nKokku,300\na,200.25\nb,99.75\n",
        "campaign,clicks,cost\na,30,200\nb,11,100\nKokku,41,300\n",
        "status,campaign,cost\non,a,200\non,b,100\n,Kokku,300\n",
        "status,campaign,cost\non,a,200\non,b,100\nKokku,-,300\nKõik,-,300\n",
        "status,campaign,cost\non,a,300\nSearch total,-,300\nOverall total,-,300\n",
        "campaign,cost\na,150\nb,50\nBrand total,200\nc,100\nOther total,100\nTotal,300\n",
        "campaign,cost\na,150\nb,50\nX,200\nc,70\nd,30\nY,100\nZ,300\n",
        "campaign,ad name,cost\na,,200\na,x,150\na,y,50\nb,,100\nb,x,100\n",
        "day,campaign,cost\n2026-03-01,a,150\n2026-03-01,b,150\nKokku,,300\n",
        "day,campaign,cost\n2026-03-01,a,100\n2026-03-02,a,200\n,a,300\n",
        "day,campaign,cost\n2026-03-01,a,200\n2026-03-01,b,100\nTotal,300\n",
        "day,campaign,cost\n2026-03-01,a,300\n\nMade by,Jane\n" + "Some small print\n" * 300,
        "day,campaign,cost\n2026-03-01,a,300\n,,\nAll figures are estimates,,\nRows,1,n/a\n",
        "Filter,Equals: a\n" * 3000 + "day,campaign,cost\n2026-03-01,a,300\n",
        # None of these has a total.
        "campaign,cost\na,150\nb,150\n",
        "campaign,cost\na,75\nb,75\nc,150\n",
        "campaign,cost\na,100\nb,50\nc,150\n",
        "campaign,clicks,cost\na,9,100\nb,4,50\nTotal Gym,7,150\n",
        "campaign,clicks,cost\na,9,100.25\nb,4,49.75\nc,7,150\n",
        "campaign id,campaign,cost\n1,a,100.25\n2,b,49.75\n3,c,150\n",
        "campaign,tag,cost\na,new,300\n",
        "campaign,cost\nTotal Gym,150\nb,150\n",
        "day,cost\n2026-03-01,100.25\n2026-03-02,49.75\n2026-03-03,150\n",
        "day,campaign,cost\n2026-03-01,a,150\n2026-03-01,,150\n",
        "campaign,budget type,cost\na,Total,100\nb,Daily,100\nc,Daily,100\n",
    ],
    ids=lambda content: content[:70],
)
def test_300_was_spent(sums, content):
    assert sums("channel", content, channel="ads") == {"ads": 300}


def test_a_channel_without_campaigns_is_not_the_total_of_another(sums):
    content = "channel,campaign,cost\nsearch,a,60\nsearch,b,40\ntv,,100\nsearch,,100\n"
    assert sums("channel", content) == {"search": 100, "tv": 100}


@pytest.mark.parametrize(
    "last", ["2026-03-02,b", "2026-03", "2026-03-02,b,lots", ",b,7", "\nb,b,1,200"]
)
def test_a_damaged_last_row_is_no_footer(read, last):
    with pytest.raises(TouchlineError, match=r"line [34]"):
        read(f"day,campaign,cost\n2026-03-01,a,300\n{last}\n", channel="ads")


@pytest.mark.parametrize("cost", ["NaN", "inf", "#DIV/0!"])
def test_a_cost_that_is_no_number_is_named_beside_a_total(read, cost):
    with pytest.raises(TouchlineError, match="line 2: cost is"):
        read(f"campaign,cost\na,{cost}\nb,1\nAll,3\n", channel="ads")


def test_a_workbook_with_a_long_preamble_and_a_footer(tmp_path):
    from xlsxwriter import Workbook

    rows = [["Date Range", "3/1/26 - 3/2/26"], *[["Advertiser", "Kettles"]] * 80, ["Report Fields"]]
    rows += [["Campaign", "Media Cost"], ["a", 1.234], ["b", 2], ["Grand Total:", 3.234], []]
    with Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([*rows, ["Made by", "Jane"]]):
            sheet.write_row(at, 0, row)
    spent = read_spend([tmp_path / "a.xlsx"], Settings())
    assert (spent.rows["cost"].sum(), set(spent.rows["channel"])) == (3_234_000, {"Display"})
    assert (spent.files[0].rows, spent.files[0].totals) == (3, 1)


def report(rng, account):
    """Its text, and the cents that were spent. Totals are of rounded figures, as in real ones."""
    word, cents = rng.choice(["Total", "Summe", "合計", "Kokku"]), 0
    is_flat, in_status = rng.random() < 0.3, rng.random() < 0.5
    above = [rng.random() < 0.5 for _ in range(3)]
    has = [rng.random() < 0.6 for _ in range(3)]

    def group(level, rows, total, day="", campaign=""):
        total += 0 if is_flat else rng.choice([-1, 0, 1])
        label = [word, day, campaign] if in_status or campaign else ["", day or word, ""]
        row = [[*label, "", total]] * has[level]
        return row + rows if above[level] else rows + row

    days = []
    for day in (f"2026-03-{n:02}" for n in range(1, rng.randint(2, 4))):
        campaigns, of_day = [], 0
        for name in rng.sample(["a", "b", "Total Gym", "c"], rng.randint(2, 4)):
            costs = [10_000 if is_flat else rng.randrange(500, 90_000) for _ in range(2)]
            ads = [["on", day, name, f"ad {at}", cost] for at, cost in enumerate(costs)]
            campaigns += group(0, ads, sum(costs), day, name)
            of_day += sum(costs)
        days += group(1, campaigns, of_day, day)
        cents += of_day
    lines = [f"{','.join(row[:4])},{row[4] / 100:.2f}\n" for row in group(2, days, cents)]
    return f"Account ID,{account}\n\nstatus,day,campaign,ad name,cost\n" + "".join(lines), cents


@pytest.mark.parametrize("seed", range(25))
def test_random_reports_in_any_order_give_the_true_sum(read, seed):
    rng = random.Random(seed)
    texts, cents = zip(*(report(rng, account) for account in range(2)), strict=True)
    given = rng.sample([*texts, texts[0]], 3)
    assert sum(row[3] for row in read(*given, channel="ads")) == sum(cents) * 10_000
