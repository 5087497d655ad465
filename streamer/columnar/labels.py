"""An engine's numbers for the names in its totals, and for the labels of its events.

A touch's label is its channel and campaign. A conversion's is the scheme that credited it.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from touchline.models.journeys import Ints
from touchline.models.markov.chain import BEFORE_START
from touchline.models.rules import RULE_MODELS
from touchline.streamer.events.decoded import Codes
from touchline.streamer.events.event import BASELINE, STATUSES, UNATTRIBUTED
from touchline.streamer.totals import keys

# Every engine gives these names the same codes, so that compiled code can know them.
_KNOWN: list[object] = [
    None,
    keys.TOUCHES,
    keys.SPEND,
    keys.ABSORBED,
    keys.STEPS,
    keys.JOURNEYS,
    keys.WITH_EFFECTS,
]
_KNOWN += [*keys.CONVERTED, *keys.SCORED, *keys.CREDIT, *keys.EXITS, *STATUSES]
_KNOWN += [False, True, BEFORE_START, keys.NO_CONVERSIONS]
known_code = list(dict.fromkeys(_KNOWN)).index


class Scheme(msgspec.Struct, frozen=True, gc=False):
    """What credited a conversion. Credits are kept, to be taken back after the model changes."""

    models: tuple[str, ...] = ()
    model_version: str | None = None
    has_effects: bool = False  # whether that model had estimated effects, as format 1 had not


Label = tuple[str, str] | Scheme


class LabelColumns(NamedTuple):
    # For each label, a channel, a campaign and 0; or where its models start, their number, and
    # whether it has effects.
    labels: Ints
    models: Ints  # a model, and the channel that gets what it gives to no touch


class Labels(Codes):
    def __init__(self) -> None:
        super().__init__()
        self.codes = Codes()
        self.codes.of(_KNOWN)
        self._columns = LabelColumns(np.zeros((1, 3), np.int64), np.zeros((0, 2), np.int64))

    def columns(self) -> LabelColumns:
        """The labels, in the codes of their names."""
        (old, old_models), code = self._columns, self.codes.__getitem__
        if len(old) < len(self.names):
            labels, models = [], old_models.tolist()
            for label in self.names[len(old) :]:
                if isinstance(label, Scheme):
                    labels.append((len(models), len(label.models), int(label.has_effects)))
                    models += [
                        (code(name), code(UNATTRIBUTED if name in RULE_MODELS else BASELINE))
                        for name in label.models
                    ]
                else:
                    labels.append((code(label[0]), code(label[1]), 0))
            all_models = np.array(models, np.int64).reshape(-1, 2)
            self._columns = LabelColumns(np.concatenate([old, labels]), all_models)
        return self._columns
