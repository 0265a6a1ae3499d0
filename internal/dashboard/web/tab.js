// The tab's title and icon, and notifications: all that shows while the page does not.

import { channelAddress, pageChannel } from "./address.js";
import { redraw } from "./lib/dom.js";
import { PATHS } from "./lib/icons.js";
import { recall, remember } from "./lib/storage.js";
import { isActive, look, tally } from "./status.js";

/** @import { Standing } from "./frames.js" */

const COLORS = { good: "#16a34a", bad: "#dc2626", busy: "#2563eb", warn: "#d97706", quiet: "#6b7280" };
const link = /** @type {HTMLLinkElement} */ (document.querySelector("link[rel=icon]"));
const plainIcon = link.href;

/** @type {(status: string, alarmed?: boolean) => string} */
function statusIcon(status, alarmed) {
  const { icon, tone } = look(status);
  return `data:image/svg+xml,${encodeURIComponent(
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="-2 -2 20 20"><circle cx="8" cy="8" r="10" fill="${COLORS[alarmed ? "bad" : tone]}"/>` +
    `<path d="${PATHS[icon]}" fill="none" stroke="#fff" stroke-width="2.4" stroke-linecap="round" stroke-linejoin="round"/></svg>`)}`;
}

/**
 * @param {string[]} words of the title, most telling first
 * @param {string} [status]
 * @param {boolean} [alarmed] makes the icon red, whatever the status
 */
export function showInTab(words, status, alarmed) {
  const title = [...words.filter(Boolean), "Scenerelay"].join(" · ");
  const href = status ? statusIcon(status, alarmed) : plainIcon;
  if (document.title !== title) document.title = title;
  if (link.href !== href) link.href = href;
}

/** Why this browser cannot notify, or "". */
export function notificationObstacle() {
  if (!isSecureContext) return "Notifications need HTTPS";
  if (!("Notification" in window)) return "This browser has no notifications";
  return Notification.permission === "denied" ? "Notifications are blocked in this browser's site settings" : "";
}

/** @param {string} channel or "" for the home page, which covers all */
export const notifies = (channel) => !notificationObstacle() && Notification.permission === "granted" && recall(`notify.${channel}`) !== "";

/** @param {string} channel */
export async function toggleNotifications(channel) {
  const wanted = !notifies(channel) && (await Notification.requestPermission()) === "granted";
  remember(`notify.${channel}`, wanted ? "on" : "");
  redraw();
}

/** Notifies the user, if asked to, of runs that end while the page is open. */
export class Endings {
  /** The latest run of each channel, when last seen. @type {Map<string, Standing | undefined>} */
  #seen = new Map();

  /**
   * @param {string} channel
   * @param {Standing | undefined} run its latest
   */
  see(channel, run) {
    const known = this.#seen.has(channel);
    const before = this.#seen.get(channel);
    this.#seen.set(channel, run);
    if (!known || !run || isActive(run.status) || !notifies(pageChannel)) return;
    // An older run becomes the latest when a newer one is deleted.
    if (before?.id === run.id ? isActive(before.status) : !before || run.began > before.began) notify(channel, run);
  }
}

/** @type {(channel: string, run: Standing) => void} */
function notify(channel, run) {
  try {
    // The tag makes one notification of several tabs'.
    const notification = new Notification(`${look(run.status).label}: ${channel}`,
      { body: tally(run), tag: `${channel}\n${run.id}`, icon: statusIcon(run.status) });
    notification.onclick = () => {
      focus();
      location.assign(channelAddress(channel, "", { run: run.id }));
    };
  } catch {
    // Phones allow notifications only from a service worker.
  }
}
