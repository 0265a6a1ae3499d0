const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const numbers = new Intl.NumberFormat("en");
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });

/** @param {number} n */
export const number = (n) => numbers.format(n);

/** @type {(n: number, noun: string, plural?: string) => string} */
export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

/** @param {number} ms */
export function duration(ms) {
  ms = Math.max(0, Math.round(ms));
  if (ms < SECOND) return `${ms} ms`;
  if (ms < MINUTE) return `${Math.floor(ms / 100) / 10} s`;
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min ${Math.floor((ms % MINUTE) / SECOND)} s`;
  return `${number(Math.floor(ms / HOUR))} h ${Math.floor((ms % HOUR) / MINUTE)} min`;
}

/** A stopwatch's reading, such as 1:02.350. @type {(ms: number, decimals: number) => string} */
export function stopwatch(ms, decimals) {
  const seconds = ((Math.max(0, ms) % MINUTE) / SECOND).toFixed(decimals);
  return `${Math.floor(Math.max(0, ms) / MINUTE)}:${seconds.padStart(decimals ? decimals + 3 : 2, "0")}`;
}

/** @param {number} ms that have passed */
export function ago(ms) {
  if (ms < MINUTE) return "just now";
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min ago`;
  if (ms < DAY) return `${Math.floor(ms / HOUR)} h ago`;
  return `${count(Math.floor(ms / DAY), "day")} ago`;
}

/** @type {(format: Intl.DateTimeFormat) => (ms: number) => string} */
const dateWriter = (format) => (ms) => (Number.isNaN(new Date(ms).getTime()) ? "an unknown time" : format.format(ms));

export const timeOfDay = dateWriter(clock);
export const dateAndTime = dateWriter(calendar);

/** Makes a relay's message read as a sentence. @param {string} text */
export const sentence = (text) => text.replace(/^\p{Ll}/u, (first) => first.toUpperCase()).replace(/(?<![.!?])$/, ".");

/**
 * Returns a test for text that holds every word of a query, ignoring case and accents.
 * @param {string} query
 * @returns {(text: string) => boolean}
 */
export function matcher(query) {
  const fold = (/** @type {string} */ text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = fold(query).split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => fold(text).includes(word));
}
