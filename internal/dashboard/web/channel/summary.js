// The top of a channel's page: how the run stands, the run picker and the downloads.

import { channelAddress, pageChannel, pathSegment } from "../address.js";
import { h, redraw } from "../lib/dom.js";
import { ago, dateAndTime, duration, number } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { inPlace } from "../lib/listbox.js";
import { now } from "../session.js";
import { look, mark, progress, tally } from "../status.js";
import { timeIn } from "./clock.js";
import { button } from "../widgets.js";
import { go, linkTo } from "./place.js";
import { isFollowing } from "./store.js";

/**
 * @import { ChannelFrame, RunFrame, Standing } from "../frames.js"
 * @import { Child } from "../lib/dom.js"
 * @import { Place } from "./place.js"
 */

/** @param {string} revision */
const shortRevision = (revision) => (/^[\da-f]{12,}$/i.test(revision) ? revision.slice(0, 7) : revision);

/** @param {Standing} run */
const revisionTag = ({ revision }) => revision && h("code.revision.clip", { title: `Revision ${revision}` }, shortRevision(revision));

/** The runs that the user has asked for beyond the channel's first page, which ended at `after`. */
let older = { after: "", runs: /** @type {Standing[]} */ ([]), next: "", failed: false };

async function loadOlder() {
  const asked = older;
  try {
    const response = await fetch(channelAddress(pageChannel, "runs", { after: asked.next, limit: 100 }));
    const page = await response.json();
    if (older === asked) older = { after: asked.after, runs: [...asked.runs, ...page.runs], next: page.next ?? "", failed: false };
  } catch {
    asked.failed = true;
  }
  redraw();
}

/**
 * @param {RunFrame} run
 * @param {ChannelFrame} channel
 */
function picker(run, { runs: recent, next = "" }) {
  if (older.after !== next) older = { after: next, runs: [], next, failed: false };
  const runs = [...recent, ...older.runs];
  /** @type {(place: Place, current: boolean, ...children: Child[]) => ReturnType<typeof h>} */
  const entry = (place, current, ...children) => h("li", { key: place.run ?? "" }, h("a", {
    href: linkTo(place), "aria-current": current && "true",
    onclick: inPlace(() => {
      document.getElementById("runs")?.hidePopover();
      go(place);
    }),
  }, ...children));
  const place = runs.findIndex(({ id }) => id === run.id);
  const label = isFollowing() ? "Latest run" : run.began ? dateAndTime(run.began) : `Run ${run.id}`;
  return h(".picker", null,
    h("button.button", { id: "picker", type: "button", popovertarget: "runs", "aria-label": `${label}: choose another run` }, label, icon("down")),
    h("nav.card.runs", { id: "runs", popover: true, "aria-label": "Runs" }, h("ul", null,
      entry({ follow: true }, isFollowing(), h("span.mark.busy", null, icon("play")),
        h("span.run-words", null, h("strong", null, "Latest run"), h("span.muted", null, "Moves on to each new run"))),
      runs.map((past, i) => entry({ run: past.id }, i === place && !isFollowing(), mark(past.status),
        h("span.run-words", null, h("strong", null, dateAndTime(past.began)), h("span.muted.clip", null, tally(past), past.partial && ", partial")),
        revisionTag(past)))),
    older.next && button({ id: "older", icon: "down", label: older.failed ? "That failed: try again" : "Older runs", onclick: loadOlder })));
}

/** @type {(run: RunFrame, file: string, label: string) => ReturnType<typeof h>} */
const download = (run, file, label) => h("a.button", {
  href: channelAddress(pageChannel, `runs/${pathSegment(run.id)}/${file}`), download: `${pageChannel}-${run.id}-${file}`, "aria-label": `Download ${label}`,
}, icon("download"), label);

/** @type {(id: string, label: string, value: Child, tone?: string | false) => ReturnType<typeof h>} */
const figure = (id, label, value, tone) => h(".figure", null, h("dt", null, label), h("dd", { id, class: tone && `toned ${tone}` }, value));

/** @type {(part: number, whole: number) => Child} */
const outOf = (part, whole) => [number(part), whole > part && h("span.whole", null, ` / ${number(whole)}`)];

/**
 * @param {RunFrame} run
 * @param {ChannelFrame} channel
 * @param {boolean} live
 */
export function summary(run, channel, live) {
  const { label, icon: name, tone } = look(run.status);
  const { assertions, warnings } = run.counts;
  return h(".summary", null,
    h(".headline", null,
      h(`span.emblem.${tone}`, { class: live && "live" }, icon(name)),
      h(".headline-words", null,
        h("h2", { id: "status", "aria-live": "polite", "data-status": run.status }, label),
        h("p.facts", null,
          run.began > 0 && h("span", { id: "began", title: `Run ${run.id}, begun ${dateAndTime(run.began)}` }, `Started ${ago(now() - run.began)}`),
          revisionTag(run),
          run.swarm && h("span.tag.quiet", null, "Swarm"),
          run.partial && h("span.tag.quiet", null, "Partial")))),
    h("dl.figures", null,
      figure("done", "Scenes", outOf(run.done, run.sceneCount)),
      figure("failing", "Failing", number(run.failing), run.failing > 0 && "bad"),
      figure("flaky", "Flaky", number(run.flaky), run.flaky > 0 && "warn"),
      figure("assertions", "Assertions", outOf(assertions.passed, assertions.total)),
      figure("warnings", "Warnings", number(warnings), warnings > 0 && "warn"),
      figure("duration", "Duration", duration(run.duration || timeIn(run) - run.first))),
    h(".run-tools", null, picker(run, channel), download(run, "events.jsonl", "JSONL"), download(run, "junit.xml", "JUnit")),
    progress(run));
}
