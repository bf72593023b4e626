// Shows the console's state. All text goes in as text, never as markup.
export const $ = (id) => document.getElementById(id);

const MODES = { hold: "Holding", guide: "Guiding", teleop: "Teleop", run: "Running", fault: "Fault" };
const STAGES = {
  approach: "moving to the start",
  gripper: "waiting for the gripper",
  lost: "waiting for a tracked body",
  stopping: "braking",
};
const KINDS = { pmds: "PMDS", dmp: "DMP", rhythmic: "rhythmic" };
const USES = { pmds: "Follow the path (PMDS)", dmp: "Reach a goal (DMP)", rhythmic: "Repeat a cycle (rhythmic DMP)" };

// The cell words its remedies for the command line.
const REMEDIES = [
  [/run `hilctl recover`/g, "press Recover"],
  [/`hilctl recover`/g, "Recover"],
  [/run `hilctl stop`/g, "press Stop"],
  [/run `hilctl gripper open`/g, "open the gripper"],
  [/move it with --frame or --goal/g, "move its goal"],
];

const show = (id, shown) => $(id).toggleAttribute("hidden", !shown);
const seconds = (value) => `${value.toFixed(1)} s`;
const reworded = (text) => REMEDIES.reduce((result, remedy) => result.replace(...remedy), text);
const small = (value) => value.toFixed(value < 1 ? 2 : 1);
// A message may open with a name such as `pour@2`, which must keep its case.
const sentence = (text) => reworded(text).replace(/^[a-z]+(?=[ ,]|$)/gm, (word) => word[0].toUpperCase() + word.slice(1));
const underWay = (take) => ["waiting", "countdown", "recording"].includes(take.stage);

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Left alone while nothing has changed, so that it keeps a choice that the console has yet to confirm.
function offer(id, choices, chosen) {
  const [field, key] = [$(id), JSON.stringify([choices, chosen])];
  if (field.offered === key) return;
  const wanted = chosen ?? field.value;
  field.offered = key;
  field.replaceChildren(...choices.map(([value, text]) => new Option(text, value, false, value === wanted)));
}

function slide(id, value) {
  if (!$(id).matches(":active")) $(id).value = value;
}

function graph(id, values, least) {
  const top = 1.1 * Math.max(least, ...values);
  const points = values.map((value, n) => `${(100 * n) / Math.max(values.length - 1, 1)},${10 - (10 * value) / top}`);
  $(id).setAttribute("points", `0,10 ${points.join(" ")} 100,10`);
}

export function latest({ library }, kind) {
  return library
    .filter((entry) => entry.kind === kind && !entry.problem)
    .map((entry) => ({ ...entry, ref: `${entry.name}@${entry.version}` }))
    .sort((a, b) => b.created - a.created || b.version - a.version);
}

// The arm follows only while a grip button is held, and a wand without a pedal has none.
const withGrip = ({ trackers }) => Object.entries(trackers).flatMap(([name, seen]) => seen.with_grip.map((body) => `${name}/${body}`));

// A repeating skill's phase counts on through its cycles.
function progress({ phase, duration }) {
  const cycles = duration && Math.max(Math.ceil((phase - 0.01) / duration) - 1, 0); // `phase` comes rounded
  return { cycles, phase: phase - cycles * duration };
}

function activity(state) {
  const { status, take, busy } = state;
  if (status.mode === "run") {
    const { cycles, phase } = progress(status);
    const where = STAGES[status.stage] ?? `${phase.toFixed(1)} of ${seconds(status.duration)}${cycles ? ` in cycle ${cycles + 1}` : ""}`;
    const speed = status.speed !== 1 && `${Math.round(100 * status.speed)}% speed`;
    return [status.model, where, speed, status.yielding && "yielding to a hand"].filter(Boolean).join(" · ");
  }
  if (busy) return `${sentence(busy)}…`;
  if (take.stage === "recording") return `${take.name} · ${seconds(take.seconds)}`;
  if (status.mode === "teleop" && !withGrip(state).length) return "No tracked body has a grip button";
  if (status.mode === "teleop") return status.clutch ? "Following" : sentence(status.released_because ?? "Hold the grip button to move the arm");
  return status.mode === "guide" ? "The arm is free to be moved by hand" : "";
}

function hint({ cell, status, take, step, skill, holding }) {
  if (cell.simulated && status.mode === "guide") return "Drag the gripper, or the ball between its fingers.";
  if (holding && status.mode === "hold") return "The arm is holding its place. Press Record or Guide to free it.";
  if (take.stage === "recording") return "Show the motion, then press Finish and keep.";
  if (status.mode === "teleop") return "Hold the grip button of a controller, or a wand's pedal. The trigger works the gripper.";
  if (cell.simulated && status.mode === "run") return "Drag the gripper to push the arm off its path.";
  if (step === "run" && skill.goal) return "Drag the green goal, or one of its arrows.";
  if (step === "teach" && cell.simulated) return "Press Record, then drag the gripper with the mouse.";
  return "Drag to look around, scroll to zoom, right-drag to pan.";
}

function renderHeader(state) {
  const { cell, status, take, loop } = state;
  const recording = take.stage === "recording" && status.mode !== "fault";
  write("cell", `${cell.simulated ? "Simulated " : ""}${cell.arm.replace(/^(fr|ur)(?=\d)/, (maker) => maker.toUpperCase())}`);
  write("mode", recording ? "Recording" : MODES[status.mode]);
  $("mode").dataset.mode = recording ? "recording" : status.mode;
  write("activity", activity(state));
  show("phase", status.mode === "run");
  $("phase").value = status.duration && status.stage !== "approach" ? progress(status).phase / status.duration : 0;
  show("limit", status.limit);
  write("limit", `Limited by ${status.limit}`);
  write("loop", loop ? `Loop ${loop[0].toFixed(0)} Hz, ${(100 * loop[1]).toFixed(1)}% late` : "Loop –");
  $("loop").classList.toggle("late", loop?.[1] > 0.01);
  write("force", `Force ${status.force} N`);
}

function renderCards({ status, trouble, recovering, question, error, notice, ended, step, busy }) {
  show("offline", false);
  show("fault", status.fault || trouble.length);
  write("fault-title", status.fault ? "The arm has stopped on a fault" : "Part of the cell is down");
  write("fault-text", sentence([status.fault, ...trouble.filter((line) => !status.fault?.includes(line))].filter(Boolean).join("\n")));
  write("recover", recovering ? "Recovering…" : "Recover");
  $("recover").disabled = recovering;
  show("question", question);
  write("question-text", sentence(question?.text ?? ""));
  show("ended", ended && ended.outcome !== "finished" && status.mode === "hold" && !busy && (ended.failure || step === "run"));
  $("ended").classList.toggle("bad", Boolean(ended?.failure));
  write("ended-text", ended?.failure ? `${ended.name} failed: ${reworded(ended.failure)}` : `${ended?.name} ${ended?.outcome === "contact" ? "made contact" : "was stopped"} before its end.`);
  show("waiting", status.waiting_for);
  write("waiting-text", `Waiting: ${status.waiting_for}`);
  show("error", error);
  write("error-text", sentence(error));
  show("notice", notice);
  write("notice-text", sentence(notice));
}

function renderTeach(state, idle) {
  const { cell, trackers, take } = state;
  const bodies = Object.entries(trackers).flatMap(([name, seen]) => seen.bodies.map((body) => `${name}/${body}`));
  const sources = [...new Set([...bodies, $("source").value])].filter((name) => name && name !== "arm").sort();
  offer("source", [["arm", cell.simulated ? "The mouse" : "My hand on the arm"], ...sources.map((name) => [name, name])]);
  show("source-row", cell.trackers.length);
  show("follow-row", withGrip(state).includes($("source").value));
  $("trackers").replaceChildren(
    ...cell.trackers.map((name) => {
      const seen = trackers[name];
      const news = !seen ? "silent" : (seen.problem ?? `${seen.bodies.length} in view${seen.calibrated ? "" : ", not calibrated and so not drawn"}`);
      return Object.assign(document.createElement("li"), { textContent: `${name}: ${news}` });
    }),
  );
  const active = underWay(take);
  const clock = { waiting: "Press the record button", countdown: `Starting in ${Math.ceil(take.countdown)}` };
  write("clock", clock[take.stage] ?? seconds(take.seconds));
  for (const id of ["clock", "keep", "discard"]) show(id, active);
  for (const id of ["name", "source", "follow"]) $(id).disabled = active;
  show("record", !active);
  $("record").disabled = !idle;
}

function renderLearn(state) {
  const { demo, busy } = state;
  const takes = latest(state, "demo");
  show("no-demos", !takes.length);
  show("demo-fields", takes.length);
  offer("demo", takes.map((entry) => [entry.ref, `${entry.ref} · ${seconds(entry.duration)}`]), demo.ref);
  offer("kind", [...Object.entries(USES), ...state.cell.plug_ins.map((name) => [name, `${name} (plug-in)`])]);
  const [start, end] = demo.trim;
  $("start").max = $("end").max = demo.duration;
  slide("start", start);
  slide("end", end);
  write("trimmed", `${start.toFixed(1)} to ${seconds(end)}`);
  graph("speeds", demo.speeds, 0.02);
  $("head").setAttribute("width", (100 * start) / (demo.duration || 1));
  $("tail").setAttribute("x", (100 * end) / (demo.duration || 1));
  $("learn").disabled = Boolean(busy) || !demo.ref;
}

function verdictOf({ verdict }) {
  if (!verdict) return ["", "Checking the path…"];
  if (verdict.needs_yes) return ["ask", `${sentence(verdict.objection)}. Run will ask you first.`];
  if (verdict.objection) return ["bad", sentence(verdict.objection)];
  const length = verdict.duration === null ? "It repeats until you end it." : `It takes ${seconds(verdict.duration)}.`;
  return ["good", sentence([`The path is clear. ${length}`, ...verdict.notes].join("\n"))];
}

function renderRun(state, idle) {
  const { skill, status } = state;
  const models = latest(state, "model");
  const name = skill.ref?.split("@")[0];
  show("no-skills", !models.length);
  show("skill-fields", models.length);
  show("verdict", models.length && status.mode !== "fault");
  offer("skill", [...new Set(models.map((entry) => entry.name))].sort().map((each) => [each, each]), name);
  const versions = models.filter((entry) => entry.name === name);
  offer("version", versions.map((entry) => [entry.ref, `${entry.version} · ${KINDS[entry.model_kind] ?? entry.model_kind}`]), skill.ref);
  show("fit", skill.misfit);
  if (skill.misfit) {
    const { rms, worst, unit, over_time } = skill.misfit;
    write("misfit", `${small(rms)} ${unit} RMS, ${small(worst)} at worst`);
    show("over-time", over_time.length);
    graph("errors", over_time, 1);
  }
  slide("speed", skill.speed);
  write("speed-now", `${Math.round(100 * skill.speed)}%`);
  show("goal-row", skill.goal);
  write("goal", skill.goal_moved && skill.goal ? `${skill.goal.map((value) => value.toFixed(3)).join(", ")} m` : "as shown");
  show("reset-goal", skill.goal_moved);
  show("obstacle-row", !skill.joint_space || skill.obstacles);
  write("obstacles", skill.obstacles ? `${skill.obstacles}, radius ${(100 * skill.radius).toFixed(1)} cm` : "none");
  for (const id of ["clear", "radius"]) show(id, skill.obstacles);
  slide("radius", skill.radius);
  const [kind, text] = verdictOf(skill);
  $("verdict").dataset.kind = kind;
  $("verdict").classList.toggle("outdated", Boolean(skill.verdict?.outdated));
  write("verdict", text);
  show("finish", skill.running && skill.repeats);
  write("run", skill.running ? "Running…" : `${status.mode === "run" ? "Swap to" : "Run"} ${skill.ref ?? ""}`);
  $("run").disabled = !idle || !skill.ref || skill.running;
}

export function render(state) {
  const { cell, status, step } = state;
  const idle = !state.busy && status.mode !== "fault" && !underWay(state.take);
  $("controls").inert = false;
  renderHeader(state);
  renderCards(state);
  for (const tab of document.querySelectorAll("nav button")) {
    tab.setAttribute("aria-current", tab.dataset.step === step && "step");
    show(`${tab.dataset.step}-step`, tab.dataset.step === step);
  }
  ({ teach: renderTeach, learn: renderLearn, run: renderRun })[step](state, idle);
  for (const mode of ["guide", "teleop"]) $(mode).setAttribute("aria-pressed", status.mode === mode);
  for (const id of ["guide", "teleop", "home"]) $(id).disabled = !idle;
  show("teleop", cell.trackers.length);
  show("gripper", status.has_gripper);
  show("legend", step === "run" && state.skill.ref);
  write("hint", hint(state));
}
