from pathlib import Path

import polars as pl
import pytest

from touchline.models.errors import TouchlineError
from touchline.models.incremental.evidence import Experiment
from touchline.offline.spend.experiments import read_experiments
from touchline.streamer.settings import Settings

HEADER = "channel,from,to,conversions,standard_error"
GROUPS = "channel,from,to,exposed_size,exposed_conversions,holdout_size,holdout_conversions"
DAYS, MARCH = "2026-03-01,2026-03-28", 20_513


def read(*lines):
    Path("tests.csv").write_text("\n".join(lines))
    return [each._replace(place="") for each in read_experiments(Path("tests.csv"), Settings())]


@pytest.mark.parametrize(
    "lines",
    [
        (f"{HEADER},campaign,share", f"TV,{DAYS},-1200.5,80,spots,0.25"),
        (
            "Our tests",
            "",
            "Channel;Start date;End date;Conversions;Standard Error;Campaign;Share",
            " TV ;01.03.2026;28.03.2026;-1.200,5;80;spots;25 %",
            ";;;;;;",
        ),
        (f"{HEADER},campaign,share,note", 'TV,3/1/2026,3/28/2026,"-1,200.50",80,spots,25%,fine'),
    ],
)
def test_a_table_is_read_as_people_save_it(lines):
    assert read(*lines) == [Experiment("TV", MARCH, MARCH + 27, -1200.5, 80, "spots", 0.25, "")]


def test_a_holdouts_groups_give_its_result():
    (test,) = read(GROUPS, f"Email,{DAYS},90000,1200,10000,100")
    assert test.conversions == 300
    assert test.standard_error == pytest.approx((1200 + 100 * 81) ** 0.5, rel=0.01)


def test_both_forms_may_share_a_frame():
    rows = {"channel": ["a", "b"], "from": "2026-03-01", "to": "2026-03-28"}
    gap = float("nan")
    rows |= {"conversions": [7.0, gap], "standard_error": [2.0, gap]}
    rows |= {"test_size": [None, 100], "test_conversions": [None, 30]}
    rows |= {"control_size": [None, 50], "control_conversions": [None, 10]}
    assert [each.conversions for each in read_experiments(pl.DataFrame(rows), Settings())] == [
        7,
        10,
    ]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("channel,conversions", "TV,3"), "no column named from or to"),
        ((HEADER, f",{DAYS},3,1"), "line 2: channel is empty"),
        ((HEADER, "TV,soon,2026-03-28,3,1"), "line 2: from is 'soon'"),
        ((HEADER, "TV,2026-04-01,2026-03-28,3,1"), "line 2: to is '2026-03-28'; it is before"),
        ((HEADER, f"TV,{DAYS},3,1", f"TV,{DAYS},many,1"), "line 3: conversions is 'many'"),
        ((HEADER, f"TV,{DAYS},inf,1"), "conversions is 'inf'"),
        ((HEADER, f"TV,{DAYS},3,0"), "standard_error is '0'; write a number above 0"),
        ((HEADER, f"TV,{DAYS},3,"), "standard_error is empty; give conversions and"),
        ((f"{HEADER},share", f"TV,{DAYS},3,1,25"), "share is '25'"),
        ((HEADER, f"TV,{DAYS},3,1", f"TV,{DAYS},3,1"), "line 3: .* same test"),
        ((GROUPS, f"TV,{DAYS},90,12,0,0"), "holdout_size is '0'"),
        ((GROUPS, f"TV,{DAYS},90,12,10,"), "holdout_conversions is empty"),
        ((f"{GROUPS},conversions", f"TV,{DAYS},90,12,10,1,3"), "but not both"),
        ((HEADER, *(f"TV,{DAYS},{n},1" for n in range(201))), "200 tests at most"),
    ],
)
def test_a_bad_row_is_named(lines, message):
    with pytest.raises(TouchlineError, match=message):
        read(*lines)


def test_a_test_of_a_part_is_not_taken_for_one_of_the_whole():
    (test,) = read(f"{HEADER},Campaign name,Audience", f"TV,{DAYS},9,3,spots,25%")
    assert (test.campaign, test.share) == ("spots", 0.25)
    with pytest.raises(TouchlineError, match="line 2: share is empty; a region is named"):
        read(f"{HEADER},geo", f"TV,{DAYS},9,3,North")
