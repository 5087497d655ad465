"""The sizes of a DARNN, and how it is trained."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class DarnnOptions:
    embedding_size: int = 32
    hidden_size: int = 32
    dropout: float = 0.1

    max_values: int = 10_000  # of each field; rarer values share its unknown slot
    min_count: int = 3  # touches that a value needs to get a slot
    unknown_rate: float = 0.02  # of the values shown in training, the share hidden as unknown

    learning_rate: float = 0.005
    gradient_clip: float = 5.0
    batch_size: int = 512
    min_batches: int = 32  # in an epoch: a small history gets smaller batches
    negatives: float = 3  # journeys drawn for an epoch that did not convert, for each that did
    averaged: float = 0.25  # an epoch ends on the mean weights of this last share of its steps
    max_epochs: int = 30  # of each stage
    max_click_epochs: int = 2  # few, since the click loss goes on training in stage two
    patience: int = 2  # epochs in a row without progress that end a stage
    min_progress: float = 0.002  # the fall in validation loss, as a fraction, that is progress
    min_click_progress: float = 0.02


PAPER = DarnnOptions(
    embedding_size=256,
    hidden_size=512,
    dropout=0.5,
    learning_rate=0.001,
    batch_size=256,
    negatives=math.inf,
    averaged=0,
    max_click_epochs=30,
)
PRESETS = {"default": DarnnOptions(), "paper": PAPER}
