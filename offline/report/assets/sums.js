// Sums the blocks of levels.py for a choice of days, model, conversion and customers.
// A return is withheld where a summary withholds it: see verdicts.py and caused.py.

import { unpackColumns, unpackJson } from "./blocks.js";

const MILLIONTHS = 1e6;
const MOST_MISSING = 0.1;
const NO_LINE = -1; // see lines.py
export const blank = () => ({
  touches: 0,
  spend: 0,
  missing: 0,
  conversions: 0,
  new_conversions: 0,
  value: 0,
});

/** Whether the span is made of this level's periods. */
export function holds(level, { first, last }) {
  return Boolean(level?.edges.includes(first) && level.edges.includes(last + 1));
}

/** Sums by `placeOf(names, day)`, which gives undefined for what is to be left out. */
export async function summed(level, choice, placeOf, activity = "activity") {
  const names = await unpackJson(level.keys), sums = new Map();
  async function add(block, width, take) {
    if (!level.blocks[block]) return;
    const [keys, periods, ...figures] = await unpackColumns(level.blocks[block], width);
    for (let at = 0; at < keys.length; at++) {
      const day = level.edges[periods[at]];
      const place = day < choice.first || day > choice.last
        ? undefined
        : placeOf(names[keys[at]], day);
      if (place === undefined) continue;
      const sum = sums.get(place) ?? sums.set(place, blank()).get(place);
      take(sum, figures, at);
    }
  }
  await add(activity, 5, (sum, [touches, spend, missing], at) => {
    sum.touches += touches[at];
    sum.spend += spend[at];
    sum.missing += missing[at];
  });
  const ofNew = choice.customers !== "returning", ofOld = choice.customers !== "new";
  await add(
    `${choice.conversion}/${choice.model}`,
    6,
    (sum, [count, value, oldCount, oldValue], at) => {
      sum.conversions += ofNew * count[at] + ofOld * oldCount[at];
      sum.value += ofNew * value[at] + ofOld * oldValue[at];
      sum.new_conversions += count[at];
    },
  );
  for (const sum of sums.values()) for (const name in sum) sum[name] /= MILLIONTHS;
  return sums;
}

export function withRatios(sum, isJudged = true) {
  const { spend, conversions, value } = sum;
  const roas = isJudged && spend ? value / spend : null;
  return { ...sum, roas, cpa: isJudged && spend && conversions > 0 ? spend / conversions : null };
}

/** Ratios are those of the sums of the rows that have a return. */
export function total(rows) {
  const [all, judged] = [blank(), blank()];
  for (const row of rows) {
    for (const name of ["spend", "conversions", "new_conversions", "value"]) {
      all[name] += row[name];
      if (row.roas !== null) judged[name] += row[name];
    }
  }
  const { roas, cpa } = withRatios(judged);
  return { ...all, roas, cpa };
}

/** The channels, or else the lines, whose spend is missing from too many of the chosen days. */
async function lackingSpend(level, { first, last }, byLine) {
  const sumLines = (placeOf) => summed(level, { first, last }, placeOf, "lines");
  const byDay = await sumLines((_, day) => day);
  const spent = [...byDay.keys()].filter((day) => byDay.get(day).spend).sort((a, b) => a - b);
  const step = Math.max(...spent.slice(1).map((day, at) => day - spent[at]));
  const isBeyond = (day) =>
    spent.length > 1 && (day < spent[0] - step || day > spent.at(-1) + step);
  const owner = ([name, line]) => (line === NO_LINE ? undefined : byLine ? line : name);
  const beyond = await sumLines((key, day) => (isBeyond(day) ? owner(key) : undefined));
  return [...await sumLines(owner)].filter(([name, { touches, spend, missing }]) =>
    missing > MOST_MISSING * (spend + missing) || beyond.get(name)?.touches > MOST_MISSING * touches
  ).map(([name]) => name);
}

/** The rows that `incremental` estimates, each with whether its spend is missing. */
async function estimatedRows({ levels, estimated }, choice, channel) {
  const lacking = new Set(await lackingSpend(levels.channel, choice, Boolean(channel)));
  if (!channel) return new Map(estimated.map((name) => [name, lacking.has(name)]));
  const ads = (await unpackJson(levels.campaign.keys))
    .filter(([name, , line]) => name === channel && line !== NO_LINE);
  return new Map(ads.map(([, campaign, line]) => [campaign, lacking.has(line)]));
}

/** A row for each channel, or for each campaign of the chosen one. */
export async function summedRows(about, choice, channel = "") {
  const everyone = { ...choice, customers: "" }; // whether a row can be judged depends on all
  const channels = await summed(about.levels.channel, everyone, ([name]) => name);
  const all = channels.values().reduce((sum, each) => sum + each.conversions, 0);
  const isPartial = channels.get("(unscored)")?.conversions > about.mostUnscored * all;
  const isCausal = choice.model === "incremental" && about.estimated.length > 0;
  const estimated = isCausal ? await estimatedRows(about, choice, channel) : new Map();
  const level = about.levels[channel ? "campaign" : "channel"];
  const placeOf = ([name, campaign]) => (!channel ? name : name === channel ? campaign : undefined);
  const wholes = channel ? await summed(level, everyone, placeOf) : channels;
  const sums = choice.customers ? await summed(level, choice, placeOf) : wholes;

  function doubt(name, sum) {
    if (isPartial) return "the model was not yet active";
    if (estimated.has(name)) return estimated.get(name) && "spend is missing on some days";
    if (sum.conversions) return false;
    return isCausal ? "not estimated" : !sum.touches && "no touches";
  }
  return [...sums].map(([name, sum]) => {
    const why = sum.spend && doubt(name, wholes.get(name));
    return { name, ...withRatios(sum, !why), verdict: why ? `○ cannot be judged: ${why}` : null };
  }).filter((row) => row.touches || row.spend || row.conversions || row.value);
}
