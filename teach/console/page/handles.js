// What can be dragged, laid over the 3D view so that nothing in it can hide them.
// A handle goes with the pointer as a draft. The picture under it shows only what the cell reports.
import { add, camera, compose, dot } from "./camera.js";
import { $, fill } from "./dom.js";
import { send, state } from "./line.js";

const AXES = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const ARROW = [24, 58]; // px from the centre
const RING = 50; // px
const INTERVAL = 40; // ms between the messages of a drag
const LINGER = 400; // ms for which a dropped handle waits for the cell's answer
const nodes = new Map();
let turning = false;
let favoured = null; // the handle that has the arrows
let drag = null;

// Each has a pose, or a position if it cannot be turned, and says how it is moved.
function handles({ cell, status, step, tool, options, objects }) {
  const found = [];
  const editing = step === "run" || options.live;
  if (cell.simulated && (status.mode === "guide" || ["run", "stream"].includes(status.mode) || (step === "teach" && status.mode === "hold"))) {
    const pose = status.mode === "guide" ? tool : tool.slice(0, 3);
    found.push({ id: "tool", pose, grab: "GrabTool", move: (to) => send("MoveTool", ...to), release: "ReleaseTool" });
  }
  if (editing && options.goal && !options.goal_body) found.push({ id: "goal", pose: options.goal, move: (to) => send("MoveGoal", ...to) });
  for (const [index, { centre }] of editing ? options.obstacles.entries() : []) {
    found.push({ id: `obstacle-${index}`, text: index + 1, pose: centre, move: ([to, at]) => send("MoveObstacle", { index, position: to.position }, at) });
  }
  for (const { name, pose, held } of step === "library" ? [] : objects) {
    if (!held) found.push({ id: `object-${name}`, name, text: name, pose, drop: ([to]) => send("PlaceObject", { name, ...to }) });
  }
  return found;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  set(node, attributes).append(...children);
  return node;
}

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) if (node.getAttribute(name) !== `${value}`) node.setAttribute(name, value);
  return node;
}

const pixels = (point) => point.map((value) => value.toFixed(1)).join(",");
const widthOf = (text) => 16 + 7.5 * text.length;
const line = (points) => `M${points.map(pixels).join("L")}`;

function make({ id, text = "", name }) {
  const width = widthOf(`${text}`);
  const body = name ? svg("rect", { x: -width / 2, y: 22, width, height: 26, rx: 13 }) : svg("circle", { r: 17 });
  const axes = AXES.map((_, axis) => svg("g", { class: `axis ${"xyz"[axis]}`, "data-axis": axis }, svg("path", { class: "reach" }), svg("path", {})));
  const node = svg("g", { class: `handle ${id.split("-")[0]}`, "data-handle": id }, ...axes, set(body, { class: "body" }), svg("text", { y: name ? 35 : 0 }, `${text}`));
  $("handles")[name ? "prepend" : "append"](node);
  return node;
}

// The screen's offsets from the centre, of an axis's arrow or of the ring about it.
function outline(view, position, axis) {
  const [centre, size] = [view.project(position), view.metresPerPixel(position)];
  const offset = (direction, length) => add(view.project(add(position, direction, length * size)), centre, -1);
  if (turning) {
    const [u, v] = [AXES[(axis + 1) % 3], AXES[(axis + 2) % 3]];
    return Array.from({ length: 49 }, (_, n) => offset(add(u.map((part) => part * Math.cos((n * Math.PI) / 24)), v, Math.sin((n * Math.PI) / 24)), RING));
  }
  const along = offset(AXES[axis], 1);
  const seen = Math.hypot(...along);
  if (seen < 0.25) return []; // it points at the eye
  const [x, y] = along.map((part) => part / seen);
  const at = (length, aside = 0) => [length * x - aside * y, length * y + aside * x];
  return [at(ARROW[0]), at(ARROW[1]), at(ARROW[1] - 9, 6), at(ARROW[1]), at(ARROW[1] - 9, -6)];
}

export function drawHandles() {
  const view = state.cell && camera(drawHandles);
  if (!view) return;
  if (drag?.dropped < performance.now() - LINGER && !state.options.pending) drag = null;
  const shown = handles(state).filter(({ pose }) => view.depth(pose.slice(0, 3)) > 0.05);
  const usual = state.status.mode === "guide" ? "tool" : "goal";
  const active = shown.some(({ id }) => id === favoured) ? favoured : usual;
  for (const [id, node] of nodes) if (!shown.some((each) => each.id === id) && nodes.delete(id)) node.remove();
  for (const handle of shown) {
    if (!nodes.has(handle.id)) nodes.set(handle.id, make(handle));
    const [node, drafted] = [nodes.get(handle.id), drag?.handle.id === handle.id && drag.to];
    const position = drafted ? drafted.position : handle.pose.slice(0, 3);
    node.handle = handle;
    set(node, { transform: `translate(${pixels(view.project(position))})`, "data-draft": Boolean(drafted) });
    for (const [axis, group] of [...node.querySelectorAll(".axis")].entries()) {
      const useful = turning ? handle.pose.length === 7 && (!handle.name || axis === 2) : !handle.name;
      const points = handle.id === active && useful ? outline(view, position, axis) : [];
      for (const path of group.children) set(path, { d: points.length ? line(points) : "" });
    }
  }
  stackNames(view, shown);
  drawLabels(view);
  drawHeights(view, [state.tool, ...shown.filter(({ id, name }) => !name && (id === "goal" || id === active)).map(({ pose }) => pose)]);
}

// An object's name hangs below it, and below any other name that is in the way.
function stackNames(view, shown) {
  const taken = [];
  const names = shown.filter(({ name }) => name).map((handle) => ({ ...handle, at: view.project(handle.pose.slice(0, 3)) }));
  for (const { id, name, at: [x, top] } of names.sort((a, b) => a.at[1] - b.at[1])) {
    const width = widthOf(name);
    const y = taken.reduce((y, other) => (Math.abs(other.x - x) < (other.width + width) / 2 && Math.abs(other.y - y) < 28 ? other.y + 28 : y), top);
    taken.push({ x, y, width });
    for (const part of nodes.get(id).querySelectorAll(".body, text")) set(part, { transform: `translate(0,${(y - top).toFixed(0)})` });
  }
}

function drawLabels(view) {
  const shown = state.labels.filter(([, point]) => view.depth(point) > 0.05);
  const label = ([text, , warns]) => svg("g", { class: warns ? "warns" : "" }, svg("circle", { r: 4 }), svg("text", { x: 9, y: -9 }, text));
  fill("labels", shown.map(([text]) => text), () => shown.map(label));
  for (const [n, [, point]] of shown.entries()) set($("labels").children[n], { transform: `translate(${pixels(view.project(point))})` });
}

// Depth is hard to judge on a screen, so the tool and what is dragged each have a line down to the table.
function drawHeights(view, tops) {
  const feet = tops.map(([x, y, z]) => [view.project([x, y, z]), view.project([x, y, state.cell.table])]);
  set($("heights"), { d: feet.map(([top, [x, y]]) => line([top, [x, y], [x - 5, y], [x + 5, y]])).join("") });
  set($("height"), { transform: `translate(${pixels(add(feet[0][1], [-24, 0]))})` }).textContent = `${(100 * Math.max(state.tool[2] - state.cell.table, 0)).toFixed(0)} cm`;
}

function pointer(event) {
  const { left, top } = $("view").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// From the pointer's pixel to where it has taken the handle.
function follower({ pose, name }, axis, from) {
  const [view, position] = [camera(drawHandles), pose.slice(0, 3)];
  if (axis !== undefined && turning) {
    const [ring, grabbed] = [outline(view, position, axis), add(from, view.project(position), -1)];
    const away = ring.slice(1).map((point) => Math.hypot(...add(point, grabbed, -1)));
    const n = away.indexOf(Math.min(...away));
    const tangent = add(ring[n + 1], ring[n], -1);
    return (at) => {
      const half = dot(add(at, from, -1), tangent) / Math.hypot(...tangent) / RING / 2;
      return { position, quat_xyzw: compose([...AXES[axis].map((part) => part * Math.sin(half)), Math.cos(half)], pose.slice(3)) };
    };
  }
  // An object slides over the table, unless that is seen edge on. An arrow's plane holds its axis.
  const level = name && Math.abs(view.ahead[2]) > 0.15;
  const normal = axis !== undefined ? add(view.ahead, AXES[axis], -view.ahead[axis]) : level ? AXES[2] : view.ahead;
  const origin = name ? view.project(position) : from;
  return (at) => {
    const shift = add(view.hit(add(origin, add(at, from, -1)), position, normal), view.hit(origin, position, normal), -1);
    return { position: add(position, shift.map((part, n) => ((axis ?? n) === n && !(name && n === 2) ? part : 0))) };
  };
}

function onDown(event) {
  const handle = event.target.closest("[data-handle]")?.handle;
  if (!handle || event.button || (drag && !drag.dropped)) return;
  const [axis, from] = [event.target.closest("[data-axis]")?.dataset.axis, pointer(event)];
  $("overlay").setPointerCapture(event.pointerId);
  drag = { handle, from, follow: follower(handle, axis && Number(axis), from), sentAt: -Infinity };
  if (!handle.name || turning) favoured = handle.id;
  if (handle.grab) send(handle.grab);
  drawHandles();
}

function flush() {
  if (!drag?.unsent) return;
  drag.handle.move?.([drag.to, drag.unsent]);
  [drag.sentAt, drag.unsent] = [performance.now(), null];
}

function onMove(event) {
  if (!drag || drag.dropped || (!drag.to && Math.hypot(...add(pointer(event), drag.from, -1)) < 4)) return;
  [drag.to, drag.unsent] = [drag.follow(pointer(event)), event.timeStamp];
  clearTimeout(drag.timer);
  drag.timer = setTimeout(flush, drag.sentAt + INTERVAL - performance.now());
  drawHandles();
}

function onUp(event) {
  if (!drag || drag.dropped) return;
  const { handle, to } = drag;
  const meant = event.type === "pointerup";
  flush();
  if (handle.release) send(handle.release);
  if (meant && to) handle.drop?.([to]);
  // A click on an object's name, or the tool let go over it, takes the guided tool there.
  const under = document.elementsFromPoint(event.clientX, event.clientY).find((node) => node.matches(".object .body"))?.parentNode.handle;
  if (meant && under && state.status.mode === "guide" && (to ? handle.id === "tool" : handle.name)) send("ReachFor", { name: under.name });
  drag = to && handle.id !== "tool" ? { ...drag, dropped: performance.now() } : null;
  drawHandles();
}

// After a stop, the rest of a drag moves nothing.
export function cancelDrag() {
  drag = null;
  drawHandles();
}

export function setTurning(value) {
  turning = $("overlay").classList.toggle("turning", value);
  drawHandles();
}

Object.assign($("overlay"), { onpointerdown: onDown, onpointermove: onMove, onpointerup: onUp, onpointercancel: onUp });
new ResizeObserver(drawHandles).observe($("view"));
