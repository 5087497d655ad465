"""DARNN trained as users train it, on journeys that the engine cuts from the simulated shop."""

import pytest

from tests.models.builders import click_loss_over_base_rate
from touchline.offline.replay.sources import records_source
from touchline.offline.simulation import simulate
from touchline.offline.training.dataset import assemble
from touchline.offline.training.train import train_from
from touchline.streamer.settings import checked_settings

SETTINGS = checked_settings({"features": "device,segment", "device": "cpu"})


def shop(seed):
    return records_source(simulate(users=20_000, seed=seed).records())


@pytest.mark.chaos
def test_on_new_users_it_is_calibrated_and_beats_the_base_click_rate():
    bundle, new = train_from(shop(seed=1), SETTINGS), assemble(shop(seed=2), SETTINGS).matured
    assert bundle.probability(new).mean() == pytest.approx(new.converted.mean(), rel=0.1)
    assert click_loss_over_base_rate(bundle.darnn, new) < 0.9
