from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.histories import encode, event
from tests.models.builders import matured, random_journeys, tiny_bundle
from touchline.models.errors import TouchlineError
from touchline.offline.replay.sources import records_source
from touchline.offline.training import train as training
from touchline.offline.training.dataset import assemble
from touchline.offline.training.retraining import compare
from touchline.streamer.settings import Settings

OLD_AND_NEW = [event("a", 0, "tv"), event("b", 20, "tv")]


@pytest.mark.slow
def test_darnn_learns_nothing_from_the_reserved_users():
    journeys = random_journeys(400)
    flipped = replace(journeys, converted=journeys.converted ^ training.is_reserved(journeys))
    first, second = (
        training.train_on(matured(each), Settings(device="cpu")) for each in (journeys, flipped)
    )
    assert np.array_equal(first.probability(journeys), second.probability(journeys))


@pytest.mark.parametrize(("guess", "activated"), [(0.245, False), (0.6, True)])
def test_a_gain_within_noise_activates_nothing(guess, activated):
    journeys = random_journeys(5000)
    rate = journeys.converted[training.is_reserved(journeys)].mean()

    def always(probability):
        return SimpleNamespace(
            version="v",
            probability=lambda of: np.full(len(of), probability),
            **tiny_bundle().models,  # the same `incremental` in both, so DARNN decides
        )

    verdict = compare(always(rate), always(guess), matured(journeys))
    assert verdict.candidate_log_loss < verdict.previous_log_loss
    assert verdict.activated == activated


def test_rejected_events_are_reported(caplog):
    assemble(records_source([*map(encode, [*OLD_AND_NEW, event("c", 10**5, "tv")])]), Settings())
    assert "rejected (1 future)" in caplog.text


def test_a_feature_that_no_touch_has_is_named():
    with pytest.raises(TouchlineError, match="devise"):
        training.train_from(
            records_source([*map(encode, OLD_AND_NEW)]), Settings(features="devise")
        )
