"""The flags that override settings, and the decorator that gives them to a command."""

from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, Literal

from typer import Option

Command = Callable[..., None]


def _text(metavar: str, help: str, *names: str) -> Any:
    return Annotated[str | None, Option(*names, metavar=metavar, help=help)]


def _list(metavar: str, help: str, *names: str) -> Any:
    """Items are parted by commas, or by giving the flag again."""
    return Annotated[list[str] | None, Option(*names, metavar=metavar, help=help)]


_FLAGS: dict[str, Any] = {
    "kafka": _text("HOST:PORT", "Kafka's bootstrap servers."),
    "redis": _text("URL", "The URL of Redis."),
    "namespace": _text("NAME", "The prefix of topics and keys."),
    "metrics": _text("HOST:PORT", "Where to serve metrics and health checks, or off."),
    "partitions": Annotated[int | None, Option(help="For topics that must be created.")],
    "markov_order": Annotated[int | None, Option(help="How many channels a state remembers.")],
    "features": _list("A,B", "The touch features to keep."),
    "timezone": _text("ZONE", "The zone of days, and of times with no offset."),
    "device": Annotated[Literal["auto", "cpu", "cuda"] | None, Option(help="Where DARNN runs.")],
    "format": Annotated[
        Literal["touchline", "criteo", "segment", "snowplow", "ga4", "flat"] | None,
        Option(help="Whose format it is."),
    ],
    "conversion_events": _list("A,B", "Which of Segment's, Snowplow's or GA4's events convert."),
    "column_map": _list("OURS=THEIRS,…", "Other names of columns, as in user_id=cookie.", "--map"),
    "date_order": Annotated[Literal["dmy", "mdy"] | None, Option(help="How to read 03/04/2026.")],
    "decimal_mark": Annotated[Literal["point", "comma"] | None, Option(help="How to read 1,234.")],
    "encoding": _text("NAME", "Of text that is not Unicode, such as cp1252."),
    "processes": Annotated[int | None, Option(help="For large files; by default up to 4.")],
    "margin": Annotated[
        float | None, Option(help="The share of a conversion's value that is profit, such as 0.4.")
    ],
    "sheet": _text("NAME", "Which sheet of a workbook to read."),
}
SPELLING = ("column_map", "date_order", "decimal_mark", "encoding", "sheet")
EVENT_FILES = ("features", "format", "conversion_events", "timezone", "processes", *SPELLING)


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Add a flag for each named setting. The command's first argument is then the settings."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            from touchline.streamer.settings import load_settings

            flags = {name: given.pop(name) for name in names}
            flags |= {name: ",".join(each) for name, each in flags.items() if type(each) is list}
            command(load_settings(**flags), **given)

        # The first annotation names Settings, which is not imported until the command runs.
        own = signature(command, annotation_format=Format.FORWARDREF)
        _, *parameters = own.parameters.values()
        for name in names:
            keyword = Parameter.KEYWORD_ONLY
            parameters.append(Parameter(name, keyword, default=None, annotation=_FLAGS[name]))
        run.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
