"""The command that says what the sources hold, and what is wrong with them."""

import textwrap
from typing import TYPE_CHECKING, Any

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings
from touchline.cli.text import printable

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings

_SHARES = {
    "orders_without_touch": "orders with no touch",
    "spend_without_visits": "spend with no visits",
    "paid_visits_without_spend": "paid visits with no spend",
}
_COUNTS, _AMOUNTS = ("rejected", "touches", "orders"), ("value", "spend")
_MOST_NAMES = 12


@with_settings(*EVENT_FILES)
def check(
    settings: Settings,
    files: flag.Files = None,
    spend: flag.Spend = None,
    until: flag.Until = None,
    as_json: flag.Json = False,
) -> None:
    """Say what each source holds, how well they fit together, and what to mend."""
    from touchline.cli.tables import print_json
    from touchline.offline.analysis.events import check_source
    from touchline.offline.history.loading import Spend
    from touchline.offline.replay.sources import open_source

    files, spend = flag.inputs(files, spend, settings)
    end, spent = flag.time_from(until, "--until", settings), Spend(flag.spend_files(spend), False)
    with open_source(files, settings, end, spent, in_time_order=True) as source:
        found = check_source(source, settings)
    (print_json if as_json else _print_check)(found)


def _print_check(check: dict[str, Any]) -> None:
    from touchline.cli.tables import figure, print_table

    rows = [
        [each["name"], f"{each['read']:,}", f"{sum(each['skipped'].values()):,}"]
        + [figure(each[name] or None, ",") for name in _COUNTS]
        + [figure(each[name] or None, ",.2f") for name in _AMOUNTS]
        + [each["from"] or "-", each["to"] or "-"]
        for each in check["sources"]
    ]
    print_table(["source", "read", "skipped", *_COUNTS, *_AMOUNTS, "from", "to"], rows)
    print()
    for each in check["sources"]:
        if skipped := [f"{count:,} {name}" for name, count in each["skipped"].items()]:
            more = [f"and {len(skipped) - _MOST_NAMES:,} more"] * (len(skipped) > _MOST_NAMES)
            _say(f"{each['name']} skipped: {', '.join(skipped[:_MOST_NAMES] + more)}")
        if each["replaced"]:
            _say(f"{each['name']}: another export stands in for {each['replaced']:,.2f} of it")
    print(
        f"together: {check['conversions']:,} orders worth {check['value']:,.2f} after refunds, "
        f"against spend of {check['spend']:,.2f}\n"
    )
    for name, words in _SHARES.items():
        print(f"{words:<26}{figure(check[name]['share'], '.1%'):>7}")
    print()
    for number, finding in enumerate(check["findings"], 1):
        _say(f"{number}. {finding['problem']}. {finding['advice']}.")
    if not check["findings"]:
        print("nothing to mend")


def _say(text: str) -> None:
    print(textwrap.fill(printable(text), 100, subsequent_indent="   ", break_on_hyphens=False))
