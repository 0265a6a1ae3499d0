import { now } from "../session.js";
import { isActive } from "../status.js";

/** @import { RunFrame } from "../frames.js" */

/**
 * The time in a run, on its producer's clock: that of its last event once it
 * is over, and until then the present, to the second.
 * @param {RunFrame} run
 */
export function timeIn(run) {
  if (!isActive(run.status) || !run.began) return run.last;
  return Math.max(run.last, run.first + Math.floor((now() - run.began) / 1000) * 1000);
}
