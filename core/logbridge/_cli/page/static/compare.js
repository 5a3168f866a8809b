// Runs overlaid on one chart, or the mean and spread of groups of them.

import { draw, swatch } from "./charts.js";
import { checkbox, field, fill, h, plural, select } from "./dom.js";
import { allRuns, call, linkToRun, state } from "./state.js";

const AXES = { step: "Step", epoch: "Epoch", time: "Time, in minutes" };
const MOST_LINES = 100;
const how = { metric: null, axis: "step", mean: false, group_by: null };
let isLog = false;

export function compareScreen() {
  const [controls, plot, legend] = [h("div"), h("div.plot"), h("ul.legend-list")];
  const overlay = h("div.overlay", null, h("div.card", null, plot), legend);
  const runs = new Map(allRuns().map((run) => [run.name, run]));
  if (!runs.size) return h("p.empty", null, "There are no runs to compare.");

  async function refresh(news = {}) {
    overlay.setAttribute("aria-busy", true);
    const found = await call("compare", { runs: [...state.chosen], ...Object.assign(how, news) });
    const lines = found.lines.slice(0, MOST_LINES);
    const focused = [...controls.querySelectorAll("select, input")].indexOf(document.activeElement);
    fill(controls, form(found, refresh));
    controls.querySelectorAll("select, input")[focused]?.focus();
    const items = lines.map((line, at) => h("li", null, swatch(at),
      line.run ? h("a", { href: linkToRun(runs.get(line.run)) }, line.label) : h("span", null, line.label, h("span.muted", null, ` (${plural(line.count, "run")})`))));
    const note = (text) => h("li.muted", null, text);
    fill(legend, items,
      found.lines.length > MOST_LINES && note(`These are the first ${MOST_LINES} of ${found.lines.length}. Tick the runs that you want, or take their mean.`),
      found.lacking.length > 0 && note(`${plural(found.lacking.length, "run")} without this metric or axis: ${found.lacking.slice(0, 5).join(", ")}`));
    const onHover = (at) => {
      items.forEach((item, position) => item.classList.toggle("chosen", position === at));
      items[at].scrollIntoView({ block: "nearest" });
    };
    await draw(plot, lines, { log: isLog, onHover });
    overlay.setAttribute("aria-busy", false);
  }

  refresh();
  return [controls, overlay];
}

function form(found, refresh) {
  const toggle = (key) => (event) => {
    const others = found.group_by.filter((each) => each !== key);
    refresh({ group_by: event.target.checked ? [...others, key] : others });
  };
  const setLog = (event) => {
    isLog = event.target.checked;
    refresh();
  };
  return [
    h("div.row.wrap", null,
      field("Metric", select(found.metrics, found.metric, { onchange: (event) => refresh({ metric: event.target.value }) })),
      field("By", select(found.axes.map((axis) => [axis, Object.hasOwn(AXES, axis) ? AXES[axis] : axis]), found.axis, { onchange: (event) => refresh({ axis: event.target.value }) })),
      checkbox("Log scale", isLog, setLog),
      checkbox("Mean and spread over seeds", how.mean, (event) => refresh({ mean: event.target.checked })),
      h("span.muted", null, state.chosen.size ? `The ${plural(state.chosen.size, "run")} ticked under ` : "All runs; tick some under ", h("a", { href: "#runs" }, "Runs"))),
    how.mean && h("div.row.wrap", null,
      h("span.muted", null, found.settings.length ? "The band is one standard deviation. A line for each value of:" : "The band is one standard deviation."),
      found.settings.map((key) => checkbox(key, found.group_by.includes(key), toggle(key)))),
  ];
}
