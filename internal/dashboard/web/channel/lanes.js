// The geometry of a timeline: which steps share a row, and what a row can show at a given zoom.

import { isAction, startOf, toneOf } from "./steps.js";

/**
 * @import { Step } from "./steps.js"
 * @typedef {{actor: string, first: boolean, bars: Step[], points: Step[], busyUntil: number}} Track
 * @typedef {{step: Step, count: number, left: number, right: number, tone: string}} Mark
 */

/** A swarm plays one actor many times at once, and each needs a row. */
const MOST_TRACKS = 8;
/** Marks that are narrower, in pixels, merge with their neighbours. */
const NARROWEST = { bars: 5, points: 8 };

/** @type {(step: Step, present: number) => number} */
export const endOf = (step, present) => (isAction(step) ? (step.open ? Math.max(present, step.start) : step.start + step.duration) : step.timestamp);

/**
 * Gives each actor a lane of one row, or more if its actions overlap.
 * @param {string[]} actors that the scene announced
 * @param {Step[]} steps in the order of time
 */
export function tracksOf(actors, steps) {
  /** @type {(actor: string, first: boolean) => Track} */
  const newTrack = (actor, first) => ({ actor, first, bars: [], points: [], busyUntil: -Infinity });
  const lanes = new Map(actors.map((actor) => [actor, [newTrack(actor, true)]]));
  for (const step of steps) {
    const actor = step.actor ?? "";
    let lane = lanes.get(actor);
    if (!lane) lanes.set(actor, (lane = [newTrack(actor, true)]));
    if (!isAction(step)) {
      lane[0].points.push(step);
      continue;
    }
    // Producers round times, so neighbours can seem to overlap by a millisecond.
    let track = lane.find(({ busyUntil }) => busyUntil <= step.start + 1);
    if (!track && lane.length < MOST_TRACKS) lane.push(newTrack(actor, false));
    track ??= lane[lane.length - 1];
    track.bars.push(step);
    track.busyUntil = endOf(step, Infinity);
  }
  return [...lanes.values()].flat();
}

/**
 * Places steps in pixels, merging those too small to tell apart. Only steps of
 * one tone merge, so a failure shows however dense its neighbours are.
 * @param {Track} track
 * @param {"bars" | "points"} kind
 * @param {{from: number, to: number, width: number, present: number}} view
 */
export function marksOf(track, kind, { from, to, width, present }) {
  const scale = width / (to - from);
  /** @type {Mark[]} */
  const marks = [];
  /** @type {Record<string, Mark | undefined>} */
  const growing = {};
  for (const step of track[kind]) {
    const start = startOf(step);
    const end = endOf(step, present);
    if (start > to) break;
    if (end < from) continue;
    const left = Math.max(0, (start - from) * scale);
    const right = Math.min(width, (end - from) * scale);
    const tone = toneOf(step);
    const last = growing[tone];
    const narrow = right - left < NARROWEST[kind];
    const hidden = last && right <= last.right;
    const adjoins = last && narrow && left - last.right < NARROWEST[kind] && (last.count > 1 || last.right - last.left < NARROWEST[kind]);
    if (last && (hidden || adjoins)) {
      last.right = Math.max(last.right, right);
      last.count++;
    } else {
      marks.push((growing[tone] = { step, count: 1, left, right, tone }));
    }
  }
  return marks;
}

/**
 * Returns a round distance between an axis's ticks that is at least a given one.
 * @param {number} least in milliseconds
 */
export function tickSpacing(least) {
  const seconds = [15, 30, 60, 120, 300, 600, 1800, 3600].map((s) => s * 1000);
  if (least > 10_000 && least <= 3_600_000) return seconds.find((ms) => ms >= least) ?? least;
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return [1, 2, 5, 10].map((n) => n * power).find((ms) => ms >= least) ?? least;
}
