// Talks to the server, and holds what all screens share.

import { plural, toast, whole } from "./dom.js";

export const state = {
  project: null,
  chosen: new Set(),
  onChange: () => {},
};

export async function call(action, what = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(what) };
  const response = await fetch(new URL(`api/${action}`, import.meta.url), request).catch(() => {
    throw new Error("logbridge review has stopped. Start it again, and open the new address.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let isBusy = false;
/** One change at a time, so that a double click does not make two. */
export async function busy(work) {
  if (isBusy) throw new Error("The last change is still under way.");
  document.body.setAttribute("aria-busy", (isBusy = true));
  try {
    return await work();
  } finally {
    document.body.setAttribute("aria-busy", (isBusy = false));
  }
}

export function show(project) {
  state.project = project;
  const names = new Set(allRuns().map((run) => run.name));
  state.chosen = new Set([...state.chosen].filter((name) => names.has(name)));
  state.onChange();
}

export const change = (action, what) => busy(async () => show(await call(action, what)));

export async function fix(kind, what) {
  await change("fix", { kind, ...what });
  const { changed, runs, points, metrics } = state.project.news;
  if (!changed) return toast("That rule changes no curve. Undo takes it back.", true);
  const shift = ([before, after], noun) => before !== after && `${plural(before, noun)} became ${whole(after)}`;
  const added = metrics.slice(0, 3).map(([name, count]) => `${name} has ${plural(count, "point")}`);
  const effects = [shift(runs, "run"), shift(points, "point"), ...added].filter(Boolean).join("; ");
  const isSurprising = points[1] < points[0] && kind !== "skip" && what.name !== null;
  toast(`Done${effects && `: ${effects}`}. ${isSurprising ? "Undo brings the points back." : "The rule is not saved yet."}`, isSurprising);
}

export const allRuns = () =>
  (state.project.sources ?? []).flatMap((source) => source.runs.map((run) => ({ ...run, source })));

export const link = (screen, what) => `#${screen}?${new URLSearchParams(what)}`;
export const linkToRun = (run) => link("run", { file: run.files[0], name: run.name });

/** Without the folder that every path begins with. */
export function short(path) {
  const [first, second] = state.project.paths;
  const root = first.replace(/\/*$/, "/");
  return second === undefined && path.startsWith(root) ? path.slice(root.length) : path;
}
