"""The command that writes a simulated world and its truth."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from touchline.cli import options as flag
from touchline.models.errors import UsageError

log = logging.getLogger(__name__)


def simulate(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .jsonl, .csv or .parquet file, or .gz.")
    ] = None,
    world: Annotated[str, Option(help="The world to simulate; see --list.")] = "shop",
    users: Annotated[
        int | None, Option(help="How many people to simulate.  [default: the world's own size]")
    ] = None,
    days: Annotated[
        int | None, Option(help="How long the history is.  [default: the world's own length]")
    ] = None,
    seed: flag.Seed = 0,
    truth: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where the truth goes.  [default: NAME.truth.json by --out]"),
    ] = None,
    list_worlds: Annotated[bool, Option("--list", help="Show the worlds.")] = False,
) -> None:
    """Write events from a simulated world, and the conversions that each channel truly caused."""
    from touchline.cli.tables import print_table
    from touchline.offline import simulation

    if list_worlds:
        print(f"{'world':<17}{'logs orders and':<21}{'intent':<9}description")
        for name, each in simulation.WORLDS.items():
            intent = "visible" if each.intent_visible else "hidden"
            print(f"{name:<17}{each.logs:<21}{intent:<9}{each.description}")
        return
    if out is None:
        raise UsageError("give --out FILE for the events, or --list to see the worlds")
    truth = truth or simulation.truth_path(out)
    if truth.resolve() == out.resolve():
        raise UsageError(f"--truth and --out are both {out}; give the truth a file of its own")
    experiments = simulation.experiments_path(out)
    if truth.resolve() == experiments.resolve():
        raise UsageError(f"{truth} is where experiments go; give the truth a file of its own")

    result = simulation.simulate(world, users=users, days=days, seed=seed)
    result.write(out)
    result.truth.save(truth)
    log.info("wrote %s events to %s, and their truth to %s", f"{len(result.events):,}", out, truth)
    if result.experiments is not None:
        result.write_experiments(experiments)
        log.info("wrote %s holdout tests to %s", len(result.experiments), experiments)
    causes = [*result.truth.channels.items(), ("(organic)", result.truth.organic)]
    print_table(
        ["true cause", "conversions", "value"],
        ([name, f"{e.conversions:,.1f}", f"{e.value:,.2f}"] for name, e in causes if e),
    )
