"""The page in a real browser: its layout, and the explorer against the commands."""

import json
from pathlib import Path

import polars as pl
import pypdfium2
import pytest

from scripts.browser import settled
from tests.histories import CASES, event, history, write_events
from touchline.offline import api
from touchline.offline.report.wording import Money
from touchline.offline.simulation import simulate
from touchline.offline.tables.formulas import unescaped

# Text and marks outside their card or the window, and boxes that scroll or cut their content.
MISPLACED = """() => {
  const found = [], range = document.createRange();
  for (const each of document.querySelectorAll("header *, main *")) {
    if (!each.checkVisibility() || each.closest("select, svg")) continue;
    const frame = (each.parentElement.closest("section, aside") ?? document.body)
      .getBoundingClientRect();
    const texts = [...each.childNodes].filter((node) => node.nodeType === 3 && node.data.trim());
    const boxes = texts.map((node) => (range.selectNode(node), range.getBoundingClientRect()));
    const isOutside = [each.getBoundingClientRect(), ...boxes].some((box) =>
      box.width && (box.left < frame.left || box.right > Math.min(frame.right, innerWidth) + 0.5));
    const isCut = !each.matches("input") && getComputedStyle(each).overflow !== "visible";
    if (isOutside || isCut) found.push(each.outerHTML.slice(0, 80));
  }
  return found;
}"""
A4 = 696  # pixels between its margins
MARKUP = [
    "</script><img src=x onerror=alert(1)>",
    '=HYPERLINK("x","y"), <!--',
    "{{ 7 }} &amp; __proto__",
    "constructor",
    "-2026",
]


def assert_fits(page):
    for media, width in (("print", A4), ("screen", 1280), ("screen", 390)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(MISPLACED) == [], (media, width)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def printed(page):
    """The text of its PDF, which must fill A4 to the margins. One that is too wide is shrunk."""
    page.emulate_media(media="print")
    sheets = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    texts = [sheet.get_textpage() for sheet in sheets]
    boxes = [text.get_rect(n) for text in texts for n in range(text.count_rects())]
    assert sheets[0].get_width() == pytest.approx(595, abs=1)
    assert min(box[0] for box in boxes) == pytest.approx(37, abs=2)
    assert 530 < max(box[2] for box in boxes) < 560
    return [" ".join(text.get_text_range().split()) for text in texts]


def figures(row, model):
    """Of a summary's row. The page gives no cost where nothing was spent."""
    credit = row["models"][model]
    return credit | {"spend": row["spend"], "cpa": credit["cpa"] or None}


def assert_equal(rows, expected, model, prefix=""):
    """`rows` are downloaded, and `expected` are a summary's channels or campaigns."""
    shown = {next(iter(row.values())): row for row in rows}
    keys = [key for key in ("spend", "conversions", "value", "roas", "cpa") if key in rows[0]]
    assert {row["model"] for row in rows} == {model}
    for name in shown.keys() | expected.keys():
        cells = {key: shown.get(name, {}).get(prefix + key) for key in keys}
        own = figures(expected[name], model) if name in expected else dict.fromkeys(keys)
        found = {key: float(cell or 0) for key, cell in cells.items()}
        assert found == pytest.approx({k: own[k] or 0 for k in keys}, rel=1e-3, abs=1e-4), name
        if "roas" in keys:
            assert bool(cells["roas"]) == (own["roas"] is not None), name


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Half a year with a trained model and sign-ups. The last days' spend is yet to come."""
    folder, simulated = tmp_path_factory.mktemp("shop"), simulate("visits", users=2000, seed=1)
    simulated.write(folder / "whole.parquet")
    api.train(folder / "whole.parquet").save(folder / "model")
    events = pl.read_parquet(folder / "whole.parquet")
    sign_ups = (
        events.filter(type="click")
        .gather_every(9)
        .select(
            "user_id",
            pl.col("timestamp") + pl.duration(seconds=1),
            type=pl.lit("conversion"),
            conversion_name=pl.lit("sign_up"),
            event_id="s" + pl.col("event_id"),
        )
    )
    is_late = (pl.col("type") == "spend") & (pl.col("timestamp").dt.date() > pl.date(2026, 6, 25))
    pl.concat([events.remove(is_late), sign_ups], how="diagonal").write_parquet(
        folder / "e.parquet"
    )
    api.replay(folder / "e.parquet", model=folder / "model").save(folder / "out")
    return folder


def test_the_demo_opens_with_the_plan_of_budget(touchline, opened):
    result = touchline("demo", "--users", 2000)
    assert {"markov", "darnn", "incremental"} <= set(result.out.splitlines()[0].split())
    assert str(Path("touchline-demo/report.html").resolve()) in result.err
    plan = touchline("budget", "touchline-demo", "--days", 30, "--json").json()
    moves = {n: row["budget"] - row["at_past_share"] for n, row in plan["channels"].items()}
    page = opened("touchline-demo").page
    opening, first = page.inner_text("header"), max(moves, key=moves.get)
    assert page.inner_text("h1").startswith("Move $") and first in page.inner_text("h1")
    money = Money("USD")
    assert money(sum(each for each in moves.values() if each > 0)) in opening
    assert f"Expected gain\n+{money(plan['gain']['expected'])}" in opening
    assert f"holdout of “{plan['next_test']['channel']}”" in opening
    curve = page.locator("figure.of-lines", has_text=first).inner_text()
    assert f"plan {money(plan['channels'][first]['budget'])}" in curve
    assert "What to test next" in printed(page)[0]
    assert_fits(page)

    # On a phone, a swipe that starts on a chart scrolls the page.
    chart = page.locator(".plot").first
    chart.scroll_into_view_if_needed()
    box, before = chart.bounding_box(), page.evaluate("scrollY")
    finger = page.context.new_cdp_session(page)
    for kind, up in (("touchStart", 0), ("touchMove", 40), ("touchMove", 120), ("touchCancel", 0)):
        at = [{"x": 200, "y": box["y"] + 140 - up}] * (kind != "touchCancel")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    page.wait_for_function(f"() => scrollY > {before} + 40", timeout=5000)

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light


def test_an_evaluation_shows_its_trials(touchline, opened):
    shop = simulate(users=1500, seed=1)
    shop.write("shop.parquet")
    shop.truth.save(Path("truth.json"))
    flags = ["--models", "darnn,incremental,linear", "--truth", "truth.json", "--out", "out"]
    results = touchline("evaluate", "shop.parquet", *flags, "--json").json()
    report = opened("out")
    assert set(report.page.locator("h3").all_inner_texts()) >= {
        *("Credit against the truth", "How long an ad keeps working", "Credit by position"),
        *("Clicks or impressions (λ)", "Learning curves"),
    }
    misplaced = {name: each["misplaced_share"] for name, each in results["truth"]["models"].items()}
    best = min(misplaced, key=misplaced.get)
    assert report.page.inner_text("h1") == f"The {best} model is closest to the truth"
    [darnn] = report.rows("section:has-text('Predicting who converts')")
    assert darnn[1] == f"{results['prediction']['darnn']['auc']:.4f}"
    kept = {row[0]: row[-1] for row in report.rows("figure:has-text('Conversions kept')")}
    assert kept["linear"] == f"{results['budget']['linear']['1/2']['conversions']:.0f}"
    assert_equal(report.choose(model="linear"), results["channels"], "linear")
    assert_fits(report.page)


def test_each_control_gives_what_replay_gives(touchline, opened, shop):
    def replay(first, last, *flags):
        given = shop / "e.parquet", "--model", shop / "model", "--from", first, "--to", last
        return touchline("replay", *given, "--json", "--compare", *flags).json()

    report = opened(shop / "out")
    whole = json.loads((shop / "out/summary.json").read_text())["channels"]
    assert_equal(report.download(), whole, "incremental")

    # A listed period has Markov and intervals too, and a month is set against the month before.
    march = replay("2026-03-01", "2026-03-31")
    rows = report.choose(period="March 2026", model="markov")
    assert_equal(rows, march["channels"], "markov")
    assert_equal(rows, march["previous"]["channels"], "markov", "previous_")
    [tv] = [row for row in report.choose(model="incremental") if row["channel"] == "TV"]
    bounds = march["channels"]["TV"]["models"]["incremental"]["intervals"]["roas"]
    assert [float(tv["roas_low"]), float(tv["roas_high"])] == bounds

    # Any other days are summed in the page.
    odd = replay("2026-04-09", "2026-05-20", "--by", "campaign,customer")
    for model in ("first_touch", "darnn", "incremental"):
        rows = report.choose(from_="2026-04-09", to="2026-05-20", model=model)
        assert_equal(rows, odd["channels"], model)
        assert_equal(rows, odd["previous"]["channels"], model, "previous_")
    campaigns = odd["channels"]["Paid Social"]["campaigns"]
    assert_equal(report.choose(channel="Paid Social"), campaigns, "incremental")
    for customers in ("new", "returning"):
        own = {
            n: row["customers"][customers] | {"spend": row["spend"]} for n, row in campaigns.items()
        }
        assert_equal(rows := report.choose(customers=customers), own, "incremental")
        assert "roas" not in rows[0]

    sign_ups = replay("2026-04-09", "2026-05-20", "--conversion", "sign_up", "--by", "week")
    rows = report.choose(customers="", channel="", conversion="sign_up", model="markov")
    assert "markov model is worked out from all journeys" in report.page.inner_text("#notes")
    assert_equal(rows, sign_ups["channels"], "linear")
    report.choose(channel="Brand Search", by="week", measure="spend")
    report.page.press("#columns", "Home")
    report.page.press("#columns", "ArrowRight")
    week = [*sign_ups["channels"]["Brand Search"]["weeks"].values()][1]
    assert f"13 Apr to 19 Apr 2026: ${week['spend']:.2f}" in report.page.inner_text("#reading")

    # Where spend is missing, there is no return to flatter a channel.
    late = replay("2026-06-20", "2026-06-29", "--by", "campaign")["channels"]
    assert "missing_spend" in late["TV"]["models"]["incremental"]
    choice = {"channel": "", "conversion": "purchase", "model": "incremental"}
    assert_equal(report.choose(to="2026-06-29", from_="2026-06-20", **choice), late, "incremental")
    for name in ("TV", "Paid Social"):
        assert_equal(report.choose(channel=name), late[name]["campaigns"], "incremental")
    assert_fits(report.page)
    assert not report.choose(from_="2027-01-01")
    assert report.page.inner_text("#notes") == "There is no data in these days."


def test_a_campaign_is_judged_by_its_own_missing_spend(touchline, opened, shop):
    events = pl.read_parquet(shop / "whole.parquet")
    day, is_spend = pl.col("timestamp").dt.date(), pl.col("type") == "spend"
    is_social = is_spend & (pl.col("channel") == "Paid Social")
    # For a week only one campaign is on, and that week's spend is then lost.
    is_gap = is_social & day.is_between(pl.date(2026, 3, 8), pl.date(2026, 3, 14))
    first = events.filter(is_social)["campaign"].min()
    events.remove(is_gap & (pl.col("campaign") != first)).write_parquet("trained.parquet")
    events.remove(is_gap).write_parquet("e.parquet")
    api.train("trained.parquet").save("model")
    api.replay("e.parquet", model="model").save("out")
    flags = "--model", "model", "--from", "2026-03-02", "--to", "2026-03-20", "--by", "campaign"
    social = touchline("replay", "e.parquet", *flags, "--json").json()["channels"]["Paid Social"]
    paid = [row["models"]["incremental"] for row in social["campaigns"].values() if row["spend"]]
    assert {each["roas"] is None for each in paid} == {True, False}
    rows = opened("out").choose(from_="2026-03-02", to="2026-03-20", channel="Paid Social")
    assert_equal(rows, social["campaigns"], "incremental")


def test_the_keyboard_sorts_and_opens_a_channel(opened, shop):
    report = opened(shop / "out")
    page = report.page
    page.focus("#columns")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("[aria-sort=descending]") == "Conversions"
    shown = [float(row[2].replace(",", "")) for row in report.rows("#rows") if row[0][0] != "("]
    assert shown == sorted(shown, reverse=True)
    first = page.locator("#rows tbody button").first.inner_text()
    for key in (*["Tab"] * 5, "Enter"):
        page.keyboard.press(key)
    settled(page)
    assert page.inner_text("#caption").startswith(first)
    assert page.evaluate("document.activeElement.id") == "channel"


def test_a_page_short_of_room_keeps_campaigns_by_month(touchline, opened, monkeypatch):
    campaigns = (each | {"campaign": f"c{n % 20}"} for n, each in enumerate(history(1, users=300)))
    write_events(Path("events.jsonl"), list(campaigns))
    replayed = api.replay("events.jsonl")
    replayed.save("out")
    levels = json.loads(opened("out").page.text_content("#about"))["levels"]
    needed = sum(each["size"] for each in levels.values())
    monkeypatch.setattr("touchline.offline.report.explorer.ROOM", needed - 100)
    replayed.save("out")
    flags = "--from", "2026-02-01", "--to", "2026-02-28", "--by", "campaign", "--json"
    expected = touchline("replay", "events.jsonl", *flags).json()["channels"]["tv"]["campaigns"]
    report = opened("out")
    rows = report.choose(period="February 2026", channel="tv", model="linear")
    assert_equal(rows, expected, "linear")
    assert not report.choose(from_="2026-02-03")
    assert "campaigns only for the periods in the list" in report.page.inner_text("#notes")
    assert report.choose(channel="")


def test_names_stay_text_and_spend_with_no_date_cannot_be_narrowed(touchline, opened):
    touches = [event(f"t{n}", n, name, campaign=name) for n, name in enumerate(MARKUP)]
    write_events(Path("events.jsonl"), [*touches, event("order", 5, value=50)])
    pl.DataFrame({"channel": MARKUP, "cost": 1}).write_csv("spend.csv")
    assert touchline("replay", "events.jsonl", "--spend", "spend.csv", "--out", "out").code == 0
    report = opened("out")
    assert report.rows("section:has-text('Top paths')")[0][0] == " → ".join(MARKUP)
    assert set(report.page.locator("#rows tbody button").all_inner_texts()) == set(MARKUP)
    saved = pl.Series([row["channel"] for row in report.download()])
    assert set(unescaped(saved)) == set(MARKUP) and not saved.str.contains("^[=-]").any()
    [row] = [each for each in report.choose(channel=MARKUP[1]) if each["campaign"] != "(none)"]
    assert row["campaign"] == row["channel"] == f"'{MARKUP[1]}"
    assert report.page.locator("img").count() == 0
    assert report.page.is_disabled("#from") and report.page.is_hidden("#trend")


def test_long_names_fit_and_every_row_prints(touchline, opened):
    paths = pl.read_csv(CASES / "report/long.csv")
    more = paths.with_columns(path=pl.col("path").str.replace_all(" ", "_") + "_again")
    api.paths(pl.concat([paths, more]), spend=CASES / "report/long.spend.csv").save("out")
    page = opened("out").page
    assert page.locator("#rows tbody tr:visible").count() == 15
    assert "Region_13_-_Spring_Sale_2026_again" in "".join(printed(page)).replace(" ", "")
    page.emulate_media(media="screen")
    page.press("#all", "Space")
    assert page.locator("#rows tbody tr:visible").count() == 28
    assert_fits(page)
