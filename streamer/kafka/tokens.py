"""Tokens for OAUTHBEARER, from a function of the user's own."""

import pkgutil
from collections.abc import Callable

from touchline.models.errors import UsageError


def token_callback(name: str) -> Callable[[str | None], tuple[str, float]]:
    """The function is named as `module:function`, and is tried once so that a fault shows now."""
    try:
        function = pkgutil.resolve_name(name)
        token, expires_at = function()
        str.encode(token), float(expires_at)
    except Exception as error:
        raise UsageError(
            f"kafka_token: {name} must return a token and the Unix time at which it expires, but "
            f"gave {type(error).__name__}: {error}"
        ) from None
    return lambda _: function()
