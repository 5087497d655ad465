// Saves the table in view as CSV.

import { element } from "./elements.js";

// As in tables/formulas.py: an apostrophe keeps a spreadsheet from running text as a formula.
const RISKY = /^(['\s]*[=+\-@]|'*[\t\r])/;

function cell(content) {
  if (typeof content !== "string") return content ?? "";
  return `"${content.replace(RISKY, "'$1").replaceAll('"', '""')}"`;
}

/** `scope` is repeated in every row, so that the file says what it holds. */
export function download({ heading, rows, columns, before }, scope) {
  const keys = columns.map((each) => each.key), earlier = before ? keys : [];
  const hasIntervals = keys.includes("roas") && rows.some((row) => row.interval);
  const ends = hasIntervals ? ["roas_low", "roas_high"] : [];
  const lines = [
    [
      heading.toLowerCase(),
      ...keys,
      ...ends,
      ...earlier.map((key) => `previous_${key}`),
      ...Object.keys(scope),
    ],
    ...rows.map((row) => [
      row.name,
      ...keys.map((key) => row[key]),
      ...ends.map((_, at) => row.interval?.[at]),
      ...earlier.map((key) => row.before?.[key]),
      ...Object.values(scope),
    ]),
  ];
  // Excel needs the byte order mark to read UTF-8.
  const text = `\uFEFF${lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("")}`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${heading.toLowerCase()}s.csv` }).click();
}
