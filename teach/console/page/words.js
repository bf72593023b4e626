// The cell's figures and messages, as the page words them.
const KINDS = { pmds: "PMDS", dmp: "DMP", rhythmic: "rhythmic" };

// The cell words its remedies for the command line.
const REMEDIES = [
  [/run `hilctl recover`/g, "press Recover"],
  [/`hilctl recover`/g, "Recover"],
  [/run `hilctl stop`/g, "press Stop"],
  [/`hilctl stop`/g, "press Stop"],
  [/`hilctl resume`/g, "Resume"],
  [/run `hilctl gripper open`/g, "open the gripper"],
  [/move it with --frame or --goal/g, "move its goal"],
];

const small = (value) => value.toFixed(value < 1 ? 2 : 1);
export const seconds = (value) => `${value.toFixed(1)} s`;
export const reworded = (text) => REMEDIES.reduce((result, remedy) => result.replace(...remedy), text);
// A message may open with a name such as `pour@2`, which must keep its case.
export const sentence = (text) => reworded(text).replace(/^[a-z]+(?=[ ,]|$)/gm, (word) => word[0].toUpperCase() + word.slice(1));
export const kindOf = (entry) => (entry.kind === "demo" ? "take" : (KINDS[entry.model_kind] ?? entry.model_kind ?? entry.kind));
export const figures = ({ rms, worst, unit }) => `${small(rms)} ${unit} RMS, ${small(worst)} at worst`;

// What a skill goes with, and how it carries itself, where that is not the usual.
export function traits({ objects, settings }) {
  if (!settings) return "";
  const { stiffness, yield_force, press, pull, search, impedance, parts } = settings;
  return [
    objects.length && `Goes with ${objects.join(" and ")}`,
    stiffness !== 1 && `${Math.round(100 * stiffness)}% stiffness`,
    impedance.length && (impedance.length > 1 ? "Its impedance changes on the way" : `Impedance ${impedance[0].slice(1, 4).map(Math.round).join(", ")} N/m`),
    press && (press === "recorded" ? "Presses as shown" : `Presses with ${press} N`),
    pull && `Pulls with up to ${pull} N`,
    search && `Searches within ${small(1000 * search)} mm`,
    parts.length && "Its parts have their own contact settings",
    yield_force && `Bears ${yield_force} N before it yields`,
  ].filter(Boolean).join(" · ");
}
