"""The lines under a summary's table."""

from collections.abc import Iterator

from touchline.cli.text import printable
from touchline.streamer.totals.channel_rows import rows_at
from touchline.streamer.totals.summary import Summary
from touchline.streamer.totals.verdicts import partial_models


def footnotes(summary: Summary) -> Iterator[str]:
    return map(printable, (*_counts(summary), *_times(summary), *_cautions(summary)))


def _worth(figures: Summary) -> str:
    return f"{figures['conversions']:,.12g} conversions worth {figures['value']:,.2f}"


def _counts(summary: Summary) -> Iterator[str]:
    if "conversion" not in summary:  # a table of paths
        yield _worth(summary)
    else:
        name, names = summary["conversion"], summary["conversion_names"]
        yield f"{name}: {_worth(summary)} {summary['currency']}"
        if others := [f"{count:,} {each}" for each, count in names.items() if each != name]:
            yield f"other conversions, for --conversion: {', '.join(others)}"
        new, returning = (
            summary["customers"]["new"],
            summary["customers"]["returning"]["conversions"],
        )
        if summary["conversions"]:
            cost = f" at {new['cpa']:,.2f} of spend each" if new["cpa"] else ""
            yield f"customers: {new['conversions']:,} new{cost}, {returning:,} returning"
    for group in filter(summary.get, ("journeys", "events")):
        counts = (f"{n:,.12g} {name.replace('_', ' ')}" for name, n in summary[group].items())
        yield f"{group}: {', '.join(counts)}"


def _times(summary: Summary) -> Iterator[str]:
    if previous := summary.get("previous"):
        days, gap = previous["days"], "; the history does not cover both periods"
        gap *= not previous["is_covered"]
        yield f"before, {days['from']} to {days['to']}: {_worth(previous)}{gap}"
    if summary.get("credit_day") == "touch":
        yield "credit is on the touch's day; the counts above are on the conversion's"
    if day := summary.get("immature_from"):
        yield f"not yet mature: touches from {day} on may still earn credit"
    if left_out := summary.get("spend_left_out"):
        yield f"spend outside the events' days, left out: {sum(left_out.values()):,.2f}"


def _cautions(summary: Summary) -> Iterator[str]:
    channels = summary["channels"]
    if any("rest" in row for by in ((), ["campaign"]) for _, row in rows_at(channels, by)):
        yield "the smallest rows are summed; --top all lists each"
    if (summary["markov_order"] or 1) > 1:
        yield f"Markov order: {summary['markov_order']}"
    if (margin := summary.get("margin", 1)) != 1:
        yield f"margin: {margin * 100:g}%, so a ROAS of {1 / margin:,.2f} breaks even"
    if partial := partial_models(channels):
        yield (
            f"no returns under {' and '.join(partial)}: too many conversions are (unscored); "
            "leave their days out with --from"
        )
    if test := summary.get("next_test"):
        yield f"next test: a holdout of {test['channel']}, where doubt costs the most"
    if summary.get("lag") is not None:
        yield f"lag: {summary['lag']:,} records"
