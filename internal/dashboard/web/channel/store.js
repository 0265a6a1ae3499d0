// What the relay has said about this channel, and which part of it is on show.

import { go, here } from "./place.js";

/** @import { Action, Assertion, ChannelFrame, Frame, RowsFrame, RunFrame, SceneFrame, SceneRow, Warning, WatchersFrame } from "../frames.js" */

/** The number of what happened outside any scene. Scenes count from 1. */
export const OUTSIDE = 0;

/**
 * A copy of one of the relay's tables. A row replaces the one in its place, so
 * getting it twice changes nothing. Rows that are still on their way are holes.
 * @template {{i: number}} Row
 */
export class Table {
  /** @type {Row[]} */
  rows = [];
  /** Changes whenever the rows do. */
  version = 0;

  /** @param {RowsFrame} frame */
  apply({ total, rows }) {
    this.rows.length = total;
    for (const row of rows) this.rows[row.i] = /** @type {Row} */ (row);
    this.version++;
  }
}

/** @typedef {{head: SceneFrame, actions: Table<Action>, assertions: Table<Assertion>, warnings: Table<Warning>}} OpenScene */

export const store = {
  /** @type {ChannelFrame | undefined} */
  channel: undefined,
  /** @type {WatchersFrame | undefined} */
  watchers: undefined,
  /** @type {RunFrame | undefined} */
  run: undefined,
  /** @type {Table<SceneRow>} */
  scenes: new Table(),
  /** It stays until the next has come, so that the pane does not flash. @type {OpenScene | undefined} */
  scene: undefined,
};

/** @param {Frame} frame */
export function receive(frame) {
  switch (frame.kind) {
    case "channel":
      if (isFollowing() && here().run && here().run !== frame.runs[0]?.id) go({ follow: true }, "replace");
      store.channel = frame;
      break;
    case "watchers":
      store.watchers = frame;
      break;
    case "run":
      if (frame.id !== store.run?.id || frame.problem) {
        store.scenes = new Table();
        store.scene = undefined;
      }
      store.run = frame;
      break;
    case "scene":
      if (frame.i === store.scene?.head.i) store.scene.head = frame;
      else store.scene = { head: frame, actions: new Table(), assertions: new Table(), warnings: new Table() };
      break;
    case "rows":
      (frame.table === "scenes" ? store.scenes : store.scene?.[frame.table])?.apply(frame);
      break;
  }
}

/** Whether the page moves on to each new run. Choosing a scene does not stop that; choosing a run does. */
export const isFollowing = () => !here().run || here().follow === true;

export const wantedRun = () => here().run || store.channel?.runs[0]?.id || "";

/** The scene in the address, or else the one that the relay suggests. */
export function wantedScene() {
  const { run, scenes } = store;
  const { scene, key } = here();
  if (run?.id !== wantedRun()) return undefined;
  if (scene !== undefined && scene <= run.scenes) return scene;
  return (key && scenes.rows.find((row) => row?.key === key)?.i) || run.suggested;
}
