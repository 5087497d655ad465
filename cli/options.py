"""Flags that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.offline.history import loading
    from touchline.streamer.settings import Settings
    from touchline.streamer.totals.summary import View

Files = Annotated[
    list[Path] | None,
    Argument(help="Events or recordings. By default, the sources in touchline.toml."),
]
Until = Annotated[str | None, Option(metavar="TIME", help="When the history ends.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Preset = Annotated[
    Literal["default", "paper"], Option(help="'paper': the DARNN paper's sampling and sizes.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Models = Annotated[str | None, Option(metavar="A,B", help="The models in the table, or 'all'.")]
FirstDay = Annotated[
    datetime | None, Option("--from", formats=["%Y-%m-%d"], metavar="DAY", help="The first day.")
]
LastDay = Annotated[
    datetime | None, Option("--to", formats=["%Y-%m-%d"], metavar="DAY", help="The last day.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where to write the results.")]
Tables = Annotated[Literal["csv", "parquet"], Option(help="The format of the tables in --out.")]
Order = Annotated[
    Literal["1", "2", "3", "4", "auto"] | None,
    Option(help="How many channels a Markov state remembers."),
]
Spend = Annotated[
    list[str] | None,
    Option(metavar="[CHANNEL=]FILE", help="A table or an ad platform's export of spend."),
]
Experiments = Annotated[
    Path | None, Option(metavar="FILE", help="A table of holdout or regional tests' results.")
]
By = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Split each channel: campaign; day, week or month; customer."),
]
Conversion = Annotated[
    str | None, Option(metavar="NAME", help="Which kind of conversion, if not the default.")
]
CreditDay = Annotated[
    Literal["conversion", "touch"], Option(help="On whose day a conversion's credit counts.")
]
Compare = Annotated[bool, Option("--compare", help="Compare with the period before --from.")]
Top = Annotated[
    str | None,
    Option(metavar="N|all", help="The most channels, and campaigns, to list; 100 by default."),
]


def view_from(
    first: datetime | None,
    last: datetime | None,
    by: list[str] | None = None,
    conversion: str | None = None,
    credit_day: str = "conversion",
    compare: bool = False,
    top: str | None = None,
) -> View:
    from touchline.streamer.totals.view import USUAL_TOP, View

    days = first.date() if first else None, last.date() if last else None
    return View.asked(*days, by or (), conversion, credit_day, compare, top or USUAL_TOP)


def time_from(text: str | None, flag: str, settings: Settings) -> int | None:
    from touchline.streamer.events.times import given_time

    return given_time(text, flag, settings.timezone)


def duration_from(text: str, flag: str) -> int:
    from touchline.streamer.settings import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{flag} is {text!r}; {error}") from None


def order_from(text: str | None) -> int | Literal["auto"] | None:
    return "auto" if text == "auto" else int(text) if text else None


def inputs(
    files: list[Path] | None, spend: list[str] | None, settings: Settings, needs_events: bool = True
) -> tuple[list[Path], list[str]]:
    """The event files and the `--spend` to read. With no file named, they are the project's."""
    from touchline.offline.tables.project import project_files, readings

    if files:
        spent = [each for each in files if readings(each, settings, "spend")[0].source.name]
        files = [each for each in files if each not in spent]
    else:
        files, spent = project_files(settings, "events"), project_files(settings, "spend")
    if not files and (needs_events or not spent):
        raise UsageError("name the files of events, or describe them as sources in touchline.toml")
    return files, list(dict.fromkeys([*map(str, spent), *(spend or ())]))


def spend_files(given: list[str] | None) -> list[Path | tuple[str, Path]]:
    def parsed(text: str) -> Path | tuple[str, Path]:
        channel, _, file = text.partition("=")
        return (channel.strip(), Path(file)) if file and not Path(text).exists() else Path(text)

    return list(map(parsed, given or ()))


def daily_spend(given: list[str] | None) -> loading.Spend:
    """`--spend`, where each row must have its day."""
    from touchline.offline.history import loading

    return loading.Spend(spend_files(given), needs_days=True)


def protect_inputs(
    files: list[Path], spend: list[str] | None, out: Path, with_paths: bool = True
) -> None:
    from touchline.offline.results import refuse_overwriting_inputs

    spent = [each if isinstance(each, Path) else each[1] for each in spend_files(spend)]
    refuse_overwriting_inputs([*files, *spent], out, with_paths)
