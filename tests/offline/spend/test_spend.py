"""Spend files as they are typed, and as Google Ads and Meta hand them out."""

import random
from datetime import date, timedelta

import pytest

from touchline.models.errors import TouchlineError

FIRST, SECOND, THIRD = (date(2026, 3, day) for day in (1, 2, 3))
PLAIN = "day,channel,campaign,cost\n2026-03-01,NA,007,1.5\n2026-03-01,NA,007,2\n2026-03-02,tv,,9\n"
PLAIN_ROWS = [(FIRST, "NA", "007", 3_500_000), (SECOND, "tv", "", 9_000_000)]
GOOGLE = """Campaign report
"March 1, 2026 - March 3, 2026"
Day|Campaign|Currency code|Cost|Cost / conv.
2026-03-01|Total: brand|USD|"2,447.00"|1.00
2026-03-02|shoes|USD| --| --
Total: Campaigns| --|USD|"2,447.00"|1.00
2026-03-01| --|USD|"2,447.00"|1.00
Total: Account| --|USD|"2,447.00"|1.00
"""
META = """Reporting starts,Reporting ends,Campaign name,Amount spent (SEK)
2026-03-01,2026-03-03,,100
2026-03-01,2026-03-03,spring,100
"""


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "Spend\n" + PLAIN.replace("day", "Date").replace("cost", "Spend (USD)"),
        PLAIN.replace(",", ";").replace(".", ",").replace("2026-03-02", "02.03.2026"),
        PLAIN.replace("2026-03-0", "2026030"),
        PLAIN + "Total,,,12.5\n",
        PLAIN + ",Total,,12.5\n",
    ],
)
def test_a_plain_table_is_summed_by_key(read, content):
    assert read(content) == PLAIN_ROWS


def test_a_time_falls_on_the_day_of_the_timezone_setting(read):
    content = "timestamp,channel,cost\n2026-03-02T01:00:00Z,a,1\n2026-03-02,b,1\n"
    assert [row[0] for row in read(content, timezone="America/New_York")] == [FIRST, SECOND]


@pytest.mark.parametrize(("mark", "encoding"), [(",", "utf-8"), ("\t", "utf-16")])
def test_google_ads(read, mark, encoding):
    content = GOOGLE.replace("|", mark).encode(encoding)
    assert read(content) == [
        (FIRST, "Paid Search", "Total: brand", 2_447_000_000),
        (SECOND, "Paid Search", "shoes", 0),
    ]
    assert {row[1] for row in read(content, channel="google")} == {"google"}


def test_google_ads_with_no_day_column_takes_its_date_range(read):
    content = (
        'Campaign report\n"March 1, 2026 - March 2, 2026"\nCampaign,Campaign type,Cost\n'
        "a,Performance Max,3.00\nb,Video,1.00\nTotal: Search, --,0.00\nTotal: Account, --,4.00\n"
    )
    shares = [("Cross-network", "a", 1_500_000), ("Paid Video", "b", 500_000)]
    assert read(content) == [(day, *share) for day in (FIRST, SECOND) for share in shares]


def test_google_ads_micros(read):
    content = "segments.date,campaign.name,metrics.cost_micros\n2026-03-01,a,1234567891\n"
    assert read(content) == [(FIRST, "Paid Search", "a", 1_234_567_891)]


def test_meta(read):
    assert read(META, rates={"SEK": 0.1}) == [
        (FIRST, "Paid Social", "spring", 3_333_334),
        (SECOND, "Paid Social", "spring", 3_333_333),
        (THIRD, "Paid Social", "spring", 3_333_333),
    ]
    daily = META.replace("\n2", "\n2026-03-02,2").replace("Reporting s", "Day,Reporting s")
    assert read(daily, currency="SEK") == [(SECOND, "Paid Social", "spring", 100_000_000)]


def test_spreading_keeps_every_millionth(read):
    rng = random.Random(0)
    spans = {f"c{at}": (rng.randrange(40), rng.randrange(10**13)) for at in range(100)}
    lines = [
        f"{FIRST},{FIRST + timedelta(days)},{name},{cost // 10**6}.{cost % 10**6:06}\n"
        for name, (days, cost) in spans.items()
    ]
    rows = read(META.splitlines(True)[0] + "".join(lines), currency="SEK")
    for name, (days, cost) in spans.items():
        shares = [row[3] for row in rows if row[2] == name]
        assert (len(shares), sum(shares)) == (days + 1, cost)
        assert max(shares) - min(shares) <= 1


def test_the_map_is_shared_with_the_events(read):
    events_map = {"user_id": "cookie", "channel": "source"}
    assert read(PLAIN, column_map=events_map) == PLAIN_ROWS
    assert read(PLAIN.replace("channel", "source"), column_map=events_map) == PLAIN_ROWS
    own = {"day": "Tag", "spend.cost": "Kosten"}
    assert read(PLAIN.replace("day", "Tag").replace("cost", "Kosten"), column_map=own) == PLAIN_ROWS
    with pytest.raises(TouchlineError, match="no column named 'Tag'"):
        read(PLAIN, column_map=own)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (META, "line 3: currency is 'SEK'.*rates"),
        ("channel,cost,currency\na,1,usd\nb,1,eur\n", "line 3: currency is 'EUR'"),
        (META.replace("03-03", "02-03"), "line 3: last_day is '2026-02-03'"),
        ("day,campaign,cost\n2026-03-01,a,1\n", "names no channel.*--spend CHANNEL="),
        (PLAIN + "2026-03-03,,,1\n", "line 5: channel is empty"),
        (PLAIN + ",tv,,1\n", "line 5: day is empty"),
        (PLAIN + "46082,tv,,1\n", "line 5: day is '46082'"),
        (PLAIN + "03/04/2026,tv,,1\n", "line 5.*--date-order"),
        (PLAIN + "2026-03-03,tv,,-1\n", "line 5: cost is '-1'"),
        (PLAIN + "2026-03-03,tv,,NaN\n", "line 5: cost is 'NaN'"),
        (PLAIN + "2026-03-03,(baseline),,1\n", "reserves that name"),
        ("channel,cost\n" + "a,1e12\n" * 10, "over 1e12"),
        ("channel,cost\n", "no rows"),
    ],
)
def test_what_cannot_be_counted_is_named(read, content, cause):
    with pytest.raises(TouchlineError, match=cause):
        read(content)
