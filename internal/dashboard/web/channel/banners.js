// What is unusual about a run, said in words.

import { h } from "../lib/dom.js";
import { count, number, sentence } from "../lib/format.js";
import { inPlace } from "../lib/listbox.js";
import { look } from "../status.js";
import { banner } from "../widgets.js";
import { go, linkTo } from "./place.js";

/** @import { ChannelFrame, RunFrame } from "../frames.js" */

/** How many gaps or types a banner names. */
const NAMED = 5;

/** @param {string[]} items */
const some = (items) => items.slice(0, NAMED).join(", ") + (items.length > NAMED ? `, and ${items.length - NAMED} more` : "");

/** @param {string} label */
export const latestLink = (label) => h("a", { href: linkTo({}), onclick: inPlace(() => go({ follow: true })) }, label);

/**
 * @param {RunFrame} run
 * @param {ChannelFrame} channel
 */
export function banners(run, { runs: [latest], stalled }) {
  const unknown = Object.entries(run.unknown ?? {});
  const gaps = (run.gaps ?? []).map(({ from, to }) => (from === to ? `${from}` : `${from}–${to}`));
  const onlySwarm = run.swarm && !run.started;
  const narrowed = [run.file, run.team && `the team ${run.team}`].filter(Boolean).join(" as ");
  const shown = [
    stalled && banner("stalled", "warn", "Updates are held up.", sentence(stalled), " This page catches up by itself."),
    latest && latest.id !== run.id && banner("older", "busy", "This is an earlier run.", latestLink(`Go to the latest (${look(latest.status).label.toLowerCase()})`)),
    onlySwarm && banner("swarm", "quiet", "This is a swarm.", "It reports actions and assertions, but no scenes, no end and no verdict.",
      run.status === "abandoned" && " It has gone quiet, which is how a swarm finishes."),
    run.swarm && !onlySwarm && banner("swarm", "quiet", "A swarm followed this run.", "It is listed beside the scenes, and has no say in the verdict."),
    run.status === "abandoned" && !onlySwarm && banner("abandoned", "warn", "This run never finished.",
      sentence(run.died || "its producer went silent"), " If more events arrive, it carries on."),
    run.status === "paused" && banner("paused", "quiet", "This run is paused.", "No further scene starts until it is resumed."),
    run.partial && banner("partial", "quiet", "This run is partial.", narrowed ? `It covers only ${narrowed}.` : "It covers only some of the scenes."),
    run.unexplained && run.status === "failed" && banner("unexplained", "warn", "Not every failure is in a scene below.",
      "The run's own summary counts some that happened outside scenes, or were never sent."),
    Boolean(run.missing) && banner("gap", "warn", `${count(run.missing ?? 0, "event")} never arrived.`,
      gaps.length > 0 && `The producer's numbering skipped ${some(gaps)}. `, "What you see may be incomplete."),
    unknown.length > 0 && banner("unknown", "quiet", "Some event types are newer than this relay:",
      some(unknown.map(([type, n]) => `${type} (${number(n)})`)), ". They are in the JSONL download."),
    Boolean(run.invalid) && banner("invalid", "quiet", `${count(run.invalid ?? 0, "event")} lacked required fields.`, "They are in the JSONL download."),
  ].filter(Boolean);
  return shown.length > 0 && h(".banners", null, shown);
}
