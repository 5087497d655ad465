from collections import Counter

import pytest

from touchline.offline.spend.reading import read_spend
from touchline.streamer.settings import Settings


@pytest.fixture
def written(tmp_path):
    def written(content, name):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return written


@pytest.fixture
def read(written):
    def read(*contents, channel=None, **settings):
        paths = [written(content, f"{at}.csv") for at, content in enumerate(contents)]
        spend = read_spend([(channel, p) if channel else p for p in paths], Settings(**settings))
        return spend.rows.select("day", "channel", "campaign", "cost").rows()

    return read


@pytest.fixture
def sums(read):
    """The money by `day`, `channel` or `campaign`."""

    def sums(by, *contents, **given):
        found, at = Counter(), ("day", "channel", "campaign").index(by)
        for row in read(*contents, **given):
            found[str(row[at])] += row[3]
        return {name: round(cost / 1e6, 2) for name, cost in found.items() if cost}

    return sums
