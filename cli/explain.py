"""The command that shows one user's or one order's journeys."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import ZoneInfo

from typer import Option

from touchline.cli import options as flag
from touchline.cli.setting_flags import EVENT_FILES, with_settings
from touchline.cli.text import printable
from touchline.models.errors import UsageError

if TYPE_CHECKING:
    from touchline.streamer.settings import Settings


@with_settings(*EVENT_FILES, "redis", "namespace")
def explain(
    settings: Settings,
    files: flag.Files = None,
    user: Annotated[str, Option(metavar="ID", help="A user's id, or an anonymous one.")] = "",
    order: Annotated[str, Option(metavar="ID", help="An order's id.")] = "",
    live: Annotated[bool, Option("--live", help="Read Redis, not the project's files.")] = False,
    model: Annotated[Path | None, Option(metavar="DIR", help="A model made by `train`.")] = None,
    spend: flag.Spend = None,
    as_json: flag.Json = False,
) -> None:
    """Show a user's or an order's journeys, each model's credit, and why."""
    from touchline.cli.tables import print_json

    user, order = user.strip(), order.strip().removeprefix("#")
    if bool(user) == bool(order):
        raise UsageError("give --user ID or --order ID, but not both")
    has_files = files or any(s.files and s.content == "events" for s in settings.sources.values())
    if live or not has_files:
        from touchline.streamer.namespace.explaining import explain_order, explain_user
        from touchline.streamer.namespace.fingerprint import Namespace

        if files or model or spend:
            raise UsageError("files, --model and --spend are for a history, not the live state")
        namespace = Namespace.connect(settings)
        found = explain_user(namespace, user) if user else explain_order(namespace, order)
        settings = namespace.settings
    else:
        from touchline.models.bundle import ModelBundle
        from touchline.offline.analysis.explaining import explain_history
        from touchline.offline.history.loading import Spend
        from touchline.offline.replay.sources import open_source

        files, spend = flag.inputs(files, spend, settings)
        bundle = ModelBundle.load(model, settings.device) if model else None
        settings = settings.keeping(bundle.features if bundle else ())
        spent = Spend(flag.spend_files(spend), needs_days=False)
        with open_source(files, settings, None, spent, in_time_order=True) as source:
            found = explain_history(source, settings, bundle, user, order)
    if as_json:
        print_json(found)
    else:
        _print_explanation(found, ZoneInfo(settings.timezone))


def _print_explanation(found: dict[str, Any], zone: ZoneInfo) -> None:
    def local(time: str) -> str:
        return f"{datetime.fromisoformat(time).astimezone(zone):%Y-%m-%d %H:%M:%S}"

    lines = [f"user {found['user_id']}" if "user_id" in found else f"order {found['order_id']}"]
    lines += [f"linked to {each}" for each in found.get("linked_to", ())]
    if erasure := found.get("erasure"):
        state = "complete" if erasure["complete"] else "under way"
        lines.append(f"the erasure of all up to {local(erasure['until'])} is {state}")
    if "events" in found:
        lines.append(f"{len(found['events']):,} events are stored; --json lists them")
    if not found["journeys"]:
        lines.append("no journey is held")
    print(*map(printable, lines), sep="\n")
    for journey in found["journeys"]:
        _print_journey(journey, local)


def _print_journey(journey: dict[str, Any], local: Callable[[str], str]) -> None:
    from touchline.cli.tables import print_table

    end, reasons = local(journey["ends_at"]), journey.get("reasons", {})
    title = f"open until {end}" if journey["status"] == "open" else f"timed out at {end}"
    if sale := journey["conversion"]:
        title = f"{sale['conversion_name']} {sale['order_id'] or sale['event_id']} at {end}"
        title += f" by {journey['user_id']}" + f" ({sale['customer']})" * bool(sale["customer"])
        title += f", worth {sale['value']:,.2f}"
        title += f" after refunds of {sale['refunded']:,.2f}" * bool(sale["refunded"])
    print("", printable(title), journey["why"], sep="\n")
    rows = [
        [
            "  ".join([local(touch["timestamp"]), "click" if touch["clicked"] else "view "])
            + "  "
            + " / ".join(filter(None, (touch["channel"], touch["campaign"]))),
            *(f"{touch['credit'][model]:.0%}" for model in reasons),
        ]
        for touch in journey["touches"]
    ]
    if rows:
        print_table(["touch", *(model.replace("_", "\n", 1) for model in reasons)], rows)
    for model, reason in reasons.items():
        print(printable(f"{model}: {reason}"))
