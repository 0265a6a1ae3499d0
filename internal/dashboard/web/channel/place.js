// Which run and scene the user has chosen, kept in step with the page's address.

import { channelAddress, pageChannel, queryValue } from "../address.js";
import { redraw } from "../lib/dom.js";

/**
 * A scene is named by its number in the run, or by the key that it has in every run.
 * @typedef {{run?: string, scene?: number, key?: string, follow?: boolean}} Place
 */

/** Browsers refuse to change the address as often as a held key repeats. */
const ADDRESS_DELAY = 150;

/** @returns {Place} */
const addressed = () => ({
  run: queryValue("run"), key: queryValue("key"), follow: history.state?.follow,
  scene: /^\d+$/.test(queryValue("scene")) ? Number(queryValue("scene")) : undefined,
});

let current = addressed();
let timer = 0;

export const here = () => current;

/** @param {Place} place */
export const linkTo = ({ run, scene, key }) => channelAddress(pageChannel, "", { run, scene: scene?.toString(), key });

/** Fires "move" when the place has changed. */
export const moves = new EventTarget();

/** @param {Place} place */
function move(place) {
  current = place;
  clearTimeout(timer);
  moves.dispatchEvent(new Event("move"));
  redraw();
}

/**
 * @param {Place} place
 * @param {"push" | "replace"} [entry] what becomes of the browser's history
 */
export function go(place, entry = "push") {
  move(place);
  const record = () => history[`${entry}State`]({ follow: place.follow }, "", linkTo(place));
  if (entry === "push") record();
  else timer = setTimeout(record, ADDRESS_DELAY);
}

addEventListener("popstate", () => move(addressed()));
