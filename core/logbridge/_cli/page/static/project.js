// The project at a glance: what needs a look, the runs, and the files that were passed over.

import { sparkline } from "./charts.js";
import { ask, button, field, figure, fill, h, plural, stepRange, whole } from "./dom.js";
import { allRuns, fix, link, linkToRun, short, state } from "./state.js";

const PAGE = 100;
const last = (run) => run.curve?.y.at(-1) ?? Infinity;
const settingsOf = (run) => Object.entries(run.settings).map(([key, value]) => `${key}=${value}`);
const byText = new Intl.Collator("en", { numeric: true }).compare;
const ORDERS = {
  Run: (a, b) => byText(a.name, b.name),
  Curve: (a, b) => byText(a.metric, b.metric),
  Last: (a, b) => last(a) - last(b) || 0,
  Steps: (a, b) => a.last_step - b.last_step,
  Settings: (a, b) => byText(settingsOf(a).join(), settingsOf(b).join()),
  Status: (a, b) => b.source.doubts.length - a.source.doubts.length || byText(a.status, b.status),
};
const doubtsFirst = (a, b) => Math.sign(b.source.doubts.length) - Math.sign(a.source.doubts.length);
const list = { search: "", order: null, sign: 1, shown: PAGE };

function matches(...texts) {
  const text = texts.flat().join(" ").toLowerCase();
  return list.search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

export function projectScreen() {
  const [results, actions] = [h("div"), h("div.row")];
  const refresh = (focused) => {
    fill(results, failures(), runTable(refresh, () => fill(actions, choiceButtons())), passedOver());
    fill(actions, choiceButtons());
    results.querySelector(focused ?? "nothing")?.focus();
  };
  const oninput = (event) => {
    Object.assign(list, { search: event.target.value, shown: PAGE });
    refresh();
  };
  refresh();
  const search = h("input.search", {
    type: "search", value: list.search, oninput, "aria-label": "Search", placeholder: "Search names, files and settings",
  });
  const near = state.project.passed_over.filter((file) => file.is_near).length;
  const showNear = () => {
    results.querySelector("section")?.scrollIntoView();
    results.querySelector(".passed button")?.focus({ preventScroll: true });
  };
  return [h("div.toolbar", null, search, actions, near > 0 && button(`Passed over: ${plural(near, "file")} with numbers`, showNear, "plain")), results];
}

function choiceButtons() {
  const runs = allRuns().filter((run) => state.chosen.has(run.name));
  if (!runs.length) return h("span.muted", null, "Tick runs to compare, join, part or skip them.");
  const names = runs.map((run) => run.name);
  const join = () => {
    const name = h("input", { value: names[0], required: true });
    const how = h("p.muted", null, "Their files are read as one training, in the order of their names.");
    ask(`Join ${plural(runs.length, "run")}`, [how, field("Name", name)], "Join", () => fix("join", { runs: names, name: name.value }));
  };
  const files = [...new Set(runs.flatMap((run) => run.files))];
  return [
    h("span.muted", null, `${plural(runs.length, "run")}:`),
    button("Compare", () => (location.hash = "#compare")),
    button("Join…", join, "", { disabled: runs.length < 2 }),
    button("Part into a run for each file", () => fix("part", { runs: names }), "", { disabled: !runs.some((run) => run.files.length > 1) }),
    button(`Skip ${plural(files.length, "file")}`, () => fix("skip", { files })),
  ];
}

function failures() {
  const { sources, warnings } = state.project;
  const failed = sources.filter((source) => source.error && matches(source.path));
  return [
    failed.slice(0, PAGE).map((source) =>
      h("p.banner.bad", null, h("a", { href: link("run", { file: source.files[0] ?? source.path }) }, short(source.path)), ` gave no run: ${source.error}`)),
    warnings.map((text) => h("p.banner", null, text)),
  ];
}

function runTable(refresh, onChoice) {
  const runs = allRuns().filter((run) => matches(run.name, run.files, run.status, settingsOf(run), run.source.doubts.map((doubt) => `doubt ${doubt.code}`)));
  runs.sort(list.order ? (a, b) => list.sign * ORDERS[list.order](a, b) : doubtsFirst);
  if (!runs.length) return h("p.empty", null, list.search ? "No run matches." : "No runs so far.");
  const heading = (name) => {
    const sort = () => {
      Object.assign(list, { order: name, sign: list.order === name ? -list.sign : 1 });
      refresh("th[aria-sort] button");
    };
    return h("th", { "aria-sort": list.order === name && (list.sign > 0 ? "ascending" : "descending") }, button(name, sort, "plain"));
  };
  const chooseAll = (event) => {
    runs.forEach((run) => choose(run, event.target.checked));
    refresh("th input");
  };
  const all = h("input", { type: "checkbox", "aria-label": "Tick all", checked: runs.every((run) => state.chosen.has(run.name)), onchange: chooseAll });
  const more = () => {
    list.shown += 5 * PAGE;
    refresh(`tbody tr:nth-child(${list.shown - 5 * PAGE + 1}) a`);
  };
  return [
    h("table.runs", null,
      h("thead", null, h("tr", null, h("th", null, all), Object.keys(ORDERS).map(heading))),
      h("tbody", null, runs.slice(0, list.shown).map((run) => row(run, onChoice)))),
    runs.length > list.shown && h("p", null, button(`Show more of the ${whole(runs.length)}`, more)),
  ];
}

const choose = (run, isChosen) => (isChosen ? state.chosen.add(run.name) : state.chosen.delete(run.name));

function row(run, onChoice) {
  const onchange = (event) => {
    choose(run, event.target.checked);
    onChoice();
  };
  const { doubts, path } = run.source;
  const files = run.files.map(short);
  const settings = settingsOf(run);
  return h("tr", null,
    h("td", null, h("input", { type: "checkbox", "aria-label": `Tick ${run.name}`, checked: state.chosen.has(run.name), onchange })),
    h("td", null, h("a.name", { href: linkToRun(run) }, run.name),
      h("div.muted.cut", { title: files.join("\n") }, files.length > 1 && `${files.length} files: `, files.join(", "))),
    h("td", null, run.curve && h("a", { href: linkToRun(run), tabindex: -1, "aria-hidden": "true" }, sparkline(run.curve))),
    h("td", null, run.curve && figure(run.curve.y.at(-1)), h("div.muted.cut", { title: run.metric }, run.metric)),
    h("td", null, stepRange(run), h("div.muted", null, `${plural(run.points, "point")} in all`)),
    h("td", { title: settings.join("\n") }, h("div.settings", null, settings.slice(0, 6).map((text) => h("span", null, text)))),
    h("td", null, h(`div.${run.status === "failed" || run.status === "killed" ? "problem" : "muted"}`, null, run.status),
      doubts.length > 0 && h("a.pill.warn", { href: link("doubts", { source: path }) }, `doubt: ${doubts[0].code}`)));
}

function passedOver() {
  const counts = Object.entries(state.project.passed_over_counts);
  const files = state.project.passed_over.filter((file) => matches(file.path));
  if (!counts.length) return null;
  const take = (file) => async () => {
    await fix("take", { files: [file.path] });
    if (state.project.sources.some((source) => source.files.includes(file.path))) location.hash = link("run", { file: file.path });
  };
  const fileRow = (file) => h("tr", null,
    h("td", null, short(file.path)),
    h("td.muted", null, file.reason.replace(/; (name|if it is) .*/i, "")),
    h("td", null, button("Take", take(file), "", { "aria-label": `Take ${short(file.path)}` })));
  return h("section", null,
    h("h2", null, "Passed over"),
    h("p.muted", null, counts.map(([reason, count]) => `${reason}: ${whole(count)}`).join(" · ")),
    h("table.passed", null, h("tbody", null, files.slice(0, PAGE).map(fileRow))),
    files.length > PAGE && h("p.muted", null, "Search to find the others."));
}
