// Connects the explorer's controls to what it draws.

import { dayName, dayNumber, monthName, periods, spanName } from "./days.js";
import { download } from "./download.js";
import { element, option, part } from "./elements.js";
import { spoken } from "./formats.js";
import { drawTable, drawTotals } from "./table.js";
import { drawTrend } from "./trend.js";
import { tableView, trendView } from "./views.js";

const about = JSON.parse(part("about").textContent);
let drawing = Promise.resolve();

function chosen() {
  const model = part("model").value;
  if (!about.days) return { model };
  const [first, last] = about.days;
  return {
    model,
    first: Math.max(dayNumber(part("from").value || dayName(first)), first),
    last: Math.min(dayNumber(part("to").value || dayName(last)), last),
    conversion: Number(part("conversion").value),
    customers: part("customers").value,
    channel: part("channel").value,
  };
}

function scopeOf({ model, first, last, conversion, customers, channel }) {
  if (!about.days) return { model };
  const days = { from: dayName(first), to: dayName(last) };
  const conversion_name = about.conversions[conversion].name;
  return {
    ...(channel && { channel }),
    model,
    ...days,
    conversion_name,
    customers: customers || "all",
  };
}

function caption(choice) {
  const model = `Under the ${spoken(choice.model)} model, which ${about.meanings[choice.model]}.`;
  if (!about.days) return model;
  const whose = choice.customers ? `${choice.customers} customers` : "all customers";
  const name = about.conversions.length > 1
    ? ` · ${about.conversions[choice.conversion].name}`
    : "";
  return `${choice.channel || "All channels"} · ${spanName(choice)}${name} · ${whose}. ${model}`;
}

function opener(name) {
  if (!about.channels?.includes(name) || part("channel").value) return null;
  return () => {
    part("channel").value = name;
    part("channel").focus();
    redraw();
  };
}

async function showTrend(view) {
  const measure = part("measure"), { columns } = view;
  const column = [measure.value, "roas", "conversions"]
    .map((key) => columns.find((each) => each.key === key)).find(Boolean);
  measure.replaceChildren(...columns.map((each) => option(each.title, each.key)));
  measure.value = column.key;
  const { points, note } = await trendView(about, view, part("by").value, column.key);
  part("trend").hidden = points.length < 2;
  part("trend-note").textContent = note ?? "";
  if (points.length > 1) drawTrend(points, column);
}

async function draw() {
  const view = await tableView(about, chosen());
  part("notes").textContent = view.notes.join(" ").trim();
  part("caption").textContent = view.rows ? caption(view.choice) : "";
  part("results").hidden = !view.rows;
  if (!view.rows) return;
  drawTotals(view);
  drawTable({ ...view, notChannels: about.notChannels, open: opener });
  part("download").onclick = () => download(view, scopeOf(view.choice));
  if (about.days) await showTrend(view);
}

/** One drawing at a time, so that the last choice is the one that stays. */
function redraw() {
  part("explore").ariaBusy = "true";
  const mine = drawing = drawing.then(draw).catch(reportError).then(() => {
    if (drawing === mine) part("explore").ariaBusy = "false";
  });
}

function offerPeriods() {
  const [first, last] = about.days, period = part("period");
  const recent = about.recent.filter((days) => days <= last - first);
  const months = periods({ first, last }, "month").reverse();
  const spans = [
    ["All days", { first, last }],
    ...recent.map((days) => [`Last ${days} days`, { first: last - days + 1, last }]),
    ...(months.length > 1 ? months : []).map((each) => [monthName(each.first), each]),
  ];
  const value = (span) => `${dayName(span.first)} ${dayName(span.last)}`;
  period.append(...spans.map(([name, span]) => option(name, value(span))));
  period.append(element("option", { value: "", disabled: true }, "Other days"));

  const ends = [part("from"), part("to")];
  function fitTrend() {
    const days = chosen().last - chosen().first, isDaily = about.levels.channel.grain === "day";
    part("by").value = !isDaily || days > 400 ? "month" : days > 45 ? "week" : "day";
    part("by").disabled = !isDaily;
  }
  period.onchange = () => {
    period.value.split(" ").forEach((day, at) => (ends[at].value = day));
    fitTrend();
  };
  for (const end of ends) {
    Object.assign(end, { min: dayName(first), max: dayName(last) });
    end.onchange = () => {
      period.value = ends.map((each) => each.value).join(" ");
      period.value ||= "";
      fitTrend();
    };
  }
  period.onchange();
}

if (about.days) offerPeriods();
part("explore").onchange = (event) => event.target === part("all") || redraw();
part("explore").hidden = false;
redraw();
