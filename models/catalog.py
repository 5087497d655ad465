"""Which models there are, in what order they are shown, and which is trusted most."""

import re
from collections.abc import Collection, Iterable

from touchline.models.errors import TouchlineError
from touchline.models.interface import CustomModel
from touchline.models.rules import RULE_MODELS

ENTRY_POINTS = "touchline.models"
CAUSAL_MODEL = "incremental"  # the one that estimates what ads caused
LEARNED_MODELS = ("darnn", CAUSAL_MODEL)  # which every bundle holds
BUILT_IN_MODELS = (*RULE_MODELS, "markov", "shapley", *LEARNED_MODELS)
USUAL_MODELS = ("last_touch", "markov", *LEARNED_MODELS)  # shown where there is no room for all
_BY_TRUST = (CAUSAL_MODEL, "markov", "shapley", "darnn", "linear")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")  # it names a file, a column and a label
# Tables put each model's credit in a column beside these.
_TAKEN = (
    *BUILT_IN_MODELS,
    *("all", "user_id", "journey_id", "event_id", "timestamp", "status", "channel", "campaign"),
    *("clicked", "cost", "value", "conversion_probability"),
)


def in_order(names: Iterable[str]) -> list[str]:
    """The built-in models in their usual order, and then the others by name."""
    given = set(names)
    return [name for name in BUILT_IN_MODELS if name in given] + sorted(given - {*BUILT_IN_MODELS})


def most_trusted(names: Collection[str]) -> str | None:
    """The model that a report leads with and that a budget follows."""
    return next((name for name in (*_BY_TRUST, *names) if name in names), None)


def custom_model_names() -> list[str]:
    """Of the models that installed packages offer. None of their code is run."""
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    return sorted(entry_points(group=ENTRY_POINTS).names)


def custom_model(name: str) -> type[CustomModel]:
    """Import an installed model. Raises TouchlineError if there is none, or it is unusable."""
    from importlib.metadata import entry_points

    offers = {offer.value: offer for offer in entry_points(group=ENTRY_POINTS, name=name)}
    if not offers:
        raise TouchlineError(
            f"This Touchline does not know the model {name}. Install the package that provides "
            "it, or upgrade Touchline."
        )
    what = f"The model {name} ({' and '.join(offers)})"
    if len(offers) > 1:
        raise TouchlineError(f"{what} is offered twice. Uninstall one of the two packages.")
    if name in _TAKEN or not _NAME.fullmatch(name):
        raise TouchlineError(
            f"{what} needs another name: up to 40 lower-case letters, digits and underscores, and "
            "not that of a built-in model or a column."
        )
    try:
        found = offers.popitem()[1].load()
    except Exception as error:
        raise TouchlineError(f"{what} cannot be imported: {error!r}") from error
    if not (isinstance(found, type) and issubclass(found, CustomModel)):
        raise TouchlineError(f"{what} is no subclass of touchline.models.interface.CustomModel.")
    if getattr(found, "name", None) != name:
        raise TouchlineError(f"{what} must have its entry point's name as its `name`.")
    return found
