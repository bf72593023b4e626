// Steps of the tool, and saved poses.
import { $, element, offer, show } from "./dom.js";
import { usable } from "./library.js";
import { send } from "./line.js";

const STEPS = { fine: [0.001, 1], medium: [0.01, 5], coarse: [0.05, 15] }; // m, degrees

function jogButton(turns, axis, sign) {
  const name = `${turns ? "R" : ""}${(turns ? "xyz" : "XYZ")[axis]}${sign > 0 ? "+" : "−"}`;
  const onclick = () => {
    const [metres, degrees] = STEPS[$("jog-step").value];
    const along = (size) => [0, 1, 2].map((n) => (n === axis ? sign * size : 0));
    send("Jog", { offset: along(turns ? 0 : metres), turn: along(turns ? (degrees * Math.PI) / 180 : 0), frame: $("jog-frame").value });
  };
  return element("button", { className: "xyz"[axis], onclick }, name);
}

for (const turns of [false, true]) for (const axis of [0, 1, 2]) for (const sign of [-1, 1]) $("jog-pad").append(jogButton(turns, axis, sign));
offer("jog-step", Object.entries(STEPS).map(([name, [metres, degrees]]) => [name, `${1000 * metres} mm, ${degrees}°`]), "medium");

export function renderJog(state, idle) {
  if ($("jog-panel").hidden) return;
  const { mode, model } = state.status;
  // A step may follow a step, but never cuts a skill short.
  const free = idle && (mode === "hold" || (mode === "run" && model === "move"));
  for (const button of [...$("jog-pad").children, $("go")]) button.disabled = !free;
  const names = [...new Set(usable(state, "sequence").filter((entry) => entry.model_kind === "pose").map((entry) => entry.name))];
  offer("poses", names.sort().map((name) => [name, name]));
  show("go-row", names.length);
  $("save-pose").disabled = !$("pose-name").value.trim() || !["hold", "guide"].includes(mode);
}
