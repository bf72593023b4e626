// Shows the console's state: the header, the cards and the hint, around the step that is open.
import { $, element, fill, show, write } from "./dom.js";
import { renderJog } from "./jog.js";
import { renderLibrary } from "./library.js";
import { renderLearn, renderRun, renderTeach, underWay, withGrip } from "./steps.js";
import { reworded, seconds, sentence } from "./words.js";

const MODES = { hold: "Holding", guide: "Guiding", teleop: "Teleop", run: "Running", stream: "Streaming", fault: "Fault" };
const STAGES = {
  approach: "moving to the start",
  gripper: "waiting for the gripper",
  lost: "waiting for a tracked body",
  stopping: "braking",
};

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
    const load = status.load > 0.3 && `carrying ${status.load.toFixed(1)} kg`;
    return [status.model, where, speed, load, status.yielding && "yielding to a hand"].filter(Boolean).join(" · ");
  }
  if (status.mode === "stream") return `A program is sending targets${status.yielding ? " · yielding to a hand" : ""}`;
  if (busy) return `${sentence(busy)}…`;
  if (take.stage === "recording") return `${take.name} · ${seconds(take.seconds)}`;
  if (status.mode === "teleop" && !withGrip(state).length) return "No tracked body has a grip button";
  if (status.mode === "teleop") return status.clutch ? "Following" : sentence(status.released_because ?? "Hold the grip button to move the arm");
  return status.mode === "guide" ? "The arm is free to be moved by hand" : "";
}

const ending = ({ episode }) => (episode ? "Succeeded or Failed" : "Finish and keep");

// With the scene's objects, a pick-and-place is four clicks.
function guidingHint(state) {
  const { objects, status, take } = state;
  const held = objects.find((each) => each.held);
  if (status.at_object) return held ? "Now press Open." : `Now press Close, to grasp ${status.at_object}.`;
  if (held) return `Click the name of what ${held.name} is to be put on.`;
  const finish = underWay(take) ? ` Then press ${ending(state)}.` : "";
  return objects.length ? `Drag the cyan ring, or click an object's name to take the gripper there.${finish}` : `Drag the cyan ring, or one of its arrows.${finish}`;
}

function hint(state) {
  const { cell, status, take, step, options, holding, objects } = state;
  if (cell.simulated && status.mode === "guide") return guidingHint(state);
  if (holding && status.mode === "hold") return "The arm is holding its place. Press Record or Guide to free it.";
  if (take.stage === "recording") return `Show the motion, then press ${ending(state)}.`;
  if (status.mode === "teleop") return "Hold the grip button of a controller, or a wand's pedal. The trigger works the gripper.";
  if (status.correcting) return `${cell.simulated ? "Drag the cyan ring" : "Lead the tool"} to where the path should go, and let go.`;
  if (cell.simulated && status.mode === "run") return "Drag the cyan ring to push the arm off its path.";
  if (step === "run" && objects.length) return "Drag an object by its name to move it.";
  if (step === "run" && options.goal) return "Drag the green goal, or one of its arrows.";
  if (step === "teach" && cell.simulated) return "Press Record, then drag the cyan ring.";
  return "Drag to look around, scroll to zoom, right-drag to pan.";
}

function renderHeader(state) {
  const { cell, status, take, loop } = state;
  const recording = take.stage === "recording" && status.mode !== "fault";
  write("cell", `${cell.simulated ? "Simulated " : ""}${cell.arm.replace(/^(fr|ur)(?=\d)/, (maker) => maker.toUpperCase())}`);
  write("mode", recording ? "Recording" : status.correcting ? "Correcting" : MODES[status.mode]);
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

function renderCards({ status, trouble, recovering, question, error, notice, failure }) {
  show("offline", false);
  show("fault", status.fault || trouble.length);
  write("fault-title", status.fault ? "The arm has stopped on a fault" : "Part of the cell is down");
  write("fault-text", sentence([status.fault, ...trouble.filter((line) => !status.fault?.includes(line))].filter(Boolean).join("\n")));
  write("recover", recovering ? "Recovering…" : "Recover");
  $("recover").disabled = recovering;
  show("question", question);
  write("question-text", sentence(question?.text ?? ""));
  show("failure", failure);
  write("failure-text", reworded(failure ?? ""));
  show("waiting", status.waiting_for);
  write("waiting-text", `Waiting: ${status.waiting_for}`);
  show("error", error);
  write("error-text", sentence(error));
  show("notice", notice);
  write("notice-text", sentence(notice));
}

function renderPictures({ pictures }) {
  const cameras = Object.entries(pictures);
  const figure = ([name, url]) =>
    element("figure", {}, ...(url ? [element("img", { alt: name })] : []), element("figcaption", { className: url ? "" : "silent" }, url ? name : `${name} gives no pictures`));
  fill("pictures", cameras.map(([name, url]) => [name, !url]), () => cameras.map(figure));
  for (const image of $("pictures").querySelectorAll("img")) if (image.src !== pictures[image.alt]) image.src = pictures[image.alt];
}

export function render(state) {
  const { cell, status, step } = state;
  const idle = !state.busy && status.mode !== "fault" && !underWay(state.take);
  $("controls").inert = false;
  renderHeader(state);
  renderCards(state);
  renderPictures(state);
  for (const tab of document.querySelectorAll("nav button")) {
    tab.setAttribute("aria-current", tab.dataset.step === step && "step");
    show(`${tab.dataset.step}-step`, tab.dataset.step === step);
  }
  ({ teach: renderTeach, learn: renderLearn, run: renderRun, library: renderLibrary })[step](state, idle);
  for (const mode of ["guide", "teleop"]) $(mode).setAttribute("aria-pressed", status.mode === mode);
  for (const id of ["guide", "teleop", "home"]) $(id).disabled = !idle;
  show("teleop", cell.trackers.length);
  show("gripper", status.has_gripper);
  show("legend", (step === "run" && state.skill.ref) || state.options.live);
  renderJog(state, idle);
  write("hint", hint(state));
}
