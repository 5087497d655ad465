// Works out what to show for a choice, and says why where the page cannot give what was asked.

import { unpackJson } from "./blocks.js";
import { dayName, isWholeMonths, periods, spanBefore, spanName } from "./days.js";
import { measures, spoken } from "./formats.js";
import { blank, holds, summed, summedRows, withRatios } from "./sums.js";

const OF_WHOLE_JOURNEYS = ["markov", "shapley"];

const NO_DATA = "There is no data in these days.";

function tooFine({ channel, campaign }, choice) {
  const [level, what] = holds(channel, choice) ? [campaign, "campaigns"] : [channel, "figures"];
  const kept = { month: "for the periods in the list", whole: "for all the days together" };
  const held = level ? `${what} only ${kept[level.grain]}` : `no ${what}`;
  const flags = `--from ${dayName(choice.first)} --to ${dayName(choice.last)}`;
  return `To stay small, this page holds ${held}. For the rest, run touchline replay ${flags}.`;
}

/** The choice with a model that can be summed, and the reason if that is another one. */
function summable(about, choice) {
  const { name, models, fallback } = about.conversions[choice.conversion];
  if (models.includes(choice.model)) return [choice, ""];
  const why = OF_WHOLE_JOURNEYS.includes(choice.model)
    ? "is worked out from all journeys at once, and this page does not hold it for this choice"
    : `has not scored “${name}”`;
  const note = `The ${spoken(choice.model)} model ${why}. So this is the ${
    spoken(fallback)
  } model.`;
  return [{ ...choice, model: fallback }, note];
}

/** The rows of a whole summary, if the page holds one for this choice. */
async function prepared(about, { conversion, first, last, customers, channel, model }) {
  const block = about.days ? about.summaries[`${conversion}/${first}/${last}`] : about.summary;
  const rows = block && !customers && !channel && (await unpackJson(block))[model];
  return rows ? rows.map((row) => ({ ...row })) : null;
}

/** Null if the page's periods are too long for this choice, or its model cannot be summed. */
async function rowsFor(about, choice) {
  const { channel, campaign } = about.levels, whole = await prepared(about, choice);
  const canSum = holds(channel, choice) && (!choice.channel || holds(campaign, choice)) &&
    about.conversions[choice.conversion].models.includes(choice.model);
  if (!canSum) return whole;
  const rows = await summedRows(about, choice, choice.channel);
  const news = new Map(rows.map((row) => [row.name, row.new_conversions]));
  return whole?.map((row) => ({ ...row, new_conversions: news.get(row.name) ?? 0 })) ?? rows;
}

/** Gives each row its earlier figures, and adds the rows that have stopped since. */
function compare(rows, before) {
  const earlier = new Map(before.map((row) => [row.name, row]));
  const nothing = withRatios(blank());
  const stopped = new Set(earlier.keys()).difference(new Set(rows.map((row) => row.name)));
  for (const name of stopped) rows.push({ name, ...nothing });
  for (const row of rows) row.before = earlier.get(row.name);
}

/** Has no `rows` if there is nothing to show. */
export async function tableView(about, asked) {
  const isValued = about.conversions?.[asked.conversion].isValued ?? about.isValued;
  const heading = asked.channel ? "Campaign" : "Channel", whole = await prepared(about, asked);
  if (!about.days) {
    return { heading, choice: asked, rows: whole, columns: measures(about, isValued), notes: [] };
  }
  if (!(asked.first <= asked.last)) return { notes: [NO_DATA] };

  const [choice, note] = whole ? [asked] : summable(about, asked);
  const rows = await rowsFor(about, choice);
  if (!rows) return { notes: [tooFine(about.levels, choice)] };
  if (!rows.length) return { notes: [NO_DATA] };
  const notes = whole
    ? []
    : [note, "There are no verdicts or intervals, as they cannot be summed."];
  if (choice.customers) notes.push("Spend cannot be split by customer, so there is no return.");
  const earlier = spanBefore(choice);
  const before = earlier.first >= about.days[0] && await rowsFor(about, { ...choice, ...earlier });
  if (before) {
    compare(rows, before);
    notes.push(`Changes are against ${spanName(earlier)}.`);
  } else if (choice.first > about.days[0]) {
    notes.push("Nothing is compared, as this page lacks the whole of the period before.");
  }
  const hasNew = !choice.customers && "new_conversions" in rows[0];
  const columns = measures(about, isValued, choice.customers, hasNew);
  return { heading, choice, rows, before, columns, notes };
}

/** The measure `key` in each of some spans, which follow each other. */
async function series(about, choice, spans, key) {
  const isRatio = key === "roas" || key === "cpa";
  const isCounted = (row) =>
    [row.name, ""].includes(choice.channel) && !(isRatio && row.roas === null);
  const counted = new Set(
    (await summedRows(about, choice)).filter(isCounted).map((row) => row.name),
  );
  const places = spans.flatMap((each, at) => Array(each.last - each.first + 1).fill(at));
  const placeOf = ([name], day) => (counted.has(name) ? places[day - choice.first] : undefined);
  const sums = await summed(about.levels.channel, choice, placeOf);
  return spans.map((_, at) => (sums.has(at) ? withRatios(sums.get(at))[key] : isRatio ? null : 0));
}

/** A point for each day, week or month of a table's view. */
export async function trendView(about, view, by, key) {
  const [choice] = summable(about, view.choice), level = about.levels.channel;
  const spans = periods(choice, by),
    earlier = spanBefore(choice),
    back = choice.first - earlier.first;
  if (!spans.every((each) => holds(level, each))) return { points: [] };
  const earlierSpans = by === "month" && isWholeMonths(choice)
    ? periods(earlier, by)
    : spans.map(({ first, last }) => ({ first: first - back, last: last - back }))
      .filter((each) => each.last <= earlier.last);
  const isCompared = view.before && earlierSpans.every((each) => holds(level, each));
  const now = await series(about, choice, spans, key);
  const before = isCompared
    ? await series(about, { ...choice, ...earlier }, earlierSpans, key)
    : [];
  const note = choice === view.choice
    ? ""
    : `The trend is under the ${
      spoken(choice.model)
    } model, as ${view.choice.model} has no daily figures.`;
  return { note, points: spans.map((span, at) => ({ ...span, now: now[at], before: before[at] })) };
}
