// Days are whole numbers from 1970, and a span has a first and a last one.

const DAY_MS = 86_400_000;
const dateOf = (day) => new Date(day * DAY_MS);
const written = (day, parts) =>
  dateOf(day).toLocaleDateString("en-GB", { timeZone: "UTC", ...parts });

export const dayNumber = (name) => Date.parse(name) / DAY_MS;
export const dayName = (day) => dateOf(day).toISOString().slice(0, 10);
export const shortDay = (day) => written(day, { day: "numeric", month: "short" });
export const monthName = (day) => written(day, { month: "long", year: "numeric" });

export function spanName({ first, last }) {
  const end = written(last, { day: "numeric", month: "short", year: "numeric" });
  if (first === last) return end;
  const year = dateOf(first).getUTCFullYear();
  return `${shortDay(first)}${year === dateOf(last).getUTCFullYear() ? "" : ` ${year}`} to ${end}`;
}

export const isWholeMonths = ({ first, last }) => STARTS.month(first) && STARTS.month(last + 1);

/** As many calendar months before, if it is whole months, and else as many days. */
export function spanBefore(span) {
  const { first, last } = span, start = dateOf(first);
  if (!isWholeMonths(span)) return { first: 2 * first - last - 1, last: first - 1 };
  const earlier = start.setUTCMonth(start.getUTCMonth() - periods(span, "month").length);
  return { first: earlier / DAY_MS, last: first - 1 };
}

const STARTS = {
  day: () => true,
  week: (day) => dateOf(day).getUTCDay() === 1,
  month: (day) => dateOf(day).getUTCDate() === 1,
};

/** The days, weeks or months of a span. Those at its ends may be partial. */
export function periods({ first, last }, by) {
  const found = [];
  for (let day = first; day <= last; day++) {
    if (day === first || STARTS[by](day)) found.push({ first: day });
    found.at(-1).last = day;
  }
  for (const each of found) each.isPartial = !(STARTS[by](each.first) && STARTS[by](each.last + 1));
  return found;
}
