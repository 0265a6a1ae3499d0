// A lane for each actor, drawn to time.

import { plain } from "../lib/ansi.js";
import { act, h, memo } from "../lib/dom.js";
import { count, duration, stopwatch } from "../lib/format.js";
import { Size, VirtualList } from "../lib/virtual.js";
import { button } from "../widgets.js";
import { endOf, marksOf, tickSpacing, tracksOf } from "./lanes.js";
import { choicesIn, isAction, isSame, showStep, startOf, wordsOf } from "./steps.js";

/**
 * @import { Mark, Track } from "./lanes.js"
 * @import { Step } from "./steps.js"
 * @import { OpenScene } from "./store.js"
 * @typedef {{from: number, to: number}} Span
 */

/** The least time that can fill the width, in milliseconds. */
const CLOSEST = 10;
const TICK_PIXELS = 84;
/** Anything narrower has no room for words. */
const LABEL_PIXELS = 32;

const list = new VirtualList(36);
const plot = new Size();

/** The part of a scene that the user has zoomed in on, if any, and the last step that it moved to. */
const zoomIn = memo((/** @type {OpenScene} */ _scene) => /** @type {{span?: Span, step?: Step}} */ ({}));

const layout = memo((/** @type {Step[]} */ steps, /** @type {string} */ actors) => ({
  tracks: tracksOf(JSON.parse(actors), steps),
  last: steps.reduce((last, step) => Math.max(last, endOf(step, -Infinity)), -Infinity),
}));

/** @type {(mark: Mark) => string} */
function describe({ step, count: n }) {
  if (n > 1) return `${count(n, "step")}: zoom in to tell them apart`;
  return plain(wordsOf(step).join(" ").slice(0, 300)) + (isAction(step) ? ` (${step.open ? "not ended" : duration(step.duration)})` : "");
}

const rows = memo(
  /** @type {(scene: OpenScene, tracks: Track[], first: number, end: number, from: number, to: number, width: number, present: number, chosen?: Step) => ReturnType<typeof h>[]} */
  (scene, tracks, first, end, from, to, width, present, chosen) => tracks.slice(first, end).map((track, i) => {
    /** @type {(kind: "bars" | "points") => ReturnType<typeof h>[]} */
    const draw = (kind) => marksOf(track, kind, { from, to, width, present }).map((mark) => h(`span.${kind}.${mark.tone}`, {
      class: mark.count > 1 ? "many" : isSame(mark.step, chosen) && "chosen", title: describe(mark), onclick: act(() => showStep(scene, mark.step)),
      style: { left: `${mark.left.toFixed(1)}px`, "--width": `${(mark.right - mark.left).toFixed(1)}px` },
    }, kind === "bars" && mark.right - mark.left >= LABEL_PIXELS && (mark.count > 1 ? count(mark.count, "action") : plain(wordsOf(mark.step).join(" ").slice(0, 200)))));
    return h(".lane", { key: first + i, class: track.first && "first", "data-actor": track.actor },
      h("span.lane-name.clip", { title: track.actor }, track.first && (plain(track.actor) || "No actor")),
      h(".lane-plot", null, draw("bars"), draw("points")));
  }));

/** @type {(span: Span, origin: number) => ReturnType<typeof h>} */
function axis({ from, to }, origin) {
  const spacing = tickSpacing(((to - from) * TICK_PIXELS) / Math.max(plot.width, TICK_PIXELS));
  const first = Math.ceil((from - origin) / spacing);
  const ticks = Array.from({ length: Math.floor((to - origin) / spacing) - first + 1 }, (_, i) => (first + i) * spacing);
  const label = (/** @type {number} */ ms) => (to - origin < 60_000 ? `${ms / 1000} s` : stopwatch(ms, spacing < 1000 ? 3 : 0));
  return h(".axis", { "aria-hidden": true, drawn: plot.follow },
    ticks.map((ms) => {
      const left = (plot.width * (origin + ms - from)) / (to - from);
      return h("span", { style: { left: `${left}px` } }, plot.width - left >= LABEL_PIXELS && label(ms));
    }));
}

/**
 * @param {OpenScene} scene
 * @param {Step[]} steps of which there is one at least
 * @param {number} sceneEnd
 */
export function timeline(scene, steps, sceneEnd) {
  const { tracks, last } = layout(steps, JSON.stringify(scene.head.actors));
  const start = Math.min(scene.head.start, startOf(steps[0]));
  const whole = { from: start, to: Math.max(sceneEnd, last, start + CLOSEST, start + Math.abs(start) * 1e-12) };
  const zoom = zoomIn(scene);

  /** Scales the view about a share of its width, and then shifts it by a share. @type {(factor: number, shift?: number, about?: number) => void} */
  const move = (factor, shift = 0, about = 0.5) => {
    const old = zoom.span ?? whole;
    const length = Math.max(CLOSEST, (old.to - old.from) * factor);
    const from = Math.max(whole.from, Math.min(old.from + (old.to - old.from - length) * about + length * shift, whole.to - length));
    zoom.span = length >= whole.to - whole.from ? undefined : { from, to: from + length };
  };
  const chosen = choicesIn(scene).step;
  const shareOf = (/** @type {Step} */ step, { from, to } = zoom.span ?? whole) => (startOf(step) - from) / (to - from);
  if (chosen && chosen !== zoom.step && (shareOf(chosen) < 0 || shareOf(chosen) > 1)) move(1, shareOf(chosen) - 0.5);
  zoom.step = chosen;
  const focus = chosen ? Math.max(0, Math.min(shareOf(chosen), 1)) : 0.5;

  /** @type {Record<string, (() => void) | undefined>} */
  const keys = { "+": () => move(0.5, 0, focus), "=": () => move(0.5, 0, focus), "-": () => move(2), ArrowLeft: () => move(1, -0.2), ArrowRight: () => move(1, 0.2) };
  const listeners = {
    onkeydown: act((/** @type {KeyboardEvent} */ event) => event.ctrlKey || event.metaKey || event.altKey || keys[event.key]?.()),
    onpointermove: (/** @type {PointerEvent} */ event) => event.buttons === 1 && zoom.span && act(() => move(1, -event.movementX / plot.width))(event),
    onwheel: act((/** @type {WheelEvent} */ event) => {
      const pinched = event.ctrlKey || event.metaKey;
      if (!pinched && !(zoom.span && Math.abs(event.deltaX) > Math.abs(event.deltaY))) return;
      event.preventDefault();
      const about = (event.clientX - (plot.element?.getBoundingClientRect().left ?? 0)) / plot.width;
      if (pinched) move(2 ** Math.max(-1, Math.min(event.deltaY / 100, 1)), 0, about);
      else move(1, event.deltaX / plot.width);
    }),
  };
  const span = zoom.span ?? whole;
  const fitted = zoom.span ? "" : "The whole scene is in view";
  return h(".part", null,
    h(".part-head", null, h("h3", null, "Timeline"), h(".zoom", null,
      button({ id: "zoom-out", icon: "dash", label: "Zoom out", bare: true, obstacle: fitted, onclick: () => move(2) }),
      button({ id: "zoom-in", icon: "plus", label: "Zoom in", bare: true, onclick: () => move(0.5, 0, focus) }))),
    h(".timeline", { id: "timeline", class: zoom.span && "zoomed", ...listeners },
      axis(span, start),
      list.view(".lanes", { tabindex: 0, role: "img", "aria-label": "Timeline of the steps listed below. Plus and minus zoom, and the arrow keys pan." }, tracks.length,
        (first, end) => rows(scene, tracks, first, end, span.from, span.to, plot.width, whole.to, chosen))));
}
