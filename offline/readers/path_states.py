"""The words that other tools write for a path's start and its outcome, which are no channels."""

import re
from typing import Literal

State = Literal["start", "conversion", "null", "end"]

_WORDS: dict[State, str] = {
    "start": "start|begin|inicio|início|début",
    "conversion": "conv|conversion|converted|convert|purchase|purchased",
    "null": "null|drop[ _-]?off|(?:no|non|not)[ _-]?(?:conv|conversion|converted|purchase)",
    "end": "end|exit|stop",
}
_OPENING, _CLOSING = r"[(\[<_]*", r"[)\]_]*"


def state_named(name: str) -> State | None:
    for state, words in _WORDS.items():
        if re.fullmatch(f"(?i){_OPENING}(?:{words}){_CLOSING}", name):
            return state
    return None


def ending_in(state: State) -> str:
    """A pattern for a whole path, however its channels are separated."""
    return rf"""(?i)[^\w\s-]\s*{_OPENING}(?:{_WORDS[state]})[\W_]*$"""
