// Lets a person say what the numbers and words on a kind of line are.

import { button, checkbox, fill, h, select } from "./dom.js";
import { forAlike, isTicked } from "./scope.js";
import { call, fix } from "./state.js";

const MOST_PIECES = 400;
const NOW = { point: "curve", counter: "count", setting: "setting", time: "time", unread: "unread" };
const ROLES = [["curve", "A curve"], ["step", "The step"], ["epoch", "The epoch"], ["run", "Names the run"], ["left out", "Left out"]];
const WORD = /([\p{L}_](?:[\p{L}\p{N}_.@+-]*[\p{L}\p{N}_])?)/u;

export function lineEditor({ file, number, parts, piece: chosen, close, isConsole, about }) {
  const meanings = [];
  const add = (piece) => meanings[meanings.push({ piece, role: "", name: "" }) - 1];

  function slot(meaning) {
    const { piece } = meaning;
    const usualName = () => (meaning.role === "run" ? (piece.use && piece.key) || "model" : piece.metric ?? piece.key ?? "");
    const update = () => {
      meaning.role = role.value;
      name.disabled = !["", "curve", "run"].includes(role.value);
      meaning.name = name.disabled ? "" : name.value || usualName();
      name.placeholder = name.disabled ? "" : usualName() || "name";
      element.classList.toggle("changed", Boolean(role.value));
    };
    const oninput = () => {
      if (role.value !== "run") role.value = name.value ? "curve" : "";
      update();
    };
    const roles = piece.use ? [["", `(${NOW[piece.use]})`], ...ROLES, ...(isConsole ? [["constant", "Only this value"]] : [])] : [["", "Just a word"], ROLES[3]];
    const role = select(roles, meaning.role, { onchange: update, "aria-label": `What ${piece.text} is` });
    const name = h("input", { oninput, "aria-label": `Name of ${piece.text}`, spellcheck: "false" });
    const element = h("div.slot", null, h(`span.n.${piece.use ?? "setting"}`, null, piece.text), role, name);
    element.classList.toggle("chosen", piece === chosen);
    update();
    return element;
  }

  function word(meaning) {
    const label = button(meaning.piece.text, () => {
      meaning.role = "run";
      const element = slot(meaning);
      label.replaceWith(element);
      element.querySelector("input").focus();
    }, "word", { title: "Make a run for each word that stands here" });
    return label;
  }

  const elements = parts.flatMap((piece) => {
    if (meanings.length > MOST_PIECES && piece !== chosen) return add(piece) && [];
    if (piece.use === "time" && !piece.key) return add(piece) && h("span.between", null, piece.text);
    if (piece.use) return slot(add(piece));
    return (isConsole ? piece.text.split(WORD) : [piece.text]).map((text, at) => {
      const meaning = add({ text });
      return at % 2 ? word(meaning) : text.trim() && h("span.between", null, text);
    });
  });

  const others = h("span");
  call("alike", { file, line: parts.map((piece) => piece.text).join("") }).then((count) => fill(others, forAlike(count)));
  const only = isConsole && checkbox("Read only the lines that I describe", false);
  const problem = h("p.problem", { role: "alert" });
  const apply = (startsRun) =>
    fix("line", { file, pieces: meanings, starts_run: startsRun, only: isTicked(only), alike: isTicked(others) }).catch((error) => fill(problem, error.message));
  const onsubmit = (event) => {
    event.preventDefault();
    apply(false);
  };
  return h("form", { onsubmit, onkeydown: (event) => event.key === "Escape" && close(), "aria-label": `Line ${number}` },
    h("div.row", null, h("strong", null, `Lines like line ${number}`), h("span.muted.cut.grow", { title: about }, about), button("Close", close, "plain")),
    h("div.slots", null, elements),
    isConsole && h("span.muted", null, "To get a run for each model, fold or the like, click the word or number that names it."),
    problem,
    h("div.row.wrap", null,
      h("button.primary", null, "Apply"),
      isConsole && button("Start a run at each such line", () => apply(true)),
      only,
      others));
}
