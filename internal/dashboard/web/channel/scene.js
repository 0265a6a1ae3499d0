// The open scene: what went wrong, its history, its timeline and its steps.

import { withoutToken } from "../address.js";
import { ansi, plain } from "../lib/ansi.js";
import { h, memo } from "../lib/dom.js";
import { count, dateAndTime, duration, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { inPlace } from "../lib/listbox.js";
import { badge, isActive, look, verdict } from "../status.js";
import { copyButton, placeholder } from "../widgets.js";
import { timeIn } from "./clock.js";
import { replayButton } from "./controls.js";
import { sceneName } from "./scenes.js";
import { stepList, stepsOf } from "./steps.js";
import { go, linkTo } from "./place.js";
import { OUTSIDE, store } from "./store.js";
import { timeline } from "./timeline.js";

/** @import { ChannelFrame, RunFrame, SceneFrame } from "../frames.js" */

/**
 * Everything that went wrong in a scene. An action's error that the scene repeats is shown once.
 * @param {SceneFrame} scene
 * @returns {{title: string, actor?: string, text: string}[]}
 */
function problemsOf({ error = "", reported, failedActions, failures }) {
  const ending = reported === "timeout" ? "Timed out" : "Error";
  const problems = [
    ...failedActions.map((action) => ({ title: `${action.error === error ? ending : "Error"} in ${plain(`${action.action} ${action.target ?? ""}`)}`, actor: action.actor, text: action.error ?? "" })),
    ...failures.map(({ actor, description }) => ({ title: "Assertion failed", actor, text: description })),
  ];
  if (error ? !failedActions.some((action) => action.error === error) : reported && reported !== "completed") {
    problems.unshift({ title: ending, actor: undefined, text: error || `The scene ended as "${reported}", with no message.` });
  }
  return problems;
}

const problemList = memo((/** @type {SceneFrame} */ scene) => {
  const problems = problemsOf(scene);
  const more = scene.failedSteps - scene.failures.length - scene.failedActions.length;
  return problems.length > 0 && h(".problems", { id: "problems" },
    problems.map(({ title, actor, text }) => h(".problem.bad", null,
      h("p.problem-title", null, icon("cross"), h("span.clip", null, title), actor && h("span.actor.clip", null, plain(actor))),
      h("pre", { tabindex: 0 }, ansi(text)))),
    more > 0 && h("p.muted", null, `${count(more, "more step")} failed. Choose Problems under Steps to see them all.`));
});

/** @type {(scene: SceneFrame, run: RunFrame) => string} */
const report = (scene, run) => [
  `${look(scene.status).label}: ${sceneName(scene, run)}${scene.file ? ` (${scene.file})` : ""}`,
  ...problemsOf(scene).map(({ title, actor, text }) => `${title}${actor ? ` [${actor}]` : ""}: ${plain(text)}`),
  location.origin + withoutToken(linkTo({ run: run.id, scene: scene.i })),
].join("\n");

/** @type {(scene: SceneFrame, run: RunFrame, channel: ChannelFrame) => ReturnType<typeof h> | false} */
function history({ history: results, key }, run, { runs }) {
  const passed = results.filter(({ status }) => status === "passed").length;
  return results.length > 0 && h(".history", { id: "history" },
    h("span.muted", null, `Passed in ${number(passed)} of ${count(results.length, "recent run")}`),
    h("nav.strip", { "aria-label": "This scene in recent runs, oldest first" }, results.toReversed().map((past) => {
      const label = `${look(past.status).label} in ${duration(past.duration)}, ${dateAndTime(runs.find(({ id }) => id === past.run)?.began ?? NaN)}`;
      const place = { run: past.run, key };
      return verdict("a", past.status, { key: past.run, href: linkTo(place), title: label, "aria-label": label, "aria-current": past.run === run.id && "true", onclick: inPlace(() => go(place)) });
    })));
}

/**
 * @param {RunFrame} run
 * @param {ChannelFrame} channel
 * @param {boolean} live
 */
export function scenePane(run, channel, live) {
  const open = store.scene;
  const props = { id: "scene", "aria-label": "Open scene" };
  if (!open) {
    const title = run.suggested !== undefined ? "Loading the scene" : isActive(run.status) ? "Waiting for the first scene" : "Nothing to show";
    return h("section.card.pane", { ...props, key: "none" }, placeholder("clock", title));
  }
  const scene = open.head;
  const steps = stepsOf(open);
  const underWay = isActive(run.status) && !scene.reported && scene.i !== OUTSIDE;
  const end = underWay ? timeIn(run) : scene.start + scene.duration;
  return h("section.card.pane", { ...props, key: `${run.id}\n${scene.i}`, "data-status": scene.status, class: !isActive(run.status) && "over" },
    h(".pane-head", null,
      h(".pane-title", null,
        h("h2", { id: "scene-name" }, sceneName(scene, run)),
        h("p.facts", null,
          badge(scene.status),
          scene.flaky && h("span.tag.warn", { title: "It both failed and passed on this revision" }, "Flaky"),
          scene.file && h("code.clip", null, plain(scene.file)),
          scene.team && h("span.clip", { title: Object.entries(scene.tags ?? {}).map((pair) => pair.join(": ")).join("\n") }, `Team ${plain(scene.team)}`),
          end > scene.start && h("span", null, duration(end - scene.start)))),
      h(".pane-tools", null,
        copyButton("copy", "Copy a report of this scene", () => report(scene, run)),
        scene.i !== OUTSIDE && scene.file && replayButton(channel, live, scene.file)),
      history(scene, run, channel)),
    problemList(scene),
    steps.length > 0 ? [timeline(open, steps, end), stepList(open, steps)] : scene.steps === 0 && h("p.nothing", null, "This scene has reported no steps."));
}
