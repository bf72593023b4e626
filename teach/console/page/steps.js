// The three steps: Teach, Learn and Run.
import { $, element, fill, graph, offer, show, slide, write } from "./dom.js";
import { usable } from "./library.js";
import { send } from "./line.js";
import { figures, kindOf, seconds, sentence, traits } from "./words.js";

const USES = { pmds: "Follow the path (PMDS)", dmp: "Reach a goal (DMP)", rhythmic: "Repeat a cycle (rhythmic DMP)" };
const ENDINGS = { contact: "ended in contact", fault: "ended on a fault" };

// Each with its words, its usual amount, and what `learn` is given for an amount.
const TOUCHES = {
  none: ["Only move", null, () => ({})],
  recorded: ["Press as shown", null, () => ({ press: "recorded" })],
  press: ["Press with, N", 10, (newtons) => ({ press: newtons })],
  pull: ["Open a drawer or door, N", 20, (newtons) => ({ pull: newtons })],
  search: ["Search for a hole, mm", 5, (millimetres) => ({ search: millimetres / 1000 })],
};

export function resetAmount() {
  $("touch-amount").value = TOUCHES[$("touch").value][1];
}

// What the Learn step asks for, besides the take and the kind of model. A closed section asks for nothing.
export function learningOptions() {
  const number = (id) => $(id).valueAsNumber || 0;
  const bodies = $("bodies-row").hidden ? {} : { relative_to: [...$("bodies").querySelectorAll(":checked")].map((box) => box.value) };
  const spring = $("springy").checked ? { impedance: ["across", "across", "along"].map(number) } : {};
  return { ...bodies, ...($("contact").open && { ...TOUCHES[$("touch").value][2](number("touch-amount")), ...spring }) };
}

export const underWay = (take) => ["waiting", "countdown", "recording"].includes(take.stage);
// The arm follows only while a grip button is held, and a wand without a pedal has none.
export const withGrip = ({ trackers }) => Object.entries(trackers).flatMap(([name, seen]) => seen.with_grip.map((body) => `${name}/${body}`));

export function renderTeach(state, idle) {
  const { cell, trackers, take, objects } = state;
  const bodies = Object.entries(trackers).flatMap(([name, seen]) => seen.bodies.map((body) => `${name}/${body}`));
  const sources = [...new Set([...bodies, $("source").value])].filter((name) => name && name !== "arm").sort();
  offer("source", [["arm", cell.simulated ? "The mouse" : "My hand on the arm"], ...sources.map((name) => [name, name])]);
  show("source-row", cell.trackers.length);
  show("follow-row", withGrip(state).includes($("source").value));
  const news = cell.trackers.map((name) => {
    const seen = trackers[name];
    return `${name}: ${!seen ? "silent" : (seen.problem ?? `${seen.bodies.length} in view${seen.calibrated ? "" : ", not calibrated and so not drawn"}`)}`;
  });
  fill("trackers", news, () => news.map((text) => element("li", {}, text)));
  const active = underWay(take);
  show("scene-row", cell.simulated && !active);
  write("objects", objects.map(({ name }) => name).join(", "));
  show("set-out", !objects.length);
  show("clear-objects", objects.length);
  const clock = { waiting: "Press the record button", countdown: `Starting in ${Math.ceil(take.countdown)}` };
  write("clock", clock[take.stage] ?? seconds(take.seconds));
  for (const id of ["clock", "discard"]) show(id, active);
  show("keep", active && !state.episode);
  for (const id of ["succeeded", "failed"]) show(id, active && state.episode);
  show("episode", !active);
  for (const id of ["name", "source", "follow"]) $(id).disabled = active;
  show("record", !active);
  $("record").disabled = !idle;
}

export function renderLearn(state) {
  const { demo, busy } = state;
  const takes = usable(state, "demo");
  show("no-demos", !takes.length);
  show("demo-fields", takes.length);
  offer("demo", takes.map((entry) => [entry.ref, `${entry.ref} · ${seconds(entry.duration)}`]), demo.ref);
  offer("kind", [...Object.entries(USES), ...state.cell.plug_ins.map((name) => [name, `${name} (plug-in)`])]);
  const [start, end] = demo.trim;
  const percent = (time) => (100 * time) / (demo.duration || 1);
  $("start").max = $("end").max = demo.duration;
  slide($("start"), start);
  slide($("end"), end);
  $("start").classList.toggle("above", percent(start) > 50); // where they meet, the one with room to move is on top
  write("trimmed", `${start.toFixed(1)} to ${seconds(end)}`);
  graph("speeds", demo.speeds, 0.02);
  $("head").setAttribute("width", percent(start));
  $("tail").setAttribute("x", percent(end));
  const grips = demo.grips.map(([name, from, to]) => ({ name, at: percent(from), cut: from < start || to > end }));
  fill("grips", grips, () =>
    grips.map(({ name, at, cut }) => {
      const mark = element("li", { className: `${cut ? "cut" : ""} ${at > 80 ? "late" : ""}` }, element("span", {}, grips.length > 4 ? name[0] : name));
      mark.style.left = `${at}%`;
      return mark;
    }),
  );
  const lost = [...new Set(grips.filter(({ cut }) => cut).map(({ name }) => `a ${name.toLowerCase()}`))];
  show("cut-off", lost.length);
  write("cut-off", `The trim cuts off ${lost.join(" and ")}.`);
  // A simulated scene holds only what was put there for the task. A tracker may see much else.
  const usual = (name) => (demo.tied.length ? demo.tied.includes(name) : state.objects.some((each) => each.name === name.split("/").pop()));
  show("bodies-row", demo.bodies.length && ["pmds", "dmp"].includes($("kind").value));
  fill("bodies", [demo.ref, demo.bodies], () =>
    demo.bodies.map((name) => element("label", { className: "check" }, element("input", { type: "checkbox", value: name, checked: usual(name) }), name)),
  );
  offer("touch", Object.entries(TOUCHES).map(([name, [words]]) => [name, words]));
  show("touch-amount", TOUCHES[$("touch").value][1]);
  show("springs", $("springy").checked);
  $("learn").disabled = Boolean(busy) || !demo.duration;
}

function verdictOf({ verdict, ref }, { live }) {
  if (!verdict) return ["", "Checking the path…"];
  if (verdict.needs_yes) return ["ask", `${sentence(verdict.objection)}. Run will ask you first.`];
  if (verdict.objection) return ["bad", sentence(verdict.objection)];
  const length = verdict.duration === null ? "It repeats until you end it." : `It takes ${seconds(verdict.duration)}${live ? "" : ", with the move to its start"}.`;
  const clear = live ? `${ref} is not running yet. Its path, the dotted one, is clear.` : "The path is clear.";
  return ["good", sentence([`${clear} ${length}`, ...verdict.notes].join("\n"))];
}

function renderSeries(id, series, least) {
  show(id, series);
  if (!series) return;
  write(`${id}-figures`, figures(series));
  $(`${id}-graph`).parentNode.toggleAttribute("hidden", !series.over_time.length);
  graph(`${id}-graph`, series.over_time, least);
}

function obstacleRow(index) {
  const slider = element("input", { type: "range", min: 0.01, step: 0.005, ariaLabel: `Radius of obstacle ${index + 1}` });
  slider.oninput = () => send("SizeObstacle", { index, radius: slider.valueAsNumber });
  const remove = element("button", { className: "small", ariaLabel: `Remove obstacle ${index + 1}`, onclick: (event) => event.detail > 1 || send("RemoveObstacle", { index }) }, "✕");
  return element("li", {}, element("i", {}, index + 1), slider, element("output"), remove);
}

function renderOptions({ options, status }) {
  const { live, speed, goal, obstacles } = options;
  $("options").dataset.live = live;
  write("options-title", live ? `In force in ${status.model}${options.pending ? " · checking a change…" : ""}` : "For the next run");
  Object.assign($("speed"), { min: live ? 0 : 0.05, max: Math.max(2, speed) });
  slide($("speed"), speed);
  write("speed-now", speed ? `${Math.round(100 * speed)}%` : "paused");
  show("goal-row", goal || options.goal_body);
  const place = options.goal_moved ? `${goal.slice(0, 3).map((value) => value.toFixed(3)).join(", ")} m` : "as shown";
  write("goal", options.goal_body ? `follows ${options.goal_body}` : place);
  show("reset-goal", options.goal_moved || options.goal_body);
  show("obstacle-row", !options.joint_space || obstacles.length);
  write("obstacles", `${obstacles.length || "none"}`);
  fill("obstacle-list", obstacles.length, () => obstacles.map((_, index) => obstacleRow(index)));
  for (const [index, { radius }] of obstacles.entries()) {
    const [, slider, output] = $("obstacle-list").children[index].children;
    slider.max = Math.max(0.2, radius);
    slide(slider, radius);
    output.textContent = `${(100 * radius).toFixed(1)} cm`;
  }
  show("others", options.others.length);
  write("others", `Also set: ${options.others.join(", ").replaceAll("_", " ")}`);
}

export function renderRun(state, idle) {
  const { skill, status, options, ended, review } = state;
  const models = usable(state, "model");
  const name = skill.ref?.split("@")[0];
  show("no-skills", !models.length && !options.live);
  show("skill-fields", models.length || options.live);
  offer("skill", [...new Set(models.map((entry) => entry.name))].sort().map((each) => [each, each]), name);
  const versions = models.filter((entry) => entry.name === name);
  offer("version", versions.map((entry) => [entry.ref, `${entry.version} · ${kindOf(entry)}`]), skill.ref);
  write("traits", [traits(skill), versions.find((entry) => entry.ref === skill.ref)?.note].filter(Boolean).join(" · "));
  renderSeries("fit", !review && skill.error, 1);
  renderOptions(state);
  show("last-run", ended && !options.live);
  if (ended) write("ending", `${ended.name} ${ENDINGS[ended.outcome] ?? ended.outcome}`);
  $("review").setAttribute("aria-pressed", Boolean(review));
  renderSeries("run-error", review?.error, 1);
  renderSeries("run-force", review?.force, 5);
  const [kind, text] = verdictOf(skill, options);
  show("verdict", models.length && status.mode !== "fault" && !skill.running);
  $("verdict").dataset.kind = kind;
  $("verdict").classList.toggle("outdated", Boolean(skill.verdict?.outdated));
  // Beside Resume, "open the gripper" would read as advice for that, and drop what the run is carrying.
  const resumable = ended && !["finished", "contact"].includes(ended.outcome) && ended.name === skill.ref && status.mode === "hold";
  write("verdict", resumable ? `From the start: ${text}` : text);
  show("correct", skill.can_be_led && !options.live);
  $("correct").disabled = !idle;
  show("grip-here", status.correcting && status.has_gripper);
  show("finish", options.live && options.repeats);
  show("resume", resumable);
  $("resume").disabled = !idle || !skill.as_it_ended;
  $("resume").title = skill.as_it_ended ? "Go on from where it ended" : "A run resumes with the speed, goal and obstacles that it had";
  write("run", skill.running ? "Running…" : `${options.live ? "Swap to" : "Run"} ${skill.ref ?? ""}`);
  $("run").disabled = !idle || !skill.ref || skill.running;
}
