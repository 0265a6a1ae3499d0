import { channelAddress } from "../address.js";
import { plain } from "../lib/ansi.js";
import { h } from "../lib/dom.js";
import { ago, dateAndTime, duration, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { now } from "../session.js";
import { badge, look, progress, scenesDone, verdict } from "../status.js";

/** @import { Tile } from "../frames.js" */

/** The one most telling thing about a channel. @param {Tile} tile */
function note({ run, commit }) {
  if (!run) return "A box is connected";
  if (run.failures?.length) return `Failing: ${plain(run.failures.join(", "))}`;
  if (run.status === "passed" && commit?.status === "failed") return "The latest run passed, but its commit still fails";
  if (run.status === "abandoned" && run.started) return run.died ? `Never finished: ${run.died}` : "Never finished";
  if (run.partial) return `Partial run${run.file ? ` of ${run.file}` : ""}`;
  if (!run.started && run.done === 0) return "A swarm: steps, but no scenes or verdict";
  return run.duration ? `Took ${duration(run.duration)}` : `Started ${ago(now() - run.began)}`;
}

/** @param {Tile} state */
export function tile(state) {
  const { channel, status = "", run, recent, connected, updated } = state;
  // A pull request's channel is owner:repo:number, and its end tells it from its neighbours.
  const [, start = "", end = channel] = /^(.*[:/])(.{1,24})$/u.exec(channel) ?? [];
  return h("div", { key: channel, role: "listitem" }, h("a.card.tile", { href: channelAddress(channel), "data-channel": channel, "data-status": status },
    h(".tile-line", null,
      h("h2.tile-name", { title: channel }, start && h("span.clip.muted", null, start), h("span.clip", null, end)),
      badge(status)),
    h("p.tile-note.clip", null, note(state)),
    run ? progress(run) : h(".progress"),
    h("p.tile-line.tile-counts", null,
      h("span.clip", null, run ? scenesDone(run) : "Waiting for a run"),
      run && run.failing > 0 && h("span.toned.bad", null, `${number(run.failing)} failing`),
      run && run.flaky > 0 && h("span.toned.warn", null, `${number(run.flaky)} flaky`),
      connected && h("span.box.good", { title: "A box is connected, and takes commands" }, icon("box"), "Box")),
    h(".tile-line", null,
      h("span.strip", recent.length > 0 ? { role: "img", "aria-label": `Recent runs, newest first: ${recent.map((past) => look(past.status).label).join(", ")}` } : null,
        recent.toReversed().map((past) => verdict("span", past.status, { title: look(past.status).label }))),
      h("span.tile-time", { title: dateAndTime(updated) }, ago(now() - updated)))));
}
