import numpy as np
import pytest

from touchline.models.errors import TouchlineError, UsageError
from touchline.offline.budget.proportional import allocate

RETURNS = {"a": 6.0, "b": 3.0, "c": 1.0, "idle": 0.0}


@pytest.mark.parametrize(
    ("floors", "caps", "expected"),
    [
        ({}, {}, [600, 300, 100, 0]),
        ({}, {"a": 200}, [200, 600, 200, 0]),
        ({}, {"a": 200, "b": 500}, [200, 500, 300, 0]),  # b is over only once a is capped
        ({"c": 190}, {"a": 200}, [200, 600, 200, 0]),  # a's cap lifts c over its floor
        ({"c": 550}, {"a": 500}, [300, 150, 550, 0]),  # c's floor pulls a under its cap
        ({"idle": 500}, {}, [300, 150, 50, 500]),
        ({"idle": 1000}, {}, [0, 0, 0, 1000]),
        ({}, {"a": 0}, [0, 750, 250, 0]),
    ],
)
def test_channels_share_by_return_within_their_limits(floors, caps, expected):
    assert list(allocate(1000, RETURNS, floors, caps).values()) == expected


def test_spare_units_do_not_depend_on_the_order_of_channels():
    assert allocate(100, dict.fromkeys("cba", 1.0)) == {"a": 34, "b": 33, "c": 33}


@pytest.mark.parametrize("seed", range(40))
def test_the_result_is_one_multiple_of_the_returns_clipped_to_the_limits(seed):
    rng, total = np.random.default_rng(seed), 100_003
    returns, floors = rng.lognormal(0, 2, 8), rng.integers(0, total // 8, 8) * (rng.random(8) < 0.5)
    caps = np.append(floors[:7] + rng.integers(0, total // 4, 7), total)
    low, high = 0, 1e12
    for _ in range(200):
        middle = (low + high) / 2
        spent = np.clip(middle * returns, floors, caps).sum()
        low, high = (middle, high) if spent < total else (low, middle)
    named = (dict(zip("abcdefgh", each.tolist(), strict=True)) for each in (returns, floors, caps))
    amounts = np.array(list(allocate(total, *named).values()))
    assert amounts.sum() == total
    assert ((floors <= amounts) & (amounts <= caps)).all()
    assert amounts == pytest.approx(np.clip(low * returns, floors, caps), abs=1)


@pytest.mark.parametrize(
    ("floors", "caps", "message"),
    [
        ({"a": 5}, {"a": 4}, "floor of 'a' is above its cap"),
        ({"a": 600, "idle": 401}, {}, "floors add up to more"),
        ({}, {"a": 333, "b": 333, "c": 333}, "leave part of the total unspent"),
    ],
)
def test_limits_that_cannot_be_met(floors, caps, message):
    with pytest.raises(UsageError, match=message):
        allocate(1000, RETURNS, floors, caps)


def test_no_return_at_all():
    with pytest.raises(TouchlineError, match="no channel has a return"):
        allocate(10, {"a": 0.0})
