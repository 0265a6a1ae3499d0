// A scene's actions, assertions and warnings as one list in the order of time.

import { ansi, plain } from "../lib/ansi.js";
import { h, memo } from "../lib/dom.js";
import { duration, stopwatch } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { Listbox } from "../lib/listbox.js";
import { button, filters } from "../widgets.js";

/**
 * @import { Action, Assertion, Warning } from "../frames.js"
 * @import { IconName } from "../lib/icons.js"
 * @import { OpenScene } from "./store.js"
 * @typedef {Action | Assertion | Warning} Step
 */

/** @type {(step: Step) => step is Action} */
export const isAction = (step) => "action" in step;

/** @param {Step} step */
export const startOf = (step) => (isAction(step) ? step.start : step.timestamp);

/** @param {Step} step */
export function toneOf(step) {
  if (isAction(step)) return step.error ? "bad" : step.open ? "busy" : "plain";
  return "result" in step ? (step.result ? "good" : "bad") : "warn";
}

/** What a step did, and the detail of it. @type {(step: Step) => [string, string]} */
export function wordsOf(step) {
  if (isAction(step)) return [step.action, step.target ?? ""];
  return "result" in step ? ["assert", step.description] : ["warning", `${step.selector}: ${step.message}`];
}

/** A step's place in its table stays when its row is replaced. @type {(a: Step, b: Step | undefined) => boolean} */
export const isSame = (a, b) => b !== undefined && a.i === b.i && isAction(a) === isAction(b) && "result" in a === "result" in b;

const merged = memo((/** @type {OpenScene} */ { actions, assertions, warnings }, /** @type {number} */ _version) =>
  /** @type {Step[]} */ ([]).concat(assertions.rows, warnings.rows, actions.rows).filter(Boolean).sort((a, b) => startOf(a) - startOf(b)));

/** @param {OpenScene} scene */
export const stepsOf = (scene) => merged(scene, scene.actions.version + scene.assertions.version + scene.warnings.version);

/** What the user has chosen in a scene. */
export const choicesIn = memo((/** @type {OpenScene} */ _scene) => ({ filter: "all", step: /** @type {Step | undefined} */ (undefined) }));

const list = new Listbox(30);

const grouped = memo((/** @type {Step[]} */ steps) => [
  { id: "all", label: "All", items: steps },
  { id: "assertions", label: "Assertions", items: steps.filter((step) => "result" in step) },
  { id: "problems", label: "Problems", items: steps.filter((step) => toneOf(step) === "bad" || toneOf(step) === "warn") },
].map((group) => ({ ...group, count: group.items.length })));

const placeOf = memo((/** @type {Step[]} */ items, /** @type {Step | undefined} */ step) => (step ? items.findIndex((item) => isSame(item, step)) : -1));

/** Chooses a step from outside the list. @type {(scene: OpenScene, step: Step) => void} */
export function showStep(scene, step) {
  Object.assign(choicesIn(scene), { filter: "all", step });
  list.reveal(placeOf(stepsOf(scene), step));
}

/** @type {Record<ReturnType<typeof toneOf>, [IconName, string]>} */
const SIGNS = { plain: ["dash", "Done"], busy: ["clock", "Not ended"], good: ["check", "Held"], bad: ["cross", "Failed"], warn: ["warning", "Warning"] };

/** @type {(step: Step, close: () => void) => ReturnType<typeof h>} */
function inspector(step, close) {
  const [verb, detail] = wordsOf(step);
  return h(".inspector", { id: "step" },
    h("pre", { tabindex: 0 }, h("strong", null, ansi(verb)), " ", ansi(detail), isAction(step) && step.error && ["\n", ...ansi(step.error)]),
    button({ icon: "cross", label: "Close this step", bare: true, onclick: close }));
}

/** @type {(scene: OpenScene, steps: Step[]) => ReturnType<typeof h>} */
export function stepList(scene, steps) {
  const choices = choicesIn(scene);
  const groups = grouped(steps);
  const { items } = groups.find(({ id }) => id === choices.filter) ?? groups[0];
  const chosen = placeOf(items, choices.step);
  /** @type {Parameters<typeof list.options<Step>>[0]["row"]} */
  const row = (step, props) => {
    const tone = toneOf(step);
    const [verb, detail] = wordsOf(step);
    const error = isAction(step) && step.error;
    return h(`.step.${tone}`, props,
      h("span.step-time", null, stopwatch(startOf(step) - scene.head.start, 3)),
      h("span.step-sign", { role: "img", "aria-label": SIGNS[tone][1] }, icon(SIGNS[tone][0])),
      h("span.actor.clip", null, plain(step.actor ?? "")),
      h("span.step-words.clip", null, h("span.step-verb", null, plain(verb)), " ", ansi(detail.slice(0, 500)), error && h("span.toned", null, ` ${plain(error.slice(0, 500))}`)),
      h("span.step-time", null, isAction(step) && !step.open && duration(step.duration)));
  };
  return h(".part", null,
    h(".part-head", null, h("h3", null, "Steps"), filters("Show steps", groups, choices.filter, (id) => (choices.filter = id))),
    items.length > 0
      ? list.options({ id: "steps", label: "Steps", items, chosen, choose: (step) => (choices.step = step), row })
      : h("p.nothing", { key: "nothing" }, "There are none in this scene."),
    chosen >= 0 && inspector(items[chosen], () => (choices.step = undefined)));
}
