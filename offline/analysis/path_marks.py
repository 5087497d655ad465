"""What a path holds besides channels: counts of repeats, and states at its ends."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from touchline.models.errors import TouchlineError
from touchline.models.journeys import Categories, Flags
from touchline.models.paths import Paths
from touchline.offline.readers.path_states import State, state_named

log = logging.getLogger(__name__)

# The ways to write a run of one channel, and whether a name is ever written so too.
_COUNT = r"([1-9]\d{0,2})"
_REPEATS = (
    (re.compile(rf"(?s)(.*[^\s(])\s*×\s*{_COUNT}"), False),
    (re.compile(rf"(?s)(.*\S)\s+x\s+{_COUNT}"), False),
    (re.compile(rf"(?s)(.*\S)\s*\([x×]\s?{_COUNT}\)"), False),
    (re.compile(rf"(?s)(.*\S)(?:\s+x|\s*\*\s*){_COUNT}"), True),
    (re.compile(rf"(?s)(.*\S)\s*\({_COUNT}x?\)"), True),
)
_BANNER_SIZE = re.compile(r"\d\d\s*[x×]\s*([5-9]\d|\d{3})$")


def runs(paths: Paths) -> list[tuple[str, int]]:
    """For each name, the channel and how many touches it stands for."""
    names = paths.channel.names
    found = [(name, 1) for name in names]
    for pattern, may_be_name in _REPEATS:
        written = {
            at: (run[1], int(run[2]))
            for at, name in enumerate(names)
            if (run := pattern.fullmatch(name)) and not _BANNER_SIZE.search(name)
        }
        tried = [written.get(at, each) for at, each in enumerate(found)]
        if written and may_be_name and not _are_runs(paths, tried, list(written)):
            log.warning(
                "%r is read as a channel's name; if it counts repeats, write it as %r",
                names[min(written)],
                "{} × {}".format(*written[min(written)]),
            )
        else:
            found = tried
    return found


def _are_runs(paths: Paths, found: Sequence[tuple[str, int]], counted: list[int]) -> bool:
    """A table that counts runs has a channel with several counts, and none twice in a row."""
    spellings = Counter(channel for channel, _ in set(found))
    channel = Categories.of(channel for channel, _ in found).codes[paths.channel.codes]
    is_repeat = np.diff(channel, prepend=-1) == 0
    is_repeat[paths.first[paths.lengths > 0]] = False
    return not is_repeat.any() and any(spellings[found[at][0]] > 1 for at in counted)


def states(paths: Paths) -> list[int]:
    """The codes of the names that are states. Raises TouchlineError if the counts deny one."""
    names, codes = paths.channel.names, paths.channel.codes
    named = {at: state for at, name in enumerate(names) if (state := state_named(name))}
    if not named:
        return []
    paths = paths.take(paths.lengths > 0)
    first, last = codes[paths.first], codes[paths.first + paths.lengths - 1]
    everywhere = np.bincount(codes, minlength=len(names))
    at_end: dict[State, list[int]] = defaultdict(list)
    for code, state in named.items():
        stands = (first if state == "start" else last) == code
        if stands.sum() == everywhere[code] and (paths.lengths[stands] > 1).any():
            at_end[state].append(code)

    opens, won = np.isin(first, at_end["start"]), np.isin(last, at_end["conversion"])
    lost, ended = np.isin(last, at_end["null"]), np.isin(last, at_end["end"])
    converts = paths.conversions > 0
    # A campaign named Conversion would not close every path that converts, and only those.
    is_certain = {
        "start": opens.all(),
        "conversion": (won == converts).all() and not paths.nulls[won].any(),
        "null": not converts[lost].any(),
        "end": (won | lost | ended).all(),
    }
    found = [code for each in at_end.values() for code in each]
    if any(is_certain[named[code]] or not names[code][0].isalpha() for code in found):
        _require_no_conversions(paths, lost & converts, last)
        if (won | ended)[converts].all():
            return found
    return [code for code in found if is_certain[named[code]] or not names[code][0].isalpha()]


def _require_no_conversions(paths: Paths, denied: Flags, last: NDArray[np.int32]) -> None:
    if denied.any():
        raise TouchlineError(
            f"a path that ends in {paths.channel.names[last[denied][0]]!r} has conversions. If the "
            "column counts journeys, give --map count=COLUMN; if that is a channel, --literal"
        )
