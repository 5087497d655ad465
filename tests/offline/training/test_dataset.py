import numpy as np
import pytest

from tests.histories import encode, event
from touchline.models.errors import TouchlineError
from touchline.models.journeys import DAY
from touchline.offline.replay.sources import records_source
from touchline.offline.simulation import simulate
from touchline.offline.training import dataset
from touchline.offline.training.dataset import assemble
from touchline.streamer.settings import Settings


def assembled(events, **options):
    return assemble(records_source(list(map(encode, events))), Settings(), **options)


@pytest.fixture(scope="module")
def shop():
    return simulate(users=12_000, seed=3).records()


def test_a_recent_conversion_is_not_matured_though_it_is_closed():
    events = [event("a", 0, "tv"), event("a", 10, "tv", "new"), event("o", 11, user="new")]
    data = assembled([*events, event("a", 20, "tv", "newest")])
    assert len(data.journeys) == 3
    assert data.matured.converted.tolist() == [False]


@pytest.mark.parametrize(
    ("events", "needed"),
    [([event("a", 0, "tv"), event("o", 9)], "longer than `timeout`"), ([event("o", 0)], "touches")],
)
def test_a_history_with_nothing_to_learn_says_what_is_needed(events, needed):
    with pytest.raises(TouchlineError, match=needed):
        assembled(events)


@pytest.mark.parametrize("limit", [12_000, 2500])
def test_a_large_history_is_sampled_within_bounds_and_without_bias(shop, monkeypatch, limit):
    whole = assembled(shop)
    monkeypatch.setitem(dataset.MAX_TOUCHES, "default", limit)
    part = assembled(shop)
    converted = part.journeys.converted
    assert whole.negative_rate == 1 > part.negative_rate
    assert limit / 2 < part.journeys.lengths[~converted].sum() <= limit
    assert part.journeys.lengths[converted].sum() <= limit
    assert (converted.sum() == whole.journeys.converted.sum()) == (limit == 12_000)
    odds = converted.sum() / (~converted).sum() * part.negative_rate
    true_rate = whole.journeys.converted.mean()
    assert odds == pytest.approx(true_rate / (1 - true_rate), rel=0.15)
    assert np.array_equal(assembled(shop).journeys.time, part.journeys.time)


def test_the_papers_rules(shop, monkeypatch):
    monkeypatch.setattr(dataset, "PAPER_NEGATIVES", 3)
    data = assembled(shop, preset="paper")
    journeys = data.matured
    assert 3 == journeys.lengths.min() < journeys.lengths.max() <= 20
    assert (journeys.time[journeys.last] - journeys.time[journeys.first]).max() <= 14 * DAY
    assert (~journeys.converted).sum() / journeys.converted.sum() == pytest.approx(3, rel=0.1)
    assert data.negative_rate < 0.5
