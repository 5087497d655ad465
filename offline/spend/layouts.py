"""What each ad platform calls its columns, and how its files are known."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from touchline.offline.spend.preamble import read_preamble
from touchline.offline.tables.columns import CURRENCY_IN_HEADER, Column, Holds
from touchline.streamer.formats.platforms import PLATFORMS
from touchline.streamer.formats.reading import plain


class Layout(NamedTuple):
    platform: str
    marks: str = ""  # headers, of which any one proves it. `a + b` needs both
    title: str = "(?!)"  # a pattern for the lines above the header, which also proves it
    date_order: str | None = None  # unless the file's own dates prove the other
    fixes_order: bool = False  # whatever the account's language, so `date_order` does not apply
    is_social: bool = False  # all its spend is, so a file's name is enough to choose a channel


def _listed(names: str) -> tuple[str, ...]:
    return tuple(" ".join(name.split()) for name in names.split(",") if name.strip())


_META_COSTS = """amount spent, ausgegebener betrag, montant dépensé, importe gastado, valor usado,
    valor gasto, importo speso, besteed bedrag, wydana kwota, 消化金額"""
_GOOGLE_CURRENCIES = """currency code, customer.currency_code, währungscode, code de la devise,
    code devise, código de moneda, código da moeda, codice valuta, valutacode, kod waluty,
    通貨コード"""

PLAIN = Layout("")
# The first that fits is taken.
LAYOUTS = (
    Layout(
        "linkedin",
        "start date (in utc), total spent + campaign group name, cost_in_local_currency",
        r"report \(in utc\)",
        "mdy",
        fixes_order=True,
        is_social=True,
    ),
    Layout("campaign_manager", "media cost + advertiser", "^report fields$", "mdy"),
    Layout("meta", f"{_META_COSTS}, date_stop, reporting starts", is_social=True),
    Layout(
        "tiktok",
        """by day, stat_time_day, advertiser_id + spend, clicks (destination), cpc (destination),
        primary status + cost""",
        is_social=True,
    ),
    Layout(
        "microsoft",
        "time period + spend, gregorian date, currency code + spend, account number + spend",
        r"^report name:[\s\S]*^report time:",
        "mdy",
        fixes_order=True,
    ),
    Layout(
        "google",
        f"""{_GOOGLE_CURRENCIES}, cost_micros, metrics.cost_micros, campaign type + cost,
        campaign status + cost""",
    ),
)

_BLANK = ("--", "---", "-", "—", "–")
_GAPS = (*_BLANK, "NA", "N/A", "n/a", "NULL", "null", r"\N")


def _column(name: str, holds: Holds, others: str, absent: tuple[str, ...] = _BLANK) -> Column:
    is_cost = name == "cost"
    return Column(name, holds, is_cost, fallbacks=_listed(others), absent=absent, priced=is_cost)


# A column's other names are tried in turn.
COLUMNS = (
    _column(
        "day",
        Holds.TIME,
        """date, timestamp, segments.date, by day, stat_time_day, time period, gregorian date,
        date_day, tag, datum, jour, día, dia, fecha, data, giorno, dag, dzień, 日, 日付""",
    ),
    _column(
        "week",
        Holds.TIME,
        """segments.week, by week, week start, week starting, week of, week commencing, woche,
        semaine, semana, settimana, tydzień, 週""",
    ),
    _column("week_ending", Holds.TIME, "week end"),
    _column(
        "month",
        Holds.TIME,
        "segments.month, by month, year month, monat, mois, mes, mês, mese, maand, miesiąc, 月",
    ),
    _column("quarter", Holds.TIME, "segments.quarter, quartal, trimestre, kwartaal"),
    _column("year", Holds.TIME, "segments.year, jahr, année, año, ano, anno, jaar"),
    _column(
        "first_day",
        Holds.TIME,
        """reporting starts, date_start, start date (in utc), berichtsstart, berichtsbeginn,
        début des rapports, inicio del informe, início dos relatórios, inizio dei report,
        start rapportage""",
    ),
    _column(
        "last_day",
        Holds.TIME,
        """reporting ends, date_stop, end date (in utc), berichtsende, fin des rapports,
        fin del informe, término dos relatórios, fine dei report, einde rapportage""",
    ),
    _column("channel", Holds.TEXT, "", absent=()),
    _column(
        "campaign",
        Holds.TEXT,
        """campaign name, kampagne, kampagnenname, campagne, nom de la campagne, campaña,
        nombre de la campaña, campanha, nome da campanha, campagna, nome della campagna,
        campagnenaam, kampania, キャンペーン, キャンペーン名""",
    ),
    _column("campaign_id", Holds.TEXT, "kampagnen-id, id de la campaña, id da campanha", _GAPS),
    _column(
        "campaign_type",
        Holds.TEXT,
        """campaign.advertising_channel_type, advertising_channel_type, kampagnentyp,
        type de campagne, tipo de campaña, tipo de campanha, tipo di campagna, campagnetype""",
    ),
    _column(
        "ad_group", Holds.TEXT, "ad set name, ad group name, placement, ad set id, ad group id"
    ),
    _column("ad", Holds.TEXT, "ad name, creative name, ad id"),
    _column("platform", Holds.TEXT, "ad platform", _GAPS),
    _column(
        "account_id",
        Holds.TEXT,
        "customer id, advertiser id, ad account id, account number",
        _GAPS,
    ),
    _column(
        "account",
        Holds.TEXT,
        "account name, customer.descriptive_name, ad account name, advertiser, advertiser name",
    ),
    _column(
        "cost",
        Holds.AMOUNT,
        f"""spend, {_META_COSTS}, total spent, media cost, cost_micros, metrics.cost_micros,
        cost_in_local_currency, total cost, kosten, coût, coste, costo, custo, koszt, 費用""",
    ),
    _column(
        "currency",
        Holds.TEXT,
        f"{_GOOGLE_CURRENCIES}, account_currency, währung, devise, moneda, divisa, moeda, valuta",
        _GAPS,
    ),
)
# In a platform's own report, these are when a campaign runs, and say nothing of its rows.
PLAIN_NAMES = {
    "first_day": ("start date", "start", "from", "period start"),
    "last_day": ("end date", "end", "to", "period end"),
}

_PLATFORM_NAMES = {
    plain(name) + ending: platform
    for platform, known in PLATFORMS.items()
    for name in (platform, *known.sources.split())
    for ending in ("", "ads", "advertising")
}


def layout_of(headers: Sequence[str], title: Sequence[str]) -> Layout:
    names = {plain(CURRENCY_IN_HEADER.sub("", header)) for header in headers}
    above = "\n".join(title).casefold()
    for layout in LAYOUTS if "channel" not in names else ():
        marks = (set(map(plain, mark.split("+"))) for mark in _listed(layout.marks))
        if any(map(names.issuperset, marks)) or (above and re.search(layout.title, above, re.M)):
            return layout
    second = title[1:2]  # below the report's name, Google writes its range
    has_range = "first" in read_preamble(second).dates or list(second) == ["All time"]
    return LAYOUTS[-1] if has_range and "cost" in names and "channel" not in names else PLAIN


def platform_named(name: str) -> str:
    """One spelling for `Facebook Ads` and `meta`."""
    return _PLATFORM_NAMES.get(plain(name), name.casefold())


def platform_in(path: Path) -> str:
    """The platform that a file is named after, if just one."""
    words = re.findall(r"[a-z]+(?:360)?", path.name.casefold())
    found = {_PLATFORM_NAMES[word] for word in words if word in _PLATFORM_NAMES}
    return found.pop() if len(found) == 1 else ""
