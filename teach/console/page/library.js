// The library: search, a preview of one version, and what can be done with it.
import { $, element, fill, show, write } from "./dom.js";
import { drained, send } from "./line.js";
import { figures, kindOf, seconds, traits } from "./words.js";

const ROWS = 50;
const PIECE = 45_000; // bytes, which fit one message as base64
const LARGEST_UPLOAD = 200e6; // as in transfers.py
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const sorted = new WeakMap();

// Newest first, each with its reference.
function entries({ library }) {
  if (!sorted.has(library)) {
    const named = library.map((entry) => ({ ...entry, ref: `${entry.name}@${entry.version}` }));
    sorted.set(library, named.sort((a, b) => b.created - a.created || b.version - a.version));
  }
  return sorted.get(library);
}

export const usable = (state, kind) => entries(state).filter((entry) => entry.kind === kind && !entry.problem);
export const browsed = (state) => entries(state).find(({ kind, ref }) => kind === state.browsing.kind && ref === state.browsing.ref);

function origin({ kind, parts, demo, duration, finished, problem }) {
  if (problem) return problem;
  if (kind === "sequence") return "";
  if (kind === "demo") return `${seconds(duration)}${finished ? "" : ", interrupted"}`;
  const trimmed = parts.map((part) => `${part.demo}, ${part.start.toFixed(1)} to ${seconds(part.end)}`);
  return demo ? `from ${trimmed.join("; ") || demo}` : seconds(duration);
}

const outcome = ({ success }) => (success === null ? "" : success ? "succeeded" : "failed");

function row(entry, chosen) {
  const { kind, ref, created, note, problem } = entry;
  return element(
    "button",
    { role: "option", ariaSelected: chosen, disabled: Boolean(problem), onclick: () => send("Browse", { kind, ref }) },
    element("b", {}, ref),
    element("span", { className: `kind ${kind}` }, kindOf(entry)),
    element("time", {}, created ? DATE.format(1000 * created) : ""),
    element("small", {}, [origin(entry), outcome(entry), entry.task, note].filter(Boolean).join(" · ")),
  );
}

export function renderLibrary(state) {
  const words = $("search").value.toLowerCase().split(/\s+/);
  const matches = (entry) => words.every((word) => `${entry.ref} ${kindOf(entry)} ${outcome(entry)} ${entry.task} ${entry.note}`.toLowerCase().includes(word));
  const [found, entry, { removed, error }] = [entries(state).filter(matches), browsed(state), state.browsing];
  const rows = found.slice(0, ROWS);
  fill("entries", [rows, rows.indexOf(entry)], () => rows.map((each) => row(each, each === entry)));
  const more = found.length > ROWS ? `${found.length - ROWS} more. Search to narrow them down.` : "";
  write("more", found.length ? more : state.library.length ? "Nothing matches." : "The library is empty.");
  show("undo", removed);
  if (removed) write("undo", `Bring back ${removed[1]}`);
  // The browser's file dialog takes the keys, those for Stop too.
  $("import").disabled = Boolean(state.busy) || !["hold", "fault"].includes(state.status.mode);
  show("entry", entry);
  if (!entry) return;
  write("entry-facts", [error && `Error ${figures(error)}`, traits(state.browsing)].filter(Boolean).join(" · "));
  write("use", { demo: "Learn…", model: "Run…" }[entry.kind] ?? (entry.model_kind === "pose" ? "Go there" : "Run now"));
  // What is being typed stays, until another version is shown or the stored text changes.
  for (const [id, text] of [["new-name", entry.name], ["note", entry.note], ["entry-task", entry.task]]) {
    const key = JSON.stringify([entry.kind, entry.ref, text]);
    if ($(id).shown !== key) Object.assign($(id), { shown: key, value: text });
  }
  show("moment-row", state.browsing.cameras.length);
  show("dataset", entry.task);
  show("episode-row", entry.kind === "demo");
  $("mark-succeeded").ariaPressed = entry.success === true;
  $("mark-failed").ariaPressed = entry.success === false;
  show("rename", $("new-name").value !== entry.name);
}

export async function upload(file) {
  if (file.size > LARGEST_UPLOAD) return send("Import", { name: file.name, size: file.size, offset: 0, data: "" });
  for (let offset = 0; offset === 0 || offset < file.size; offset += PIECE) {
    const bytes = new Uint8Array(await file.slice(offset, offset + PIECE).arrayBuffer());
    send("Import", { name: file.name, size: file.size, offset, data: btoa(String.fromCharCode(...bytes)) });
    await drained();
  }
}

export function save(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
