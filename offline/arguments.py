"""Messages are written for the commands. This puts them in the words of a function's arguments."""

import logging
import re
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import wraps
from typing import Any

from touchline.models.errors import TouchlineError
from touchline.streamer.settings import Settings

# Any other flag is its argument's name, with dashes.
_ARGUMENTS = {"from": "first_day", "to": "last_day", "map": "column_map"}
# A flag, and perhaps its value: text in quotes, a pair, a number or one of a few words.
_FLAG = re.compile(
    r"(?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?![\w'/])"
    r"(?: (?:'(?P<quoted>[^']*)'|(?P<value>"
    r"[^\s=]+=[^\s,;]*[^\s,;.:]|\d+\b|(?:dmy|mdy|point|comma|windows-\d+|all)\b)))?"
)
# The arguments of the function that is running, if one is.
_running: ContextVar[Collection[str] | None] = ContextVar("running", default=None)
_plain_record = logging.getLogRecordFactory()


def in_arguments(text: str, names: Collection[str]) -> str:
    """A flag that is neither one of `names` nor a setting is another command's, and stays."""

    def argument(found: re.Match[str]) -> str:
        name = _ARGUMENTS.get(found["flag"], found["flag"].replace("-", "_"))
        if name not in names and name not in Settings.model_fields:
            return found[0]
        if (value := found["quoted"] or found["value"]) is None:
            return f"`{name}`"
        if name == "spend":
            return f"spend=[{tuple(value.split('=', 1))}]"
        return f"{name}={value if value.isdecimal() else repr(value)}"

    return _FLAG.sub(argument, text)


def naming_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Its errors and warnings name its keyword arguments and the settings, and not flags."""
    names = function.__kwdefaults__ or ()

    @wraps(function)
    def call(*given: P.args, **named: P.kwargs) -> R:
        try:
            with _running.set(names):
                return function(*given, **named)
        except TouchlineError as error:
            error.args = (in_arguments(str(error), names),)
            raise

    return call


def _record(*given: Any, **named: Any) -> logging.LogRecord:
    record, names = _plain_record(*given, **named), _running.get()
    if names is not None and record.name.startswith("touchline."):
        record.msg, record.args = in_arguments(record.getMessage(), names), ()
    return record


# A logger's filter would miss its children's records, and a handler would silence Python's own.
logging.setLogRecordFactory(_record)
