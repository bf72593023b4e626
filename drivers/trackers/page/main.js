// Sends the controllers' poses as WebXR gives them, and shows what the cell sends back.

import { Scene } from "./scene.js";

const GAMEPAD_BUTTONS = { trigger: 0, grip: 1, reset: 3, record: 4, align: 5 };
const OFFLINE = { state: "No connection", hint: "Is `hilctl up` running?", take: "", alarm: true };
const PULSE_MS = 80;
const SILENCE_MS = 1000;

const element = (id) => document.getElementById(id);
const posesPath = () => `${location.host}/poses?${location.hash.slice(1)}`;

/** Why this page may not send poses now, or null. */
async function refusal() {
  try {
    const answer = await fetch(`//${posesPath()}`, { cache: "no-store" });
    return answer.ok ? null : await answer.text();
  } catch {
    return "The cell does not answer. Is `hilctl up` running?";
  }
}

/** The connection to the cell. It comes back by itself until it is closed. */
class Cell {
  #socket;
  #closed = false;
  #view;
  #why;
  #heard = -Infinity;
  #offsets = [];

  constructor() {
    this.#connect();
  }

  get view() {
    return performance.now() - this.#heard < SILENCE_MS ? this.#view : { ...OFFLINE, hint: this.#why ?? OFFLINE.hint };
  }

  send(frame) {
    const ready = this.#socket.readyState === WebSocket.OPEN && this.#offsets.length;
    if (!ready || this.#socket.bufferedAmount > 4096) return;
    // The cell's time was at least this, so a delay on the way can never pass unnoticed.
    const stamp = performance.now() / 1000 + Math.max(...this.#offsets);
    this.#socket.send(JSON.stringify({ stamp, ...frame }));
  }

  close() {
    this.#closed = true;
    this.#socket.close();
  }

  #connect() {
    if (this.#closed) return;
    this.#offsets = [];
    this.#socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${posesPath()}`);
    this.#socket.onmessage = ({ data }) => {
      const { now, view } = JSON.parse(data);
      [this.#view, this.#heard, this.#why] = [view, performance.now(), null];
      this.#offsets = [...this.#offsets.slice(-100), now - this.#heard / 1000];
    };
    this.#socket.onclose = async ({ reason }) => {
      this.#heard = -Infinity;
      this.#why = reason || (await refusal());
      setTimeout(() => this.#connect(), 500);
    };
  }
}

/** A phone's buttons on the screen. Each reads 1 only while a finger is on it. */
const touched = {};
for (const button of document.querySelectorAll("[data-button]")) {
  const set = (value) => () => (touched[button.dataset.button] = value);
  set(0)();
  button.onpointerdown = set(1);
  button.onlostpointercapture = button.onpointerup = button.onpointercancel = button.onpointerleave = set(0);
  button.oncontextmenu = (event) => event.preventDefault();
}

function bodyOf(pose, buttons) {
  const { position: p, orientation: q } = pose?.transform ?? new XRRigidTransform();
  // An emulated position is the headset's guess at a controller that it cannot see.
  const valid = Boolean(pose) && !pose.emulatedPosition;
  return { position: [p.x, p.y, p.z], quat_xyzw: [q.x, q.y, q.z, q.w], valid, buttons };
}

function controllersOf(session) {
  return [...session.inputSources].filter((s) => s.gripSpace && s.gamepad && !s.hand && s.handedness !== "none");
}

function buttonsOf(gamepad) {
  const entries = Object.entries(GAMEPAD_BUTTONS);
  const buttons = Object.fromEntries(entries.map(([name, index]) => [name, gamepad.buttons[index]?.value ?? 0]));
  const toward = gamepad.axes[3] ?? 0; // the stick, from -1 away from the user to 1 toward them
  return { ...buttons, good: Math.max(-toward, 0), redo: Math.max(toward, 0) };
}

async function operate(mode) {
  element("overlay").hidden = false;
  const session = await navigator.xr.requestSession(mode, {
    requiredFeatures: ["local-floor"],
    optionalFeatures: ["dom-overlay"],
    domOverlay: { root: element("overlay") },
  });
  const ended = new Promise((resolve) => session.addEventListener("end", resolve));
  const phone = session.interactionMode === "screen-space";
  element("overlay").hidden = !phone;
  element("lobby").hidden = true;
  const scene = new Scene(session);
  const floor = await session.requestReferenceSpace("local-floor");
  const cell = new Cell();

  let space = crypto.randomUUID();
  let hand = phone ? "phone" : "right";
  let pulsed = -Infinity;
  let recording = 0;
  floor.addEventListener("reset", () => {
    space = crypto.randomUUID();
    scene.clearPath();
  });
  const visible = () => session.visibilityState === "visible";
  session.addEventListener("visibilitychange", () => visible() || cell.send({ space, visible: false, bodies: {} }));

  function pulse(strength) {
    pulsed = performance.now();
    if (phone) navigator.vibrate?.(PULSE_MS);
    const held = controllersOf(session).find((source) => source.handedness === hand);
    held?.gamepad.hapticActuators?.[0]?.pulse(strength, PULSE_MS);
  }

  function onFrame(_, frame) {
    session.requestAnimationFrame(onFrame);
    const viewer = frame.getViewerPose(floor);
    const bodies = phone ? { phone: bodyOf(viewer, touched) } : {};
    for (const source of controllersOf(session)) {
      bodies[source.handedness] = bodyOf(frame.getPose(source.gripSpace, floor), buttonsOf(source.gamepad));
    }
    cell.send({ space, visible: visible(), bodies });

    const view = cell.view;
    const active = (name) => Object.values(bodies[name]?.buttons ?? {}).some((value) => value > 0.5);
    if (!active(hand)) hand = Object.keys(bodies).find(active) ?? hand;
    if (view.limit && performance.now() - pulsed > 3 * PULSE_MS) pulse(1);
    if (view.recording !== undefined && view.recording !== recording) {
      recording = view.recording;
      pulse(0.3);
      if (recording) scene.clearPath();
    }
    if (recording && bodies[hand]?.valid) scene.extendPath(bodies[hand].position);
    const text = [view.state, view.hint, view.take, view.last].filter(Boolean).join("\n");
    if (element("state").textContent !== text) element("state").textContent = text;
    if (viewer) scene.draw(viewer, phone ? null : view);
  }

  session.requestAnimationFrame(onFrame);
  await ended;
  cell.close();
}

async function offer() {
  let mode = null;
  for (const wanted of ["immersive-vr", "immersive-ar"]) {
    if (await navigator.xr?.isSessionSupported(wanted)) mode = wanted;
  }
  const why = (await refusal()) ?? (mode ? null : "This browser has no WebXR. Use a Quest or an Android phone.");
  const blind = mode === "immersive-vr" ? " This headset has no passthrough: stay out of the arm's reach." : "";
  element("notice").textContent = why ?? `Paired.${blind}`;
  element("start").disabled = Boolean(why);
  if (why) return setTimeout(offer, 1000);
  element("start").onclick = async () => {
    element("start").disabled = true;
    try {
      await operate(mode);
    } catch (error) {
      element("notice").textContent = `VR did not start: ${error.message}`;
    }
    element("overlay").hidden = true;
    element("lobby").hidden = element("start").disabled = false;
  };
}

offer();
