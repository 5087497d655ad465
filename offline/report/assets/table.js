// Draws the explorer's totals and its table.

import { element, part } from "./elements.js";
import { change } from "./formats.js";
import { total } from "./sums.js";

const FIRST_ROWS = 15;
const MOST_ROWS = 2100;
const order = { key: "spend", way: -1 };

export function drawTotals({ rows, before: earlier, columns }) {
  const whole = total(rows), before = earlier ? total(earlier) : null;
  part("totals").replaceChildren(...columns.map(({ key, title, writer }) => {
    const write = writer([whole[key], before?.[key] ?? 0]);
    const note = before && `${change(whole[key], before[key])} from ${write(before[key])}`;
    const figure = element(
      "dd",
      {},
      element("b", {}, write(whole[key])),
      note && element("small", {}, note),
    );
    return element("div", {}, element("dt", {}, title), figure);
  }));
}

/** Sorts the view's rows in place, so that a download has the same order. */
export function drawTable(view) {
  const { heading, rows, columns, notChannels, open } = view;
  if (!columns.some((each) => each.key === order.key)) order.key = columns[0].key;
  const meaning = (row) => Object.hasOwn(notChannels, row.name) ? notChannels[row.name] : "";
  const rank = (row) => 2 * Boolean(meaning(row)) + (row[order.key] === null);
  rows.sort((a, b) =>
    rank(a) - rank(b) || order.way * (a[order.key] - b[order.key]) || b.conversions - a.conversions
  );
  const shown = rows.slice(0, MOST_ROWS), rest = rows.slice(MOST_ROWS);
  if (rest.length) shown.push({ name: `(${rest.length} others)`, ...total(rest) });
  const writers = columns.map(({ key, writer }) => writer(shown.map((row) => row[key])));

  function header({ key, title }, at) {
    const onclick = () => {
      Object.assign(order, { key, way: key === order.key ? -order.way : -1 });
      drawTable(view);
      part("rows").tHead.querySelectorAll("button")[at].focus();
    };
    const ariaSort = key === order.key ? (order.way < 0 ? "descending" : "ascending") : null;
    return element("th", { scope: "col", ariaSort }, element("button", { onclick }, title));
  }
  function line(row, place) {
    const cells = columns.map(({ key, title }, at) => {
      const range = key === "roas" && row.interval?.map(writers[at]).join(" to ");
      const notes = [row.before && change(row[key], row.before[key]), range];
      const smalls = notes.map((note) => note && element("small", {}, note));
      const cell = element("td", {}, writers[at](row[key]), ...smalls);
      cell.dataset.label = title;
      if (row[key] === null) cell.className = "none";
      return cell;
    });
    const onclick = open(row.name), note = row.verdict || meaning(row);
    const name = onclick ? element("button", { onclick }, row.name) : element("span", {}, row.name);
    const head = element("th", { scope: "row" }, name, note && element("small", {}, note));
    return element("tr", { className: place < FIRST_ROWS ? "" : "extra" }, head, ...cells);
  }
  const names = element("th", { scope: "col" }, heading);
  part("rows").replaceChildren(
    element("thead", {}, element("tr", {}, names, ...columns.map(header))),
    element("tbody", {}, ...shown.map(line)),
  );
  part("more").hidden = shown.length <= FIRST_ROWS;
  part("size").textContent = rows.length.toLocaleString("en-US");
}
