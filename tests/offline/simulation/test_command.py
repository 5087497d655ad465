import polars as pl
import pytest

from touchline.cli.simulation import simulate as command
from touchline.models.errors import UsageError
from touchline.offline.simulation import simulate


def test_experiments_are_written_beside_the_events_of_a_world_that_has_them(tmp_path):
    command(tmp_path / "a.csv.gz", "visits", users=2000)
    written = pl.read_csv(tmp_path / "a.experiments.csv", try_parse_dates=True)
    assert written.equals(simulate("visits", users=2000).experiments)
    command(tmp_path / "b.csv", "shop", users=20)
    assert not (tmp_path / "b.experiments.csv").exists()


def test_the_truth_cannot_take_the_place_of_the_experiments(tmp_path):
    with pytest.raises(UsageError, match="experiments"):
        command(tmp_path / "a.csv", "visits", truth=tmp_path / "a.experiments.csv")
