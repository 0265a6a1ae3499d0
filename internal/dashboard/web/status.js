// How each status that the relay reports looks. The relay alone decides which applies.

import { h } from "./lib/dom.js";
import { count, number } from "./lib/format.js";
import { icon } from "./lib/icons.js";

/**
 * @import { Standing } from "./frames.js"
 * @import { Props, VNode } from "./lib/dom.js"
 * @import { IconName } from "./lib/icons.js"
 * @typedef {"good" | "bad" | "busy" | "warn" | "quiet"} Tone
 * @typedef {{label: string, icon: IconName, tone: Tone}} Look
 */

/** @type {Record<string, Look>} */
const LOOKS = {
  running: { label: "Running", icon: "spinner", tone: "busy" },
  paused: { label: "Paused", icon: "pause", tone: "warn" },
  passed: { label: "Passed", icon: "check", tone: "good" },
  failed: { label: "Failed", icon: "cross", tone: "bad" },
  cancelled: { label: "Cancelled", icon: "stop", tone: "quiet" },
  abandoned: { label: "Abandoned", icon: "bang", tone: "warn" },
  swarm: { label: "No verdict", icon: "swarm", tone: "quiet" },
};

/** @type {(status: string) => Look} */
export const look = (status) => (Object.hasOwn(LOOKS, status) ? LOOKS[status] : { label: status || "No runs yet", icon: "dash", tone: "quiet" });

/** Whether a run with this status may still go on. @param {string} status */
export const isActive = (status) => status === "running" || status === "paused";

/** A round mark, which has a shape as well as a colour. @param {string} status */
export function mark(status) {
  const { label, icon: name, tone } = look(status);
  return h(`span.mark.${tone}`, { role: "img", "aria-label": label, title: label }, icon(name));
}

/** A mark with its word. @param {string} status */
export function badge(status) {
  const { label, icon: name, tone } = look(status);
  return h(`span.badge.${tone}`, { "data-status": status }, icon(name), label);
}

/**
 * A bar of how far a run has come, with its failing share in red.
 * @param {Standing} run
 */
export function progress({ status, pct, failing, sceneCount }) {
  const failed = Math.min(pct, sceneCount > 0 ? (100 * failing) / sceneCount : 0);
  const tone = status === "failed" && failed > 0 ? "good" : look(status).tone;
  return h(".progress", { role: "progressbar", "aria-label": "Progress", "aria-valuenow": pct },
    h("span", { class: tone, style: { width: `${pct - failed}%` } }),
    failed > 0 && h("span.bad", { style: { width: `${failed}%` } }));
}

/** @param {Standing} run */
export function scenesDone({ done, sceneCount, started }) {
  if (!started && done === 0) return "No scenes";
  return done < sceneCount ? `${number(done)} of ${count(sceneCount, "scene")}` : count(done, "scene");
}

/** A run's counts in words. @param {Standing} run */
export const tally = (run) => [scenesDone(run), run.failing > 0 && `${number(run.failing)} failing`, run.flaky > 0 && `${number(run.flaky)} flaky`].filter(Boolean).join(", ");

/** A small square of a strip of verdicts. @type {(selector: string, status: string, props?: Props) => VNode} */
export const verdict = (selector, status, props) => h(`${selector}.verdict.${look(status).tone}`, { "data-status": status, ...props }, icon(look(status).icon));
