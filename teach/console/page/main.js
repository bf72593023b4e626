// The line to the console, and what each control sends along it.
import { preventPopups } from "./lists.js";
import { $, latest, render } from "./render.js";

const SILENCE = 3000; // ms, after which the page says that it is out of date
const state = {};
let socket;
let heard = performance.now();
let offsets = []; // s by which the console's clock was ahead of this page's, less the delay of each recent message
let dragged = -Infinity;

function connect() {
  socket = new WebSocket(new URL("panel", location.href.replace(/^http/, "ws")));
  socket.onmessage = ({ data }) => {
    const { stamp, ...changed } = JSON.parse(data);
    const wasOffline = !$("offline").hidden;
    heard = performance.now();
    offsets = [...offsets.slice(-100), stamp - heard / 1000];
    Object.assign(state, changed);
    if (wasOffline || Object.keys(changed).length) render(state);
  };
  socket.onclose = () => {
    showOffline();
    setTimeout(connect, 1000);
  };
}

function showOffline() {
  $("offline").hidden = false;
  $("controls").inert = true;
  $("mode").textContent = "Offline";
  $("mode").dataset.mode = "offline";
}

// `at` is the time of the click or the key, which may have waited for this page.
function send(type, fields = {}, at = window.event?.timeStamp ?? performance.now()) {
  const stamp = offsets.length ? at / 1000 + Math.max(...offsets) : 0;
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, stamp, ...fields }));
  else showOffline();
}

// The view reports a drag on a line of its own, without saying when it happened.
function stampDrag(event) {
  const at = performance.now() - (event.view.performance.now() - event.timeStamp);
  const first = event.type === "pointerdown";
  if (first || (event.buttons && at - dragged > 100)) send("Drag", { first }, (dragged = at));
}

function stopOnKey(event) {
  const typing = event.target === $("name");
  if (event.key === "Escape" || (event.key === " " && !typing)) {
    event.preventDefault(); // or Space would also press the button that has the focus
    if (event.type === "keydown" && !event.repeat) send("Stop");
  }
}

function listenForStop(target) {
  for (const type of ["keydown", "keyup"]) target.addEventListener(type, stopOnKey, true);
  preventPopups(target);
}

function listenToView() {
  const view = $("view").contentWindow;
  listenForStop(view);
  for (const type of ["pointerdown", "pointermove"]) view.addEventListener(type, stampDrag, true);
}

function trim(moved) {
  const [start, end] = [$("start"), $("end")];
  if (start.valueAsNumber > end.valueAsNumber) moved.value = (moved === start ? end : start).value;
  send("Trim", { start: start.valueAsNumber, end: end.valueAsNumber });
}

const toggle = (mode, type) => () => send(state.status.mode === mode ? "Stop" : type);

const clicks = {
  stop: (event) => event.detail || send("Stop"), // a pointer has sent it on its way down
  recover: () => send("Recover"),
  guide: toggle("guide", "Guide"),
  teleop: toggle("teleop", "Teleop"),
  home: () => send("Home"),
  open: () => send("SetGripper", { to: "open" }),
  close: () => send("SetGripper", { to: "close" }),
  record: () => send("Record", { name: $("name").value, source: $("source").value || "arm", follow: !$("follow-row").hidden && $("follow").checked }),
  keep: () => send("EndTake", { keep: true }),
  discard: () => send("EndTake", { keep: false }),
  learn: () => send("Learn", { model: $("kind").value }),
  run: () => send("StartRun", { ref: $("version").value }),
  resume: () => send("Resume"),
  finish: () => send("Finish"),
  "reset-goal": () => send("ResetGoal"),
  add: () => send("AddObstacle"),
  clear: () => send("ClearObstacles"),
  yes: () => send("Confirm", { question: state.question.id, yes: true }),
  no: () => send("Confirm", { question: state.question.id, yes: false }),
  "dismiss-error": () => send("Dismiss"),
  "dismiss-notice": () => send("Dismiss"),
};
const inputs = {
  source: () => render(state),
  demo: (field) => send("ChooseDemo", { ref: field.value }),
  start: trim,
  end: trim,
  skill: (field) => send("ChooseSkill", { ref: latest(state, "model").find((entry) => entry.name === field.value).ref }),
  version: (field) => send("ChooseSkill", { ref: field.value }),
  speed: (field) => send("Speed", { speed: field.valueAsNumber }),
  radius: (field) => send("SizeObstacles", { radius: field.valueAsNumber }),
};

for (const [id, act] of Object.entries(clicks)) $(id).onclick = act;
for (const [id, act] of Object.entries(inputs)) $(id).oninput = () => act($(id));
for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => send("Show", { step: tab.dataset.step });
$("stop").onpointerdown = () => send("Stop");
listenForStop(window);
listenToView();
$("view").onload = listenToView;
setInterval(() => performance.now() - heard > SILENCE && showOffline(), 500);
connect();
