// What each control sends to the console.
import { lookFrom } from "./camera.js";
import { $ } from "./dom.js";
import { cancelDrag, drawHandles, setTurning } from "./handles.js";
import { browsed, save, upload, usable } from "./library.js";
import { connect, send, state } from "./line.js";
import { preventPopups } from "./lists.js";
import { render } from "./render.js";
import { learningOptions, resetAmount } from "./steps.js";

const REFRESH = 400; // ms, after which a slider that the cell has not followed goes back
let renderedAt = -Infinity;

function changed(parts) {
  if (parts.some((part) => !["tool", "labels"].includes(part)) || !$("offline").hidden || performance.now() - renderedAt > REFRESH) {
    renderedAt = performance.now();
    render(state);
  } else if (!parts.length) return;
  drawHandles();
}

function offline() {
  $("offline").hidden = false;
  $("controls").inert = true;
  $("mode").textContent = "Offline";
  $("mode").dataset.mode = "offline";
}

function stop() {
  send("Stop");
  cancelDrag();
}

function stopOnKey(event) {
  if (event.key === "Escape" || (event.key === " " && event.target.type !== "text")) {
    event.preventDefault(); // or Space would also press the button that has the focus
    if (event.type === "keydown" && !event.repeat) stop();
  }
}

function listenForStop(target) {
  for (const type of ["keydown", "keyup"]) target.addEventListener(type, stopOnKey, true);
  preventPopups(target);
}

function trim(moved) {
  const [start, end] = [$("start"), $("end")];
  if (start.valueAsNumber > end.valueAsNumber) moved.value = (moved === start ? end : start).value;
  send("Trim", { start: start.valueAsNumber, end: end.valueAsNumber });
}

const toggle = (mode, type) => () => send(state.status.mode === mode ? "Stop" : type);
const version = () => ({ kind: state.browsing.kind, ref: state.browsing.ref });

const turn = (turning) => () => {
  $("moving").ariaPressed = !turning;
  $("turning").ariaPressed = turning;
  setTurning(turning);
};

function use() {
  const { kind, ref } = version();
  if (kind === "sequence") return send("GoTo", { ref });
  send(kind === "demo" ? "ChooseDemo" : "ChooseSkill", { ref });
  send("Show", { step: kind === "demo" ? "learn" : "run" });
}

const clicks = {
  recover: () => send("Recover"),
  guide: toggle("guide", "Guide"),
  teleop: toggle("teleop", "Teleop"),
  jog: () => {
    $("jog").ariaPressed = !$("jog-panel").toggleAttribute("hidden");
    render(state);
  },
  go: () => send("GoTo", { ref: $("poses").value }),
  "save-pose": () => send("SavePose", { name: $("pose-name").value }),
  home: () => send("Home"),
  open: () => send("SetGripper", { to: "open" }),
  close: () => send("SetGripper", { to: "close" }),
  moving: turn(false),
  turning: turn(true),
  "set-out": () => send("SetOutObjects"),
  "clear-objects": () => send("ClearObjects"),
  record: () => send("Record", { name: $("name").value, task: $("episode").open ? $("task").value : "", source: $("source").value || "arm", follow: !$("follow-row").hidden && $("follow").checked }),
  keep: () => send("EndTake", { keep: true }),
  succeeded: () => send("EndTake", { keep: true, success: true }),
  failed: () => send("EndTake", { keep: true, success: false }),
  "mark-succeeded": () => send("MarkTake", { ref: state.browsing.ref, success: true }),
  "mark-failed": () => send("MarkTake", { ref: state.browsing.ref, success: false }),
  discard: () => send("EndTake", { keep: false }),
  learn: () => send("Learn", { ref: $("demo").value, model: $("kind").value, ...learningOptions() }),
  run: () => send("StartRun", { ref: $("version").value }),
  correct: () => send("Correct", { ref: $("version").value }),
  "grip-here": () => send("GripHere"),
  resume: () => send("Resume"),
  finish: () => send("Finish"),
  review: () => send("ReviewRun", { shown: !state.review }),
  "reset-goal": () => send("ResetGoal"),
  add: () => send("AddObstacle"),
  import: () => $("file").click(),
  export: () => send("Export", version()),
  dataset: () => send("ExportDataset", { name: browsed(state).name }),
  remove: () => send("Remove", version()),
  undo: () => send("UndoRemove"),
  rename: () => send("Rename", { name: browsed(state).name, new: $("new-name").value }),
  use,
  yes: () => send("Confirm", { question: state.question.id, yes: true }),
  no: () => send("Confirm", { question: state.question.id, yes: false }),
  "dismiss-failure": () => send("Dismiss"),
  "dismiss-error": () => send("Dismiss"),
  "dismiss-notice": () => send("Dismiss"),
};
const inputs = {
  source: () => render(state),
  kind: () => render(state),
  "pose-name": () => render(state),
  touch: () => (resetAmount(), render(state)),
  springy: () => render(state),
  moment: (field) => send("ShowPictures", { share: field.valueAsNumber }),
  search: () => render(state),
  "new-name": () => render(state),
  demo: (field) => send("ChooseDemo", { ref: field.value }),
  start: trim,
  end: trim,
  skill: (field) => send("ChooseSkill", { ref: usable(state, "model").find((entry) => entry.name === field.value).ref }),
  version: (field) => send("ChooseSkill", { ref: field.value }),
  speed: (field) => send("Speed", { speed: field.valueAsNumber }),
  file: (field) => field.files.length && upload(field.files[0]).finally(() => (field.value = "")),
};

// The second click of a double click would land on whatever has taken the button's place.
for (const [id, act] of Object.entries(clicks)) $(id).onclick = (event) => event.detail > 1 || act();
for (const [id, act] of Object.entries(inputs)) $(id).oninput = () => act($(id));
for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => send("Show", { step: tab.dataset.step });
for (const button of document.querySelectorAll("[data-view]")) button.onclick = () => lookFrom(button.dataset.view);
addEventListener("input", (event) => (event.target.movedAt = performance.now()), true);
$("note").onchange = () => send("SetNote", { ...version(), text: $("note").value });
$("entry-task").onchange = () => send("MarkTake", { ref: state.browsing.ref, task: $("entry-task").value });
$("new-name").onkeydown = (event) => void (event.key === "Enter" && !$("rename").hidden && clicks.rename());
$("stop").onpointerdown = stop;
$("stop").onclick = (event) => event.detail || stop(); // a pointer has sent it on its way down
listenForStop(window);
listenForStop($("view").contentWindow);
$("view").onload = () => listenForStop($("view").contentWindow);
connect({ changed, offline, file: save });
