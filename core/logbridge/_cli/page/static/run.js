// One run: its charts beside its log.

import { draw, mark } from "./charts.js";
import { ask, button, checkbox, field, fill, h, plural, select, stepRange, toast, whenSeen, whole } from "./dom.js";
import { logPane } from "./log.js";
import { forAlike, isTicked } from "./scope.js";
import { allRuns, call, fix, link, short, state } from "./state.js";

const MOST_CHARTS = 300;
const view = { log: false, filter: "", of: null };

export function runScreen({ file, name, line }) {
  // An address cannot hold a file name that is not UTF-8.
  file = state.project.sources.flatMap((each) => each.files).find((each) => each.toWellFormed?.() === file) ?? file;
  const source = state.project.sources.find((each) => each.files.includes(file));
  if (!source) return h("p.empty", null, `${short(file ?? "")} is not among the logs. `, h("a", { href: "#runs" }, "See the runs"));
  if (view.of !== source.path) Object.assign(view, { of: source.path, filter: "" });
  const siblings = allRuns().filter((run) => run.files.includes(file));
  // A fix may have renamed or parted it.
  let run = siblings.find((each) => each.name === name) ?? siblings[0];
  const [top, left, right] = [h("div.top"), h("section.charts", { "aria-label": "Charts" }), h("section.log", { "aria-label": "Log" })];
  call("run", { file, name: run?.name ?? null }).then((about) => {
    const cards = new Map();
    let marked;
    const showPoint = async (metric, index) => {
      const point = await call("point", { run: run.name, metric, index });
      // The filter may have left its chart out.
      if (!cards.has(metric)) {
        cards.set(metric, card(about.metrics.find((each) => each.name === metric)));
        left.querySelector(".grid").prepend(cards.get(metric));
      }
      marked?.unmark();
      (marked = cards.get(metric)).markAt(point);
      return point;
    };
    const card = (metric) => chartCard(run, metric, about.alike, async (index) => {
      const point = await showPoint(metric.name, index);
      if (point.file) log.showPoint(point, metric.name, index);
      else toast("This point stands in no line of text.");
    });
    const showRun = () => {
      fill(top, heading(source, siblings, run, file, about));
      fill(left, run ? charts(about, cards, card) : advice(source));
    };
    const onNumber = async (piece) => {
      if (piece.run !== run.name) {
        run = allRuns().find((each) => each.name === piece.run);
        history.replaceState(null, "", link("run", { file, name: run.name }));
        about = await call("run", { file, name: run.name });
        log.belongTo(run);
        showRun();
      }
      showPoint(piece.metric, piece.index);
    };
    const log = logPane(right, { file, run, onNumber });
    showRun();
    log.start(about.metrics[0]?.name, Number(line));
  });
  return [top, h("div.split", null, left, right)];
}

function heading(source, siblings, run, file, about) {
  const onchange = (event) => (location.hash = link("run", { file, name: event.target.value }));
  const [doubt] = source.doubts;
  const choices = link("doubts", { source: source.path });
  return [
    h("div.row", null,
      siblings.length > 1
        ? [select(siblings.map((each) => each.name), run.name, { onchange, "aria-label": "Run", class: "title" }), h("span.pill", null, `${siblings.length} runs in this log`)]
        : h("h1.cut", null, run?.name ?? short(file)),
      run && h("span.muted.cut.grow", { title: `Steps: ${run.steps_from}\nTimes: ${about.times_from}` }, `${run.status} · steps ${stepRange(run)} · ${run.steps_from.replace(/^(?="|the )/, "from ")}`),
      source.alternatives.length > 0 && !doubt && h("a", { href: choices }, "Other readings"),
      run && button("Steps and runs…", () => askHowToRead(file, run, about))),
    doubt && h("p.banner.row", null,
      doubt.line && h("a", { href: link("run", { file, name: run?.name ?? "", line: doubt.line }) }, `Line ${whole(doubt.line)}`),
      h("span.cut.grow", { title: doubt.message }, doubt.message),
      h("a", { href: choices }, source.doubts.length > 1 ? `See all ${source.doubts.length} doubts` : "See the doubt")),
  ];
}

const advice = (source) => h("div.advice", null,
  h("h2", null, "No curves so far"),
  h("p", null, "Click a number in the log, and say what the numbers on such lines are."),
  h("p.muted", null, source.error),
  button("Skip this file", () => fix("skip", { files: source.files }).then(() => (location.hash = "#runs"))));

function charts(about, cards, card) {
  const grid = h("div.grid");
  const isNew = ({ name }) => Boolean(state.project.news?.metrics.some(([added]) => added === name));
  const refresh = () => {
    const metrics = about.metrics.filter((metric) => metric.name.toLowerCase().includes(view.filter.toLowerCase()));
    metrics.sort((a, b) => isNew(b) - isNew(a));
    cards.clear();
    metrics.slice(0, MOST_CHARTS).forEach((metric) => cards.set(metric.name, card(metric)));
    fill(grid, [...cards.values()], metrics.length > MOST_CHARTS && h("p.muted", null, "Filter to see the others."));
  };
  const set = (key, value) => {
    view[key] = value;
    refresh();
  };
  refresh();
  const settings = Object.entries(about.config);
  const details = (title, items) => items.length > 0 && h("details", null, h("summary", null, plural(items.length, title)), h("ul", null, items.map((text) => h("li", null, text))));
  return [
    h("div.row", null,
      h("input.grow", { type: "search", value: view.filter, "aria-label": "Filter metrics", placeholder: `Filter ${plural(about.metrics.length, "metric")}`, oninput: (event) => set("filter", event.target.value) }),
      checkbox("Log scale", view.log, (event) => set("log", event.target.checked))),
    details("note", about.notes),
    details("setting", settings.map(([key, value]) => `${key} = ${value}`)),
    grid,
  ];
}

function chartCard(run, metric, alike, onPoint) {
  let curve, step, position = -1;
  const load = async (between) => {
    curve = await call("curve", { run: run.name, metric: metric.name, between });
    const onClick = (_, at) => onPoint(curve.index[(position = at)]);
    await draw(plot, [curve], { log: view.log, range: between, onClick, onZoom: load });
    await mark(plot, step);
  };
  const onkeydown = (event) => {
    const to = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined || !curve) return;
    event.preventDefault();
    onPoint(curve.index[(position = Math.max(0, Math.min(to, curve.x.length - 1)))]);
  };
  const edit = (title, action, name) => () => {
    const others = forAlike(alike);
    const apply = () => fix("metric", { run: run.name, metric: metric.name, name: name?.value ?? null, alike: isTicked(others) });
    if (name || others) ask(`${title} ${metric.name}`, [name && field("New name", name), others], action, apply);
    else apply();
  };
  const plot = h("div.plot", { tabindex: 0, role: "group", "aria-label": `${metric.name}: the arrow keys go through its points`, onkeydown });
  const summary = plural(metric.points, "point");
  const reading = h("span.muted.cut.grow", { "aria-live": "polite" }, summary);
  const card = h("article.card", { "aria-label": metric.name },
    h("div.row", null,
      h("h3.cut.grow", { title: `${metric.name}, from the key ${metric.key}` }, metric.name),
      h("span.muted", { title: "The last value" }, metric.last)),
    plot,
    h("div.row", null, reading,
      button("Rename", edit("Rename", "Rename", h("input", { value: metric.name, required: true })), "plain"),
      button("Leave out", edit("Leave out", "Leave out"), "plain")));
  whenSeen(card, load);
  card.markAt = (point) => {
    card.classList.add("chosen");
    card.scrollIntoView({ block: "nearest" });
    fill(reading, `${point.value} at step ${whole(point.step)}`);
    mark(plot, (step = point.step));
  };
  card.unmark = () => {
    card.classList.remove("chosen");
    fill(reading, summary);
    mark(plot, (step = undefined));
  };
  return card;
}

function askHowToRead(file, run, about) {
  const number = (key, step) => h("input", { type: "number", step, value: about.numbers[key] });
  const inputs = {
    step_key: select([["", "As now"], ["none", "Row numbers"], ...about.metrics.map((metric) => metric.key)], ""),
    epoch_length: number("epoch_length", 1),
    step_scale: number("step_scale", "any"),
    step_offset: number("step_offset", 1),
    on_restart: select([["", "As now"], ["split", "A new run begins"], ["resume", "It resumed: later values win"], ["first", "It resumed: earlier values win"], ["auto", "Go by the curves"]], ""),
    run_key: h("input", { placeholder: "such as seed, or none" }),
    name: h("input", { placeholder: run.name }),
  };
  const labels = {
    step_key: "Take the steps from", epoch_length: "Steps in an epoch, if they start again in each", step_scale: "Multiply the steps by",
    step_offset: "Add to the steps", on_restart: "When the steps go back", run_key: "A run for each value of the field", name: "Name",
  };
  const others = forAlike(about.alike);
  const wholeRun = run.files.length > 1 && checkbox(`Multiply, add and name in all ${run.files.length} files of this run`, true);
  ask(`Steps and runs of ${short(file)}`, [Object.keys(inputs).map((key) => field(labels[key], inputs[key])), wholeRun, others], "Apply", () => {
    const given = Object.entries(inputs).filter(([, input]) => input.value && input.value !== input.defaultValue);
    const keys = Object.fromEntries(given.map(([key, input]) => [key, input.type === "number" ? Number(input.value) : input.value]));
    return fix("reading", { file, keys, alike: isTicked(others), others: isTicked(wholeRun) ? run.files : [] });
  });
}
