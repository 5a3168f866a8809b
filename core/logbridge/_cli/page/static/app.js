// The frame of the page: its header, and which screen is shown.

import { compareScreen } from "./compare.js";
import { button, fill, h, toast } from "./dom.js";
import { doubtsScreen } from "./doubts.js";
import { projectScreen } from "./project.js";
import { runScreen } from "./run.js";
import { saveScreen } from "./save.js";
import { allRuns, call, change, show, state } from "./state.js";

const SCREENS = { runs: projectScreen, run: runScreen, doubts: doubtsScreen, compare: compareScreen, save: saveScreen };
const main = document.querySelector("main");

function header(current) {
  const { paths, sources, fixes, unsaved, to } = state.project;
  const tab = (screen, label, count, kind = "count") =>
    h("a", { href: `#${screen}`, "aria-current": screen === current && "page" },
      label, count ? h(`span.${kind}`, null, count) : null);
  return [
    h("strong", null, "logbridge"),
    h("span.where", { title: paths.join(" ") }, paths.join(" ")),
    sources && h("nav", null,
      tab("runs", "Runs", allRuns().length),
      tab("doubts", "Doubts", sources.filter((source) => source.doubts.length).length, "count.warn"),
      tab("compare", "Compare"),
      tab("save", to.length ? "Save and import" : "Save", Object.keys(unsaved).length && "unsaved", "count.accent")),
    sources && button("Undo", () => change("undo"), "", { disabled: !fixes, title: "Take back the last fix" }),
    sources && button("Read again", () => change("read"), "", { title: "For logs or rules that have changed on disk" }),
  ];
}

function render() {
  const [name, query] = location.hash.slice(1).split("?");
  const screen = Object.hasOwn(SCREENS, name) ? name : "runs";
  const hadFocus = document.activeElement.textContent;
  const bar = fill(document.querySelector("header"), header(screen === "run" ? "runs" : screen));
  main.className = screen;
  if (!state.project.sources) {
    fill(main, h("div.empty", null, h("p", null, "Reading the logs…"), h("progress", { value: state.project.progress })));
    return;
  }
  fill(main, SCREENS[screen](Object.fromEntries(new URLSearchParams(query))));
  if (document.activeElement === document.body) {
    const same = [...bar.querySelectorAll("button:enabled")].find((each) => each.textContent === hadFocus);
    (same ?? main).focus({ preventScroll: true });
  }
}

async function load() {
  show(await call("project"));
  if (!state.project.sources) setTimeout(load, 200);
}

state.onChange = render;
addEventListener("hashchange", () => {
  render();
  main.scrollTo(0, 0);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
addEventListener("unhandledrejection", (event) => toast(event.reason?.message ?? "Something failed.", true));
load();
