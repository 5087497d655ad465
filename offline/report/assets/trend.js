// Draws one measure over time. The pointer or the arrow keys choose the period that is read out.

import { shortDay, spanName } from "./days.js";
import { element, part } from "./elements.js";

function roundTop(highest) {
  const unit = 10 ** Math.floor(Math.log10(highest || 1));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((each) => each * unit >= highest);
}

/** Each point is a period with its figure as `now`, and perhaps an earlier one as `before`. */
export function drawTrend(points, { title, writer }) {
  const figures = points.flatMap((each) => [each.now, each.before ?? 0]);
  const top = roundTop(Math.max(...figures)), write = writer(figures);
  const height = (figure) => `${Math.max(figure / top, 0) * 100}%`;
  const bars = points.map(({ now, before, isPartial }, at) =>
    element(
      "div",
      { onpointerenter: () => read(at) },
      element("i", { className: isPartial ? "partial" : "", style: `height:${height(now)}` }),
      Number.isFinite(before) && element("b", { style: `bottom:${height(before)}` }),
    )
  );
  let chosen = points.length - 1;

  function read(at) {
    bars[chosen].className = "";
    chosen = Math.min(Math.max(at, 0), points.length - 1);
    bars[chosen].className = "chosen";
    const { now, before } = points[chosen];
    const earlier = before === undefined ? "" : `, against ${write(before)} before`;
    part("reading").textContent = `${title}, ${spanName(points[chosen])}: ${write(now)}${earlier}`;
  }
  part("columns").onkeydown = (event) => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    read(to);
  };
  part("columns").replaceChildren(...bars);
  read(points.findLastIndex((each) => !each.isPartial));

  const ticks = [top, top / 2, 0], marked = new Set([0, points.length >> 1, points.length - 1]);
  part("heights").replaceChildren(...ticks.map((each) => element("span", {}, writer(ticks)(each))));
  part("dates").replaceChildren(
    ...[...marked].map((at) => element("span", {}, shortDay(points[at].first))),
  );
  part("key-before").hidden = points[0].before === undefined;
  part("key-partial").hidden = !points.some((each) => each.isPartial);
}
