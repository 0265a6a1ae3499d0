import { address, queryValue } from "../address.js";
import { firstRun } from "../first-run.js";
import { h, memo } from "../lib/dom.js";
import { matcher, number } from "../lib/format.js";
import { VirtualList } from "../lib/virtual.js";
import { Link } from "../link.js";
import { connectionTitle } from "../shell.js";
import { isActive } from "../status.js";
import { Endings, showInTab } from "../tab.js";
import { banner, filters, loading, placeholder, searchField } from "../widgets.js";
import { tile } from "./tile.js";

/**
 * @import { Signal, Tile, TilesFrame } from "../frames.js"
 * @import { Page } from "../shell.js"
 */

const TILE_HEIGHT = 158;
const LEAST_TILE_WIDTH = 310;

/** @type {{id: string, label: string, fits: (tile: Tile) => boolean}[]} */
const FILTERS = [
  { id: "", label: "All", fits: () => true },
  { id: "failing", label: "Failing", fits: ({ run, commit }) => run?.status === "failed" || Boolean(run?.failing) || commit?.status === "failed" },
  { id: "running", label: "Running", fits: ({ status = "" }) => isActive(status) },
  { id: "passed", label: "Passed", fits: ({ status }) => status === "passed" },
  { id: "unfinished", label: "Unfinished", fits: ({ status }) => status === "abandoned" || status === "cancelled" },
  { id: "flaky", label: "Flaky", fits: ({ run }) => Boolean(run?.flaky) },
  { id: "box", label: "With a box", fits: ({ connected }) => connected },
];

const grid = new VirtualList(TILE_HEIGHT);
const endings = new Endings();
const chosen = { q: queryValue("q"), show: queryValue("show") };

/** Undefined until the first whole set has come. @type {Map<string, Tile> | undefined} */
let tiles;
/** Where frames go. After a reconnect it is a new set, which replaces the old once whole. @type {Map<string, Tile>} */
let incoming = new Map();
let version = 0;
let stale = false;

/** @param {TilesFrame | Signal} frame */
function received(frame) {
  if (frame.kind !== "tiles") return;
  for (const name of frame.removed ?? []) incoming.delete(name);
  for (const fresh of frame.tiles) {
    // A channel that appears while the page is open has had no run before.
    if (tiles && !tiles.has(fresh.channel)) endings.see(fresh.channel, undefined);
    incoming.set(fresh.channel, fresh);
    endings.see(fresh.channel, fresh.run);
  }
  if (frame.synced) tiles = incoming;
  stale = Boolean(frame.stale);
  version++;
}

/** By when the latest run began, so that tiles stay put while their runs go on. */
const sorted = memo((/** @type {number} */ _version) =>
  [...(tiles?.values() ?? [])].sort((a, b) => (b.run?.began ?? b.updated) - (a.run?.began ?? a.updated) || (a.channel < b.channel ? -1 : 1)));

const searched = memo((/** @type {Tile[]} */ all, /** @type {string} */ query) => {
  const matches = matcher(query);
  const found = query ? all.filter(({ channel, run }) => matches(`${channel} ${run?.revision ?? ""} ${run?.failures?.join(" ") ?? ""}`)) : all;
  return FILTERS.map(({ id, label, fits }) => {
    const items = found.filter(fits);
    return { id, label, items, count: items.length };
  });
});

/** @param {Partial<typeof chosen>} change */
function choose(change) {
  history.replaceState(null, "", address("/", Object.assign(chosen, change)));
  grid.reveal(0);
}

/** @param {Link<TilesFrame>["state"]} state */
function updateTab(state) {
  if (state !== "live") {
    showInTab([connectionTitle(state)]);
    return;
  }
  const [failing, running] = [FILTERS[1], FILTERS[2]].map(({ fits }) => [...(tiles?.values() ?? [])].filter(fits).length);
  showInTab([failing > 0 ? `${number(failing)} failing` : "", running > 0 ? `${number(running)} running` : ""], failing > 0 ? "failed" : running > 0 ? "running" : undefined);
}

function view() {
  const title = (/** @type {string} */ selector) => h(selector, null, "Channels");
  const warning = stale && h(".home-width", null, banner("stale", "warn", "No coordinator is running.",
    "These tiles stand still until one starts. Each channel's own page is still live."));
  if (!tiles) return h("main.home", null, title("h1.unseen"), loading("Loading the channels"));
  if (tiles.size === 0) return h("main.home.empty", null, title("h1.unseen"), warning, firstRun("No runs yet", "demo"));

  const groups = searched(sorted(version), chosen.q);
  const { id, items } = groups.find((group) => group.id === chosen.show) ?? groups[0];
  const columns = Math.max(1, Math.min(Math.floor((grid.size.width || innerWidth) / LEAST_TILE_WIDTH), 5));
  return h("main.home", null,
    h(".home-width.home-tools", null, title("h1"),
      filters("Show channels", groups, id, (show) => choose({ show })),
      searchField("Search channels", chosen.q, (q) => choose({ q }))),
    warning,
    items.length === 0
      ? placeholder("search", "No channel matches", h("p", null, "The search covers names, revisions and failing scenes."))
      : grid.view(".tiles", { id: "tiles", key: "tiles", style: { "--columns": String(columns) } }, Math.ceil(items.length / columns),
        (first, end) => items.slice(first * columns, end * columns).map(tile), { role: "list", "aria-label": "Channels, latest run first" }));
}

/** @returns {Page} */
export function startHome() {
  /** @type {Link<TilesFrame | Signal>} */
  const link = new Link({ address: () => address("/api/channels/ws"), opened: () => (incoming = new Map()), received, changed: () => updateTab(link.state) });
  return { link, view };
}
