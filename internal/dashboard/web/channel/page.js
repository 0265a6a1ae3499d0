import { channelAddress, pageChannel } from "../address.js";
import { firstRun } from "../first-run.js";
import { h } from "../lib/dom.js";
import { count, number, sentence } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { recall, remember } from "../lib/storage.js";
import { Link } from "../link.js";
import { connectionTitle } from "../shell.js";
import { isActive, look } from "../status.js";
import { Endings, showInTab } from "../tab.js";
import { loading, placeholder } from "../widgets.js";
import { banners, latestLink } from "./banners.js";
import { controls } from "./controls.js";
import { addNotice, notices } from "./notices.js";
import { scenePane } from "./scene.js";
import { sceneList } from "./scenes.js";
import { moves } from "./place.js";
import { receive, store, wantedRun, wantedScene } from "./store.js";
import { summary } from "./summary.js";

/**
 * @import { Frame } from "../frames.js"
 * @import { Page } from "../shell.js"
 */

/** A random name for this browser, so that its tabs count as one person. */
function person() {
  if (!recall("person")) remember("person", crypto.getRandomValues(new BigUint64Array(1))[0].toString(36));
  return recall("person");
}

/** @returns {Page} */
export function startChannel() {
  const endings = new Endings();
  let asked = "";
  /** @type {Link<Frame>} */
  const link = new Link({
    address: () => channelAddress(pageChannel, "dashboard", { person: person() }),
    opened: () => (asked = ""),
    received(frame) {
      if (frame.kind === "notice") addNotice(frame);
      if (frame.kind === "channel") endings.see(pageChannel, frame.runs[0]);
      receive(frame);
    },
    changed,
  });

  function changed() {
    const request = { kind: "open", run: wantedRun(), scene: wantedScene() };
    if (link.state === "live" && asked !== JSON.stringify(request)) {
      asked = JSON.stringify(request);
      link.send(request);
    }
    updateTab(link.state);
  }
  moves.addEventListener("move", changed);
  return { link, extra: watchers, view: () => [view(link.state === "live"), notices()] };
}

/** @param {Link<Frame>["state"]} state */
function updateTab(state) {
  const run = store.run?.id === wantedRun() && !store.run.problem ? store.run : undefined;
  if (state !== "live") {
    showInTab([connectionTitle(state), pageChannel]);
  } else if (run) {
    const progress = isActive(run.status) && run.sceneCount > 0 ? ` ${run.pct}%` : "";
    showInTab([look(run.status).label + progress, run.failing > 0 ? `${number(run.failing)} failing` : "", pageChannel], run.status, isActive(run.status) && run.failing > 0);
  } else {
    showInTab([pageChannel]);
  }
}

function watchers() {
  const { people = 0, tabs = 0 } = store.watchers ?? {};
  return people > 0 && h("span.watchers", { id: "watchers", title: `${count(people, "person", "people")} watching, in ${count(tabs, "tab")}` },
    icon("eye"), h("span", null, number(people), h("span.watchers-word", null, " watching")));
}

/** @param {boolean} live */
function view(live) {
  const { channel, run } = store;
  const page = (/** @type {import("../lib/dom.js").Child[]} */ ...parts) => h("main.channel", null, h("h1.unseen", null, pageChannel), ...parts);
  if (!channel || (wantedRun() && !run)) return page(loading("Loading the run"));
  if (!wantedRun() || !run) {
    return page(channel.box?.connected && h("section.card.overview", { "aria-label": "Run" }, controls(channel, live)), firstRun("Waiting for a first run", pageChannel));
  }
  if (run.problem) {
    return page(placeholder("info", run.problem.reason === "not_found" ? "This run is not here" : "This run cannot be shown",
      h("p", null, sentence(run.problem.error)), channel.runs[0]?.id !== run.id && h("p", null, latestLink("Go to the latest run"))));
  }
  return page(
    h("section.card.overview", { "aria-label": "Run", "aria-busy": run.id !== wantedRun() }, summary(run, channel, live), controls(channel, live)),
    banners(run, channel),
    h(".panes", null, sceneList(run), scenePane(run, channel, live)));
}
