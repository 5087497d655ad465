"""The command that attributes a table of paths."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import SPELLING, with_settings
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings


@with_settings(*SPELLING, "margin")
def paths(
    settings: Settings,
    file: Annotated[
        Path | None,
        Argument(
            help="path, total_conversions, total_conversion_value, total_null. "
            "By default, the path sources of touchline.toml."
        ),
    ] = None,
    order: flag.Order = None,
    sep: Annotated[str, Option(help="What stands between a path's channels.")] = ">",
    literal: Annotated[
        bool, Option("--literal", help="Read no arrays, arrows, repeats or states in a path.")
    ] = False,
    models: flag.Models = None,
    spend: flag.Spend = None,
    drop: Annotated[
        list[str] | None, Option(metavar="CHANNEL", help="Leave it out of paths that have others.")
    ] = None,
    collapse_repeats: Annotated[
        bool, Option("--collapse-repeats", help="Read a > a > b as a > b.")
    ] = False,
    first_occurrences: Annotated[
        bool, Option("--first-occurrences", help="Read a > b > a as a > b.")
    ] = False,
    transitions: Annotated[
        bool, Option("--transitions", help="Also show the Markov chain's steps.")
    ] = False,
    out: flag.Out = None,
    tables: flag.Tables = "csv",
    as_json: flag.Json = False,
) -> None:
    """Attribute a table of paths, such as ChannelAttribution reads."""
    from touchline.cli.tables import chosen_models, print_json, print_summary, print_table
    from touchline.offline.analysis.path_text import read_paths
    from touchline.offline.analysis.paths import (
        PATH_MODELS,
        USUAL_PATH_MODELS,
        Transforms,
        attribute_paths,
        spend_by_channel,
    )
    from touchline.offline.results import save_findings
    from touchline.offline.tables.project import project_files

    shown = chosen_models(models, PATH_MODELS) or ("first_touch", "last_touch", "linear", "markov")
    files = [file] if file else project_files(settings, "paths")
    if not files:
        raise UsageError(
            'give a file, or describe a source with format = "paths" in touchline.toml'
        )
    if not file and not spend:
        spend = list(map(str, project_files(settings, "spend")))
    if out:
        flag.protect_inputs(files, spend, out, with_paths=False)
    spent = spend_by_channel(flag.spend_files(spend), settings)
    table = read_paths(files, settings, sep, literal)
    findings = attribute_paths(
        Transforms(drop or (), collapse_repeats, first_occurrences).apply(table),
        shown if models and not transitions else (*USUAL_PATH_MODELS, *shown),
        flag.order_from(order) or settings.markov_order,
        spent,
        settings,
    )
    if out:
        save_findings(findings, out, tables, with_paths=False)
    steps = findings.transition_table() if transitions else None
    if as_json:
        print_json(findings.summary | ({} if steps is None else {"transitions": steps.to_dicts()}))
        return
    print_summary(findings.summary, shown)
    if steps is not None:
        print()
        rows = ([f"{a} → {b}", f"{count:,.10g}", f"{p:.4f}"] for a, b, count, p in steps.rows())
        print_table(["step", "count", "probability"], rows)
