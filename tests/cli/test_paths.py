import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.histories import assert_contains, history, write_events
from tests.models.path_cases import CASES, FOLDER, read_case

HEADER = "path,total_conversions,total_conversion_value,total_null\n"


@pytest.fixture
def paths(touchline):
    def run(rows, *flags):
        Path("paths.csv").write_text(HEADER + "\n".join(rows), encoding="utf-8")
        return touchline("paths", "paths.csv", "--json", *flags)

    return run


def credits(result, model="markov", measure="conversions"):
    return {
        name: each["models"][model][measure] for name, each in result.json()["channels"].items()
    }


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("case", CASES)
def test_known_answers(touchline, case, order):
    expected = read_case(case)[1]
    result = touchline("paths", FOLDER / f"{case}.csv", "--order", order, "--json")
    for measure, wanted in expected[f"markov_order_{order}"].items():
        assert credits(result, "markov", measure) == pytest.approx(wanted, rel=1e-9)
    for name, wanted in expected["rules"].items():
        model, measure = name.replace("linear_touch", "linear").rsplit("_", 1)
        assert credits(result, model, measure) == pytest.approx(wanted, rel=1e-9)


def test_an_empty_path_is_unattributed_and_fractions_are_kept(paths):
    result = paths([",2,10,5", "a >\u00a0b > ,0.5,4,1.5"], "--models", "all")
    for model in result.json()["channels"]["a"]["models"]:
        found = credits(result, model)
        assert found.pop("(unattributed)") == 2
        assert found["a"] + found["b"] == pytest.approx(0.5)


def test_a_nan_value_names_its_row(paths):
    assert "line 3" in paths(["a,1,1,1", "b,1,NaN,1"]).err


@pytest.mark.parametrize("order", [1, 2, 4])
def test_one_conversion_in_a_million_and_a_channel_seen_once(paths, order):
    result = paths(["a > b,1,3,999999", "once,0,0,1", "rare,0.000000001,0,0"], "--order", order)
    effects = credits(result, measure="removal_effect")
    assert effects == pytest.approx({"a": 1, "b": 1, "once": 0, "rare": 1e-9}, rel=1e-8, abs=0)


@pytest.mark.parametrize("rows", [["a,0,0,3"], [",1,1,1"], ["a,0,0,0"]])
def test_tables_with_nothing_to_share_still_add_up(paths, rows):
    result = paths(rows, "--models", "all", "--order", "auto", "--out", "out")
    assert sum(credits(result).values()) == result.json()["conversions"]


@pytest.mark.parametrize(
    ("flags", "touches"),
    [
        (["--collapse-repeats"], {"a": 2, "b": 1, "d": 2}),
        (["--first-occurrences"], {"a": 1, "b": 1, "d": 2}),
        (["--drop", "d"], {"a": 3, "b": 1, "d": 2}),
    ],
)
def test_transforms(paths, flags, touches):
    channels = paths(["a > a > b > a > d,1,1,0", "d > d,1,1,0"], *flags).json()["channels"]
    assert {name: each["touches"] for name, each in channels.items()} == touches


def test_another_separator_is_noticed(paths):
    assert "--sep '|'" in paths(["a|b,1,1,1", "a,1,1,1"]).err
    assert credits(paths(["a|b,1,1,1"], "--sep", "|")) == {"a": 0.5, "b": 0.5}


def test_auto_finds_the_order_that_the_paths_have(paths):
    assert (
        paths(["a > x,100,1,900", "b > x,100,1,900"], "--order", "auto").json()["markov_order"] == 1
    )
    assert (
        paths(["a > x,500,1,500", "b > x,10,1,990"], "--order", "auto").json()["markov_order"] == 2
    )
    rng = np.random.default_rng(0)
    noise = [
        " > ".join(rng.choice(list("abcde"), rng.geometric(0.3))) + ",1,1,0" for _ in range(3000)
    ]
    assert paths(noise, "--order", "auto").json()["markov_order"] == 1


def test_shapley_is_no_even_split(paths):
    rows = ["a,5000,1,5000", "b,100,1,9900", "a > b > a,6000,1,4000"]
    # b adds 0.01 to nothing and 0.1 to a, so it is owed 0.055 of the pair's 0.6.
    assert credits(paths(rows, "--models", "shapley"), "shapley")["b"] == pytest.approx(
        100 + 550, rel=0.02
    )


def test_shapley_drops_no_channel_of_a_long_journey(paths):
    long = " > ".join(f"c{number}" for number in range(200))
    found = credits(paths([f"{long},10,1,10"], "--models", "shapley"), "shapley")
    assert list(found.values()) == pytest.approx([0.05] * 200, rel=0.05)


def test_spend_transitions_and_saved_tables(paths):
    Path("spend.csv").write_text("channel,cost\na,5\nradio,2\n")
    result = paths(["a > =cmd(),1,20,3"], "--spend", "spend.csv", "--transitions", "--out", "out")
    assert credits(result, "linear", "roas") == {"a": 2, "=cmd()": None, "radio": None}
    steps = {
        (each["from"], each["to"]): each["probability"] for each in result.json()["transitions"]
    }
    assert steps == {
        ("(start)", "a"): 1,
        ("a", "=cmd()"): 1,
        ("=cmd()", "(conversion)"): 0.25,
        ("=cmd()", "(null)"): 0.75,
    }
    assert "'=cmd()" in pl.read_csv("out/channels.csv")["channel"]


@pytest.mark.parametrize("order", [1, 3])
def test_a_replay_and_its_path_table_agree(touchline, order):
    flags = ("--order", order, "--models", "linear,markov,shapley", "--json")
    replayed = touchline("replay", write_events("a.jsonl", history(1, 80)), "--out", "out", *flags)
    from_table = touchline("paths", "out/paths.csv", *flags).json()["channels"]
    for name, figures in from_table.items():
        shares = {
            m: {k: c[k] for k in ("conversions", "value")} for m, c in figures["models"].items()
        }
        assert_contains(replayed.json()["channels"][name]["models"], shares, 1e-6)


def test_paths_imports_no_torch():
    program = (
        "import sys; from touchline.cli.main import app;"
        " app(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    arguments = ["paths", FOLDER / "loops.csv", "--models", "all"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)


def test_a_bare_command_reads_the_projects_paths_and_spend(touchline):
    assert touchline("paths").code == 2
    Path("orders.csv").write_text("order,channel_path,revenue\nA1,b > a,120\nA2,a,80\n")
    Path("both.csv").write_text(
        "path_type,path,conversions,non_conversions,revenue\n"
        'campaign,Spring,2,10,50\nchannel,"[""c"",""a""]",2,10,50\n'
    )
    Path("spend.csv").write_text("channel,cost\na,25\n")
    assert "path_type" in touchline("paths", "both.csv").err
    Path("touchline.toml").write_text(
        '[sources.orders]\nfiles = "orders.csv"\nformat = "paths"\n'
        "constants = { conversions = 1 }\n"
        '[sources.both]\nfiles = "both.csv"\nformat = "paths"\nkeep = { path_type = "channel" }\n'
        '[sources.ads]\nfiles = "spend.csv"\nformat = "spend"\n'
    )
    result = touchline("paths", "--json")
    assert credits(result, "first_touch") == {"a": 1, "b": 1, "c": 2}
    assert credits(result, "last_touch", "roas")["a"] == 10
    assert touchline("paths", "both.csv", "--json").json()["value"] == 50


def test_an_arrow_far_down_the_file_separates_too(paths):
    rows = [*["a,1,0,0"] * 3000, "a -> b,2,0,0"]
    assert credits(paths(rows), "linear") == pytest.approx({"a": 3001, "b": 1})


def test_weights_are_no_evidence_for_a_higher_order(paths):
    rng = np.random.default_rng(0)
    drawn = [" > ".join(rng.choice(list("abcde"), rng.geometric(0.3))) for _ in range(3000)]
    rows = [path + (",2,1,0" if at % 9 else ",0,0,10") for at, path in enumerate(drawn)]
    assert paths(rows, "--order", "auto").json()["markov_order"] == 1


def test_spend_in_another_spelling_is_matched_and_the_rest_is_named(paths):
    Path("spend.csv").write_text("channel,cost\nPaid Search,5\nradio,2\n")
    result = paths(["paid_search,1,20,3"], "--spend", "spend.csv")
    assert credits(result, "linear", "roas") == {"paid_search": 4, "radio": None}
    assert "'radio'" in result.err


def test_every_map_flag_counts(touchline):
    Path("a.csv").write_text("journey,orders,takings\na,1,9\n")
    maps = ("path=journey", "total_conversions=orders", "total_conversion_value=takings")
    assert (
        touchline("paths", "a.csv", "--json", *(f"--map={each}" for each in maps)).json()["value"]
        == 9
    )


def test_results_never_replace_an_input(paths):
    Path("channels.csv").write_text(spend := "channel,cost\na,5\n")
    assert paths(["a,1,1,1"], "--spend", "channels.csv", "--out", ".").code == 2
    assert Path("channels.csv").read_text() == spend
