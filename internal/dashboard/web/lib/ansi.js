import { h } from "./dom.js";

/**
 * @import { Leaf } from "./dom.js"
 * @typedef {{color?: string, fill?: string, bold?: boolean, dim?: boolean, italic?: boolean,
 *   underline?: boolean, inverse?: boolean, strike?: boolean}} Pen
 */

/** A colour sequence, whose parameters it captures, or any other escape or control character but tab and newline. */
// eslint-disable-next-line no-control-regex -- they are what it looks for
const ESCAPE = /\x1b\[([\d;:]*)m|\x1b\[[0-?]*[ -/]*[@-~]?|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]?|[\x00-\x08\x0b-\x1f\x7f]/g;

/** @type {Record<number, Pen>} */
const SWITCHES = {
  1: { bold: true }, 2: { dim: true }, 3: { italic: true }, 4: { underline: true }, 7: { inverse: true }, 9: { strike: true },
  22: { bold: false, dim: false }, 23: { italic: false }, 24: { underline: false }, 27: { inverse: false }, 29: { strike: false },
  39: { color: undefined }, 49: { fill: undefined },
};

/** @param {number} n of the 256 that terminals have */
function paletteColor(n) {
  if (n < 16) return `var(--ansi-${n % 8})`;
  if (n >= 232) return rgb(Array(3).fill(8 + (n - 232) * 10));
  return rgb([36, 6, 1].map((unit) => Math.floor((n - 16) / unit) % 6).map((level) => level && 55 + level * 40));
}

/** @type {(parts: number[]) => string} */
const rgb = ([r = 0, g = 0, b = 0]) => `rgb(${r} ${g} ${b})`;

/**
 * @param {Pen} pen
 * @param {string} parameters of one colour sequence
 * @returns {Pen}
 */
function applyCodes(pen, parameters) {
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  while (codes.length > 0) {
    const code = codes.shift() ?? 0;
    const tens = Math.floor(code / 10);
    const part = tens === 3 || tens === 9 ? "color" : "fill";
    if (code === 0) {
      pen = {};
    } else if (code === 38 || code === 48) {
      pen = { ...pen, [part]: codes.shift() === 5 ? paletteColor(codes.shift() ?? 0) : rgb(codes.splice(0, 3)) };
    } else if ([3, 4, 9, 10].includes(tens) && code % 10 < 8) {
      pen = { ...pen, [part]: paletteColor(code % 10) };
    } else {
      pen = { ...pen, ...SWITCHES[code] };
    }
  }
  return pen;
}

/** @type {(text: string, pen: Pen) => Leaf} */
function paint(text, pen) {
  const classes = Object.entries(pen).filter(([, on]) => on).map(([name]) => `ansi-${name}`);
  if (classes.length === 0) return text;
  return h("span", { class: classes.join(" "), style: { "--ink": pen.color, "--fill": pen.fill } }, text);
}

/**
 * Returns terminal output in its colours. The style sheet keeps each legible in both themes.
 * @param {string} text
 * @returns {Leaf[]}
 */
export function ansi(text) {
  /** @type {Leaf[]} */
  const leaves = [];
  /** @type {Pen} */
  let pen = {};
  let from = 0;
  for (const match of text.matchAll(ESCAPE)) {
    if (match.index > from) leaves.push(paint(text.slice(from, match.index), pen));
    if (match[1] !== undefined) pen = applyCodes(pen, match[1]);
    from = match.index + match[0].length;
  }
  if (from < text.length) leaves.push(paint(text.slice(from), pen));
  return leaves;
}

/** Returns terminal output without its escapes. @param {string} text */
export const plain = (text) => text.replace(ESCAPE, "");
