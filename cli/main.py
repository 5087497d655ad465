"""The entry point: the list of commands, and how failures reach the user."""

import logging
import sys
from typing import Annotated

import typer

from touchline.cli import (
    budget,
    checking,
    demo,
    evaluation,
    explain,
    history,
    ingest,
    live,
    models,
    paths,
    simulation,
    sink,
    status,
)
from touchline.cli.text import printable
from touchline.cli.tuning import tune_process
from touchline.models.errors import TouchlineError, UsageError

app = typer.Typer(
    help="Real-time multi-touch attribution on Kafka and Redis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    live.run,
    live.send,
    ingest.ingest,
    sink.sink,
    status.status,
    live.rebuild,
    live.record,
    checking.check,
    history.replay,
    explain.explain,
    paths.paths,
    models.train,
    evaluation.evaluate,
    budget.budget,
    models.retrain,
    simulation.simulate,
):
    app.command()(command)
app.add_typer(models.registry, name="model")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("touchline"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return level + printable(record.getMessage())


def main() -> None:
    tune_process()
    log, handler = logging.getLogger("touchline"), logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers = [handler]
    log.setLevel(logging.INFO)
    try:
        app(prog_name="touchline")
    except TouchlineError as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
