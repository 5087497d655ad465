"""Each platform's download, and the days and the currency that a file gives."""

import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.spend.reading import read_spend
from touchline.streamer.formats.campaigns import Campaign
from touchline.streamer.settings import Settings

DAYS = {"2026-03-01": 200, "2026-03-02": 100}
LINKEDIN = """Campaign Performance Report (in UTC)
"Report Start: March 1, 2026, 12:00 AM"
"Report End: March 2, 2026, 11:59 PM"

Start Date (in UTC)\tCurrency\tCampaign Name\tCampaign Start Date\tTotal Spent
3/1/2026\tUSD\ta\t1/5/2025\t200
3/2/2026\tUSD\ta\t1/5/2025\t100
""".encode("utf-16")
MICROSOFT = """"Report Name: Spend"
"Report Time: 3/1/2026,3/2/2026"

"TimePeriod","CampaignName","CurrencyCode","Spend"
"3/1/2026","a","USD","200.00"
"3/2/2026","a","USD","100.00"
"©2026 Microsoft Corporation. All rights reserved. "
"""
TIKTOK = """Campaign name,Date,Cost,Currency
a,2026-03-01,200,USD
a,2026-03-02,100,USD
Total of 2 results,-,300,USD
"""
MANAGER = """Date/Time Generated,3/15/26 9:00 AM
Date Range,3/1/26 - 3/2/26

Report Fields
Advertiser,Date,Campaign,Media Cost
k,2026-03-01,a,200.00
k,2026-03-02,a,100.00
Grand Total:,---,---,300.00
"""
GOOGLE = """Kampagnenbericht
1. März 2026 - 2. März 2026
Tag;Kampagne;Kampagnentyp;Währungscode;Kosten
01.03.2026;a;Video;USD;200,00
02.03.2026;a;Video;USD;100,00
Gesamt: Konto; --; --;USD;300,00
"""
META = """date_start,date_stop,campaign_name,spend
2026-03-01,2026-03-01,a,200
2026-03-02,2026-03-02,a,100
"""
DOWNLOADS = {
    "linkedin": (LINKEDIN, "Paid Social"),
    "microsoft": (MICROSOFT, "Paid Search"),
    "tiktok": (TIKTOK, "Paid Social"),
    "campaign_manager": (MANAGER, "Display"),
    "google": (GOOGLE, "Paid Video"),
    "meta": (META, "Paid Social"),
}


@pytest.mark.parametrize("platform", DOWNLOADS)
def test_a_download_is_read_as_it_comes(written, sums, platform):
    content, channel = DOWNLOADS[platform]
    assert sums("day", content) == DAYS
    spent = read_spend([written(content, "a.csv")], Settings())
    assert spent.campaigns == [Campaign(platform, "", "a", channel)]


def test_platforms_add_up_and_a_map_is_for_the_files_that_it_fits(sums):
    own = "day,channel,Paid\n2026-03-01,tv,5\n"
    contents = [content for content, _ in DOWNLOADS.values()]
    found = sums("day", *contents, own, column_map={"spend.cost": "Paid"})
    assert found == {"2026-03-01": 1205, "2026-03-02": 600}


def test_a_platform_that_fixes_the_order_of_dates_keeps_it(sums):
    assert sums("day", LINKEDIN, date_order="dmy") == DAYS


@pytest.mark.parametrize(
    ("header", "cell", "first", "last"),
    [
        ("Week", "2026-03-02", "03-02", "03-08"),
        ("Week", "2026-02-09", "02-10", "02-15"),
        ("Week", "2026-W10", "03-02", "03-08"),
        ("Week ending", "2026-03-08", "03-02", "03-08"),
        ("Week", "2026-03-02 - 2026-03-04", "03-02", "03-04"),
        ("Month", "March 2026", "03-01", "03-31"),
        ("Mês", "fevereiro de 2026", "02-10", "02-28"),
        ("Month", "2026-04-01", "04-01", "04-20"),
        ("Month,Year", "3,2026", "03-01", "03-31"),
        ("Date", "2026-03", "03-01", "03-31"),
        ("Quarter", "Q2 2026", "04-01", "04-20"),
        ("Year", "2026", "02-10", "04-20"),
        ("Kuupäev", "2026-03-05", "03-05", "03-05"),
        ("Start date,End date", "2026-03-05,2026-03-06", "03-05", "03-06"),
        ("Created", "2025-03-05", "02-10", "04-20"),
    ],
)
def test_a_row_covers_its_period_within_the_reports_range(read, header, cell, first, last):
    rows = read(f"Period: 10 Feb 2026 to 20 Apr 2026\n{header},channel,spend\n{cell},tv,70\n")
    assert (str(rows[0][0]), str(rows[-1][0])) == (f"2026-{first}", f"2026-{last}")
    assert sum(row[3] for row in rows) == 70_000_000


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("channel,cost,Valuuta\ntv,10,EUR\n", {}),
        ("channel,cost,currency\ntv,€10,EUR\n", {}),
        ("Currency: EUR\nchannel,cost\ntv,10\n", {}),
        ("channel,Cost (€)\ntv,10\n", {}),
        ("channel,paid_eur\ntv,10\n", {"column_map": {"spend.cost": "paid_eur"}}),
        ('channel,cost\ntv,"R$ 20,00"\n', {"currency": "BRL"}),
    ],
)
def test_a_currency_is_found_wherever_it_is_written(sums, content, settings):
    assert sums("channel", content, rates={"EUR": 2}, **settings) == {"tv": 20}


def test_dates_that_may_be_the_days_are_not_passed_over(read):
    with pytest.raises(TouchlineError, match="dates in 'Booked' and 'Aired'"):
        read("Booked,Aired,channel,cost\n2026-03-01,2026-03-09,tv,1\n")


def test_a_source_keeps_some_rows_of_a_report_with_a_total(written):
    path = written("Name,Land,Paid\na,DE,200.25\nb,FR,99.5\nKokku,,299.75\n", "a.csv")
    source = {
        "files": str(path),
        "format": "spend",
        "columns": {"campaign": "Name", "cost": "Paid"},
        "constants": {"platform": "Bing Ads", "day": "2026-03-01"},
        "drop": {"Land": "FR"},
    }
    spent = read_spend([path], Settings(sources={"de": source}))
    found = spent.rows["platform", "account", "channel", "cost"].rows()
    assert found == [("microsoft", "de", "Paid Search", 200_250_000)]
    assert (spent.files[0].rows, spent.files[0].totals, spent.files[0].dropped) == (3, 1, 1)


def test_what_the_first_release_made_of_a_file_is_cleared(written):
    content = "Bericht\n1. Feb. 2026 - 2. März 2026\nMonat,Kampagne,Kosten\nMärz 2026,a,30\n"
    given = [("ads", written(content, "a.csv"))]
    cleared = read_spend(given, Settings(column_map={"spend.cost": "Kosten"})).cleared
    assert (cleared["day"].n_unique(), set(cleared["campaign", "cost"].rows())) == (30, {("", 0)})
    assert read_spend(given, Settings()).cleared.is_empty()  # which it could not read
