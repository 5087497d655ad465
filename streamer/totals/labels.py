"""What every output says beside one of `incremental`'s figures."""

from typing import Any

VERDICT_WORDS = {"pays_back": "pays back", "unclear": "unclear", "loses": "loses"}


def rests_on(figures: dict[str, Any]) -> str | None:
    """None for an unpaid channel: it is no ad, so nothing was estimated."""
    return None if figures.get("kind") == "unpaid" else figures.get("evidence")


def assumed_kind(figures: dict[str, Any]) -> str | None:
    """`new` for a channel that the model has not seen, and None if the model has no kinds."""
    return figures["kind"] or "new" if "kind" in figures else None
