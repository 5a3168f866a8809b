// A window of a log's lines, with each number marked by what it became.

import { button, fill, h, select, whole } from "./dom.js";
import { lineEditor } from "./pointing.js";
import { call, link, short } from "./state.js";

const WINDOW = 120;
const USES = { counter: "step or count", point: "point", setting: "setting", time: "time", unread: "unread" };
// So that a fix leaves the log where it was.
let latest = {};

function about(piece) {
  if (piece.metric) return `A point of ${piece.metric}, in ${piece.run}`;
  if (piece.use === "unread") return piece.why ? `Not read: ${piece.why}` : "Not read";
  return { counter: "A step, or another counter", setting: "A setting", time: "A time" }[piece.use];
}

export function logPane(pane, { file, run, onNumber }) {
  let page, first;
  const pieces = new WeakMap();
  const [text, editor, position] = [h("div.text", { onclick: choose, onkeydown, onscroll: remember }), h("div.editor"), h("div.row")];

  function lineElement([number, parts]) {
    const gutter = h("span.gutter", { role: "button", tabindex: -1, "aria-label": `Line ${number}` }, String(number));
    pieces.set(gutter, { number, parts });
    const marked = parts.map((piece) => {
      if (!piece.use) return piece.text;
      const element = h(`span.n.${piece.use}`, { role: "button", tabindex: -1, title: about(piece) }, piece.text);
      pieces.set(element, { number, parts, piece });
      return element;
    });
    return h("div.line", { "data-line": number }, gutter, h("span", null, marked));
  }

  async function load(start, showing) {
    page = await call("lines", { file, first: (first = Math.max(1, start)), count: WINDOW, showing });
    const end = Math.min(first + WINDOW - 1, page.total);
    const turn = (label, line) => button(label, () => goTo(line).then(() => focusOn(lineAt(line)?.firstChild)), "plain.turn");
    fill(text,
      first > 1 && turn("Earlier lines", first - 1),
      page.lines.map(lineElement),
      end < page.total && turn("Later lines", end + 1),
      end === page.total && !page.is_whole && h("p.empty", null, "Only the first GiB of a log is shown."),
      !page.total && h("p.empty", null, "This log is no text, so there are no lines to show."));
    belongTo(run);
    text.querySelector("[role=button]")?.setAttribute("tabindex", 0);
    const onchange = (event) => goTo(Math.min(Number(event.target.value), page.total));
    const switchFile = (event) => (location.hash = link("run", { file: event.target.value, name: run.name }));
    fill(position,
      run?.files.length > 1
        ? select(run.files.map((each) => [each, short(each)]), file, { onchange: switchFile, "aria-label": "File", class: "grow" })
        : h("strong.cut.grow", { title: file }, short(file)),
      page.total > 0 && [
        h("span.legend", null, Object.entries(USES).map(([use, label]) => h(`span.n.${use}`, null, label))),
        h("input.goto", { type: "number", min: 1, placeholder: "Line", "aria-label": "Go to line", onchange }),
        h("span.muted", null, `of ${whole(page.total)}`),
      ]);
  }

  /** The points of the log's other runs are paler. */
  function belongTo(shown) {
    run = shown;
    text.querySelectorAll(".point").forEach((each) => each.classList.toggle("other", pieces.get(each).piece.run !== run.name));
  }

  const lineAt = (line) => text.querySelector(`[data-line="${line}"]`);

  async function goTo(line, showing) {
    if (!lineAt(line) || showing !== undefined) await load(line - WINDOW / 2, showing);
    lineAt(line)?.scrollIntoView({ block: "center" });
    remember();
  }

  function remember() {
    if (text.isConnected) latest = { file, first, top: text.scrollTop, run: run?.name, address: location.hash };
  }

  function highlight(element) {
    text.querySelectorAll(".chosen").forEach((each) => each.classList.remove("chosen"));
    element?.classList.add("chosen");
    element?.closest(".line").classList.add("chosen");
  }

  function focusOn(element, moves = true) {
    if (!element) return;
    text.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    element.setAttribute("tabindex", 0);
    if (moves) element.focus();
  }

  function choose(event) {
    const isOnWords = !pieces.has(event.target) && getSelection().isCollapsed;
    const element = isOnWords ? event.target.closest(".line")?.firstChild : event.target;
    if (!pieces.has(element)) return;
    const { number, parts, piece } = pieces.get(element);
    highlight(element);
    focusOn(element);
    const close = () => {
      fill(editor);
      element.focus();
    };
    fill(editor, lineEditor({ file, number, parts, piece, close, isConsole: page.is_console, about: piece && about(piece) }));
    element.closest(".line").scrollIntoView({ block: "nearest" });
    element.scrollIntoView({ block: "nearest" });
    editor.querySelector(".slot.chosen")?.scrollIntoView({ block: "nearest" });
    if (piece?.metric) onNumber(piece);
  }

  function onkeydown(event) {
    if (!pieces.has(event.target)) return;
    const line = event.target.closest(".line");
    const on = (each) => (each?.matches(".line") ? [...each.querySelectorAll("[role=button]")] : [each]);
    const at = on(line).indexOf(event.target);
    const near = (each) => on(each)[Math.min(at, on(each).length - 1)];
    const moves = {
      ArrowLeft: () => focusOn(on(line)[at - 1]),
      ArrowRight: () => focusOn(on(line)[at + 1]),
      ArrowUp: () => focusOn(near(line.previousSibling)),
      ArrowDown: () => focusOn(near(line.nextSibling)),
      Enter: () => {
        choose(event);
        (editor.querySelector(".slot.chosen select") ?? editor.querySelector("select, button")).focus();
      },
    };
    if (!moves[event.key]) return;
    event.preventDefault();
    moves[event.key]();
  }

  async function showPoint(point, metric, index) {
    const find = () => [...text.querySelectorAll(".point")].find((each) => {
      const { piece } = pieces.get(each);
      return piece.run === run.name && piece.metric === metric && piece.index === index;
    });
    const isLoaded = point.file === file && find();
    file = point.file;
    fill(editor);
    await goTo(point.line, isLoaded ? undefined : Number(point.value));
    const element = find() ?? lineAt(point.line)?.firstChild;
    highlight(element);
    focusOn(element, false);
    element?.scrollIntoView({ block: "center" });
  }

  async function start(metric, line) {
    const before = latest;
    const point = metric && (await call("point", { run: run.name, metric, index: 0 }));
    const isNewRun = run && before.run && before.run !== run.name && point?.file === file;
    if (line && before.address !== location.hash) {
      await goTo(line);
      highlight(lineAt(line)?.firstChild);
    } else if (before.file === file && !isNewRun) {
      await load(before.first);
      text.scrollTop = before.top;
    } else if (point?.file === file) await goTo(point.line);
    else await load(1);
    remember();
  }

  fill(pane, position, text, editor, h("div.hint.muted", null, "Click a number or a line, to say what it is."));
  return { start, showPoint, belongTo };
}
