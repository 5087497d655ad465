"""What the figures are made of, and what `check` found wrong with it."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from touchline.offline.report import terms
from touchline.offline.report.page import Section, Tile
from touchline.offline.report.ranking import Ranking
from touchline.offline.report.wording import count, listed, percent, plural
from touchline.streamer.events.event import BASELINE

if TYPE_CHECKING:
    from touchline.offline.analysis.findings import Findings

_SHARES = {
    "orders_without_touch": ("Unmatched orders", "have no touch"),
    "spend_without_visits": ("Unmatched spend", "has no visits"),
    "paid_visits_without_spend": ("Unmatched visits", "are paid, with no spend"),
}
# A finding may quote ids and rows. So only these are shown whole, as they name none,
_WHOLE = {
    *_SHARES,
    *("spend_of_unseen_campaigns", "visits_of_unknown_campaigns"),
    *("channels_of_conversions", "missing_days"),
}
# and these without the examples after their last colon, by the number of parts that come before.
# Any other is only counted.
_WITH_EXAMPLES = {"orders_in_one_source": 1, "values_differ": 1, "skipped_orders": 2}
_MOST_FINDINGS = 6


def data_state(findings: Findings, ranking: Ranking) -> Section:
    summary, check, money = findings.summary, findings.check or {}, ranking.money
    journeys = plural(sum(summary["journeys"].values()), "journey")
    tiles = [Tile("Conversions", count(summary["conversions"]), f"from {journeys}")]
    tiles += [Tile("Sales", money(summary["value"]), "their value")] * ranking.has_value
    paid = f"in {plural(len(ranking.paid), 'channel')}"
    tiles += [Tile("Spend", money(ranking.spend), paid)] * bool(ranking.paid)
    tiles += [
        Tile(name, f"{share:.1%}", lack)
        for key, (name, lack) in _SHARES.items()
        if (share := check.get(key, {}).get("share")) is not None
    ]
    words = (
        "A conversion is an order or another goal, a touch is an ad seen or a visit, and a "
        "journey is one person's touches up to a conversion or a long silence."
    )
    points = [*_uncredited(ranking), *_left_out(summary, ranking), *_found(check)]
    return Section("The state of the data", words, points=points, tiles=tiles)


def _uncredited(ranking: Ranking) -> Iterator[str]:
    shares = {why: ranking.share_of(name, ranking.lead) for name, why in terms.NOT_CHANNELS.items()}
    if parts := [f"{percent(share)} {why}" for why, share in shares.items() if share]:
        about = "an estimated " * bool(ranking.share_of(BASELINE, ranking.lead))
        yield f"Of all conversions, {about}{listed(parts)}."


def _left_out(summary: dict[str, Any], ranking: Ranking) -> Iterator[str]:
    if rejected := summary.get("events", {}).get("rejected"):
        yield f"Left out: {rejected:,} of the input records could not be used."
    if summary.get("lag"):
        yield f"Left out: {summary['lag']:,} of the input records had not been processed yet."
    if spend := sum(summary.get("spend_left_out", {}).values()):
        yield f"Left out: {ranking.money(spend)} spent before the first event or after the last."
    if "events" in summary and summary["markov_order"] is None:
        yield "Left out: markov, whose chain is too large to solve."
    if ranking.lead == "markov" and summary["journeys"].get("not_converted") == 0:
        yield "Every path converted. Without those that did not, markov favours common channels."


def _found(check: dict[str, Any]) -> Iterator[str]:
    found = [each for each in check.get("findings", ()) if each["code"] != "rejected"]
    known = [each for each in found if each["code"] in {*_WHOLE, *_WITH_EXAMPLES}]
    for each in known[:_MOST_FINDINGS]:
        problem = each["problem"]
        for name in sorted((source["name"] for source in check["sources"]), key=len, reverse=True):
            problem = problem.replace(name, PurePath(name).name)
        problem = ": ".join(problem.split(": ")[: _WITH_EXAMPLES.get(each["code"])])
        yield f"{problem}. {each['advice']}.".replace("`", "")
    if rest := len(found) - len(known[:_MOST_FINDINGS]):
        yield f"The command touchline check has {plural(rest, 'more finding')}."
    elif check and not check["findings"]:
        yield "The checks of the data found nothing to mend."
