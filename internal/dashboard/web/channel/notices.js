// Who sent which command, and how it ended.

import { h, redraw } from "../lib/dom.js";
import { sentence, timeOfDay } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { session } from "../session.js";
import { button } from "../widgets.js";

/** @import { Command, Notice, Result } from "../frames.js" */

const MOST_SHOWN = 3;
/** How long a notice stays, in milliseconds. Bad news stays longer. */
const STAY = { handled: 6000, other: 20_000 };
/** How long after a command's answer its notice may take. */
const NOTICE_DELAY = 700;

/** @type {Record<string, [verb: string, done: string]>} */
const VERBS = { "run:stop": ["stop", "stopped"], "run:pause": ["pause", "paused"], "run:resume": ["resume", "resumed"], "run:replay": ["replay", "replayed"] };
/** @type {Record<string, string>} */
const OUTCOMES = { refused: "Refused", no_owner: "No box", unknown: "Outcome unknown" };

/** @type {Notice[]} */
let shown = [];
/** @type {Notice | undefined} */
let last;
/** How many notices there have been of each type of command. @type {Record<string, number>} */
const heard = {};

/** @param {Notice} notice */
function dismiss(notice) {
  shown = shown.filter((other) => other !== notice);
  redraw();
}

/** The id of a notice that this page made up. One that comes late takes its place. @type {(command: Command, from: string) => string} */
const ownId = ({ type }, from) => `own ${type} ${from}`;

/** @param {Notice} notice */
export function addNotice(notice) {
  heard[notice.command.type] = (heard[notice.command.type] ?? 0) + 1;
  last = notice;
  shown = [...shown.filter(({ id }) => id !== notice.id && id !== ownId(notice.command, notice.from)), notice].slice(-MOST_SHOWN);
  setTimeout(() => dismiss(notice), notice.ok ? STAY.handled : STAY.other);
  redraw();
}

/**
 * A notice can be lost, and a command that is refused at the door has none.
 * This returns a function that takes the command's answer and, if no notice
 * has come by then, shows one to its sender.
 * @param {Command} command
 * @param {number} timestamp
 */
export function addOwnNotice(command, timestamp) {
  const before = heard[command.type];
  const from = session?.name ?? "";
  return (/** @type {Result} */ result) => setTimeout(() => {
    if (heard[command.type] === before) addNotice({ kind: "notice", id: ownId(command, from), timestamp, command, from, ...result });
  }, NOTICE_DELAY);
}

/** @param {Notice} notice */
function headline({ command: { type, file, team }, from, ok }) {
  const [verb, done] = VERBS[type] ?? [type, type];
  const object = type === "run:replay" ? `${file || "all scenes"}${team ? ` as ${team}` : ""}` : "the run";
  return `${from || "Someone"} ${ok ? done : `tried to ${verb}`} ${object}`;
}

/** @param {Notice} notice */
const outcome = ({ ok, outcome: word = "", error }) => (ok ? "The box took the command." : `${OUTCOMES[word] ?? word}: ${sentence(error || "no reason was given")}`);

/** The last command since the page was opened, in words, or "". */
export const lastCommand = () => (last ? `${headline(last)} at ${timeOfDay(last.timestamp)}${last.ok ? "" : `. ${outcome(last)}`}` : "");

export const notices = () => h("aside.notices", { "aria-label": "Commands" }, h("div", { id: "notices", role: "log" },
  shown.map((notice) => h(".card.notice", { key: notice.id, "data-outcome": notice.outcome },
    h("span.mark", { class: notice.ok ? "good" : notice.outcome === "unknown" ? "warn" : "bad" }, icon(notice.ok ? "check" : "bang")),
    h("p", null, h("strong", null, headline(notice)), " ", h("span.muted", null, outcome(notice))),
    button({ icon: "cross", label: "Dismiss", bare: true, onclick: () => dismiss(notice) })))));
