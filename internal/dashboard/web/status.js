// How each status that the relay reports looks. The relay alone decides which applies.

import { h } from "./lib/dom.js";
import { icon } from "./lib/icons.js";

/**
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
  timeout: { label: "Timed out", icon: "clock", tone: "bad" },
  cancelled: { label: "Cancelled", icon: "stop", tone: "quiet" },
  abandoned: { label: "Abandoned", icon: "bang", tone: "warn" },
  interrupted: { label: "Interrupted", icon: "bang", tone: "warn" },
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
 * @param {{status: string, pct: number, failing: number, total: number}} run
 */
export function progress({ status, pct, failing, total }) {
  const failed = Math.min(pct, total > 0 ? (100 * failing) / total : 0);
  return h(".progress", { role: "progressbar", "aria-label": "Progress", "aria-valuenow": Math.round(pct) },
    h("span", { class: status === "failed" ? "good" : look(status).tone, style: { width: `${pct - failed}%` } }),
    failed > 0 && h("span.bad", { style: { width: `${failed}%` } }));
}
