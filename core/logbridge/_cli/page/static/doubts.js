// Each doubt as a choice between pictures: the reading that stands, and the others.

import { draw, swatch } from "./charts.js";
import { button, fill, h, plural, whenSeen, whole } from "./dom.js";
import { call, fix, link, short, state } from "./state.js";

export function doubtsScreen({ source: path }) {
  const { sources } = state.project;
  const asked = sources.filter((source) => source.path === path);
  const shown = [...asked, ...sources.filter((source) => source.doubts.length && source.path !== path)];
  if (!shown.length) {
    return h("div.empty", null, h("h2", null, "No doubts"),
      h("p", null, "That does not prove the logs right, so ", h("a", { href: "#runs" }, "look over the curves"), "."));
  }
  return shown.map(choice);
}

function choice(source) {
  const toLog = (line) => link("run", { file: source.files[0], ...(line && { line }) });
  return h("section.choice", { "aria-label": short(source.path) },
    h("h2", null, h("a", { href: toLog() }, short(source.path))),
    source.doubts.map((doubt) =>
      h("p", null, h("span.pill.warn", null, doubt.code), " ", doubt.line && [h("a", { href: toLog(doubt.line) }, `Line ${whole(doubt.line)}`), ": "], doubt.message)),
    h("div.grid", null,
      picture(source, null, "As it is read now"),
      source.alternatives.map((description, index) => picture(source, index, description)),
      h("article.card.advice", null,
        h("p", null, source.alternatives.length ? "Is none of them right?" : "logbridge sees no other way to read it."),
        h("a", { href: toLog(source.doubts[0]?.line) }, "Point at the numbers in the log"))));
}

function picture(source, index, description) {
  const [plot, facts] = [h("div.plot"), h("div.facts")];
  const take = button("Read it this way", () => fix("alternative", { source: source.path, index }), "primary");
  const card = h("article.card", { "aria-label": description }, h("h3", null, description), plot, facts,
    index === null ? h("span.pill", null, "In use") : take);
  card.classList.toggle("chosen", index === null);
  whenSeen(card, async () => {
    const reading = await call("picture", { source: source.path, index }).catch((error) => ({ errors: [error.message], runs: [] }));
    const runs = reading.runs.filter((run) => run.curve);
    // Curves of different metrics would flatten each other.
    const alike = runs.filter((run) => run.metric === runs[0].metric);
    take.disabled = !runs.length;
    fill(facts,
      reading.errors.map((text) => h("p.problem", null, text)),
      runs.length > 0 && [
        h("p", null, h("strong", null, plural(reading.count, "run")), `, ${plural(reading.metrics.length, "metric")}, ${plural(reading.points, "point")}`,
          index !== null && `; ${reading.doubts.length ? `doubt: ${[...new Set(reading.doubts)].join(", ")}` : "no doubt is left"}`),
        reading.points < reading.points_now && h("p.problem", null, `${plural(reading.points_now - reading.points, "point")} fewer than now`),
        alike.slice(0, 4).map((run, at) => h("div.cut", { title: run.name }, swatch(at), `${run.metric}, ${whole(run.curve.x[0])} – ${whole(run.curve.x.at(-1))} `, h("span.muted", null, run.name))),
        h("div.muted.cut", { title: reading.metrics.join("\n") }, reading.metrics.join(", ")),
      ]);
    await draw(plot, alike.map((run) => run.curve));
  });
  return card;
}
