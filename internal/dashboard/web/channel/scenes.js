// The list of a run's scenes, failures first.

import { plain } from "../lib/ansi.js";
import { h, memo } from "../lib/dom.js";
import { duration, matcher } from "../lib/format.js";
import { Listbox } from "../lib/listbox.js";
import { isActive, mark } from "../status.js";
import { filters, searchField } from "../widgets.js";
import { go, here, linkTo } from "./place.js";
import { isFollowing, OUTSIDE, store, wantedScene } from "./store.js";

/**
 * @import { RunFrame, SceneRow } from "../frames.js"
 * @import { Props } from "../lib/dom.js"
 * @import { Table } from "./store.js"
 */

/** @type {{id: string, label: string, fits: (scene: SceneRow) => boolean}[]} */
const FILTERS = [
  { id: "all", label: "All", fits: () => true },
  { id: "failed", label: "Failing", fits: ({ status }) => status === "failed" },
  { id: "flaky", label: "Flaky", fits: ({ flaky }) => Boolean(flaky) },
  { id: "passed", label: "Passed", fits: ({ status }) => status === "passed" },
];

const list = new Listbox(52);
let filter = "all";
let query = "";
const stacked = matchMedia("(width < 900px)");
/** What the user had chosen when the list last scrolled. */
let revealed = "";

/** @type {(scene: SceneRow, run: RunFrame) => string} */
export const sceneName = (scene, run) => (scene.i === OUTSIDE ? (run.swarm ? "Swarm" : "Outside any scene") : plain(scene.name) || "Unnamed scene");

/** Failures, then what is under way or was cut off, then the rest; each in the order of the run. */
const ranked = memo((/** @type {Table<SceneRow>} */ table, /** @type {number} */ _version) => {
  const rank = (/** @type {SceneRow} */ { status }) => (status === "failed" ? 0 : status === "passed" ? 2 : 1);
  const present = table.rows.filter((scene) => scene.i !== OUTSIDE || scene.steps > 0);
  if (present[0]?.i === OUTSIDE) present.push(...present.splice(0, 1));
  return [0, 1, 2].flatMap((wanted) => present.filter((scene) => rank(scene) === wanted));
});

const searched = memo((/** @type {SceneRow[]} */ scenes, /** @type {string} */ text) => {
  const matches = matcher(text);
  const found = text ? scenes.filter((scene) => matches(`${scene.name} ${scene.file} ${scene.team ?? ""} ${scene.excerpt ?? ""}`)) : scenes;
  return FILTERS.map(({ id, label, fits }) => {
    const items = found.filter(fits);
    return { id, label, items, count: items.length };
  });
});

const placeOf = memo((/** @type {SceneRow[]} */ items, /** @type {number | undefined} */ i) => items.findIndex((scene) => scene.i === i));

/** @type {(run: RunFrame) => (scene: SceneRow, props: Props) => ReturnType<typeof h>} */
const rowIn = (run) => (scene, props) => h("a.scene", { ...props, href: linkTo({ run: run.id, scene: scene.i }), tabindex: -1, "data-status": scene.status },
  mark(scene.status),
  h("span.scene-words", null,
    h("span.scene-name.clip", { title: sceneName(scene, run) }, sceneName(scene, run)),
    h("span.scene-note.clip", null, plain(scene.excerpt || scene.file) || (scene.i === OUTSIDE && "Steps that belong to no scene"))),
  scene.flaky && h("span.tag.warn", null, "Flaky"),
  h("span.scene-time", null, scene.duration > 0 && duration(scene.duration)));

/** @param {RunFrame} run */
export function sceneList(run) {
  const all = ranked(store.scenes, store.scenes.version);
  const groups = searched(all, query);
  const { items } = groups.find(({ id }) => id === filter) ?? groups[0];
  const chosen = placeOf(items, wantedScene());
  // The list moves for the user's choices, and not as a live run goes from scene to scene.
  const choices = JSON.stringify([run.id, here(), filter, query]);
  if (chosen >= 0 && revealed !== choices) {
    revealed = choices;
    list.reveal(chosen);
  }
  /** @type {(scene: SceneRow, clicked?: boolean) => void} */
  const choose = ({ i }, clicked) => {
    go({ run: run.id, scene: i, follow: isFollowing() }, "replace");
    // On a narrow screen the open scene is below the list.
    if (clicked && stacked.matches) document.getElementById("search")?.closest("section")?.scrollIntoView();
  };
  const nothing = all.length > 0 ? "No scene matches." : run.scenes > 0 ? "Loading the scenes" : isActive(run.status) ? "No scene has started yet." : "This run played no scenes.";
  return h("section.card.scenes", { "aria-label": "Scenes" },
    h(".scenes-tools", null, searchField("Search scenes", query, (value) => (query = value)), filters("Show scenes", groups, filter, (id) => (filter = id))),
    items.length > 0 ? list.options({ id: "scenes", label: "Scenes, failures first", items, chosen, choose, row: rowIn(run) }) : h("p.nothing", { key: "nothing" }, nothing));
}
