import gzip
from pathlib import Path

import pytest

from touchline.models.errors import TouchlineError
from touchline.offline.testing import replay_recording

HEADER = (
    "timestamp uid campaign conversion conversion_timestamp conversion_id attribution click "
    "click_pos click_nb cost cpo time_since_last_click cat1 cat2 cat3 cat4 cat5 cat6 cat7 cat8 cat9"
)
ROWS = [
    "0 11 500 1 900 7 1 0 -1 -1 1e-05 0.39 -1",
    "0 11 500 1 900 7 1 0 -1 -1 1e-05 0.39 -1",
    "60 11 501 1 900 7 1 1 0 1 0.00021 0.39 -1",
    "70 12 501 1 900 7 0 0 -1 -1 2.5e-05 0.1 -1",
    "80 13 500 0 -1 -1 0 1 -1 -1 1e-05 0.1 -1",
]


@pytest.fixture
def published():
    lines = [HEADER, *(f"{row} 1 2 3 4 5 6 7 8 9" for row in ROWS)]
    text = "".join(line.replace(" ", "\t") + "\n" for line in lines)
    Path("criteo.tsv.gz").write_bytes(gzip.compress(text.encode()))
    return "criteo.tsv.gz"


def test_each_row_is_a_touch_and_each_users_conversion_counts_once(published):
    result = replay_recording(published, format="criteo")
    assert result.summary["events"] == {"accepted": 7, "duplicate": 0, "rejected": 0}
    assert (result.summary["conversions"], result.summary["value"]) == (2, 2)
    assert result.summary["channels"]["501"]["spend"] == 0.235
    touches = result.attribution("11", "c7-900")["touches"]
    assert [(t["channel"], t["clicked"]) for t in touches] == [
        ("500", False),
        ("500", False),
        ("501", True),
    ]


def test_columns_that_give_the_outcome_away_are_not_features(published):
    with pytest.raises(TouchlineError, match="click_pos"):
        replay_recording(published, format="criteo", features="cat1,click_pos")
