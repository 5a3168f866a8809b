// Shows the rules before they are saved, and imports.

import { ask, button, fill, h, plural, toast, whole } from "./dom.js";
import { busy, call, change, state } from "./state.js";

const MOST_ROWS = 1000;
let imported = null;

export function saveScreen() {
  const { unsaved, to, command, has_flags } = state.project;
  const files = Object.entries(unsaved);
  const results = h("div", null, imported && outcomes(imported));
  const save = async () => {
    await change("save");
    toast("Saved.");
  };
  const saveAndImport = async () => {
    fill(results, h("p.muted", null, "Importing…"));
    await change("save");
    await runImport([]);
  };
  return [
    h("h2", null, "Rules"),
    h("p.muted", null, files.length
      ? "Each fix is a rule. Once they are saved, every import reads the logs as you see them here."
      : "Nothing is unsaved: an import reads the logs as you see them here."),
    files.map(([file, lines]) => h("div.card", null, h("h3", null, file),
      h("pre.diff", null, lines.filter((line, at) => at || !line.startsWith("@@")).map(diffLine)))),
    h("div.row", null,
      files.length > 0 && button("Save", save, to.length ? "" : "primary"),
      to.length > 0 && button(`${files.length ? "Save and import" : "Import"} to ${to.join(" and ")}`, saveAndImport, "primary")),
    !to.length && [h("h2", null, "Import"), h("pre.card", null, command), h("p.muted", null, "Start review with --to, and a button here does that.")],
    has_flags && h("p.banner", null, "The flags that you gave to review are not saved. Give them to every import too."),
    results,
  ];
}

const diffLine = (line) =>
  line.startsWith("@@") ? h("div.muted", null, "…") : h({ "+": "div.added", "-": "div.removed" }[line[0]] ?? "div", null, line);

async function runImport(replace) {
  imported = null;
  try {
    imported = await busy(() => call("import_logs", { replace }));
  } finally {
    state.onChange();
  }
}

function outcomes({ counts, destinations, errors, outcomes }) {
  const isBad = (outcome) => ["refused", "failed"].includes(outcome.action);
  const refused = [...new Set(outcomes.filter((outcome) => outcome.action === "refused").map((outcome) => outcome.run))];
  const replace = (runs) => () => ask(`Replace ${plural(runs.length, "stored run")}?`, [
    h("p", null, `What ${state.project.to.join(" and ")} held of these runs is deleted, with any points that others added, and their logs are imported anew.`),
    h("ul.runs-named", null, runs.map((run) => h("li", null, run))),
  ], "Replace", () => runImport(runs));
  const mayHoldMore = (outcome) => !["created", "replaced", "failed"].includes(outcome.action);
  const row = (outcome) => h("tr", null,
    h("td", null, /^https?:\/\//.test(outcome.url ?? "") ? h("a", { href: outcome.url, target: "_blank", rel: "noreferrer" }, outcome.run) : outcome.run),
    h("td", null, outcome.sink),
    h(isBad(outcome) ? "td.problem" : "td", null, outcome.action),
    h("td.muted", null, [outcome.deletion || outcome.message, ...outcome.notes].filter(Boolean).join("; ")),
    h("td", null, mayHoldMore(outcome) && button("Replace…", replace([outcome.run]), "plain", { "aria-label": `Replace ${outcome.run}` })));
  const weight = (outcome) => 2 * isBad(outcome) + Boolean(outcome.deletion);
  return [
    h("h2", null, `Imported: ${Object.entries(counts).map(([action, count]) => `${whole(count)} ${action}`).join(", ") || "nothing"}`),
    [...errors, ...destinations.filter((each) => each.error).map((each) => `${each.sink}: ${each.error}`)].map((text) => h("p.banner.bad", null, text)),
    destinations.filter((each) => each.view).map((each) => h("pre.card", null, withLinks(each.view))),
    refused.length > 0 && h("p", null, button(`Replace the ${plural(refused.length, "refused run")}…`, replace(refused))),
    h("table", null, h("tbody", null, [...outcomes].sort((a, b) => weight(b) - weight(a)).slice(0, MOST_ROWS).map(row))),
  ];
}

const withLinks = (text) =>
  text.split(/(https?:\/\/\S+)/).map((part, at) => (at % 2 ? h("a", { href: part, target: "_blank", rel: "noreferrer" }, part.replace(/\?.{60,}/, "?…")) : part));
