import { h } from "./dom.js";

/** Outlines on a grid of 16. */
export const PATHS = {
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  play: "M5 3.2v9.6L12.6 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  stop: "M4 4h8v8H4z",
  replay: "M2.8 8a5.2 5.2 0 1 0 1.7-3.8L2.8 5.8M2.6 2.6v3.3h3.3",
  spinner: "M8 3a5 5 0 1 1-5 5",
  clock: "M8 3.5V8l3 2",
  bang: "M8 3.5v5.5M8 12.4v.1",
  dash: "M4.5 8h7",
  plus: "M3.5 8h9M8 3.5v9",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.1",
  info: "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8M8 7.5V11M8 5.1v.1",
  swarm: "M8 3v.1M3.5 5.6v.1M12.5 5.6v.1M8 8v.1M3.5 10.4v.1M12.5 10.4v.1M8 13v.1",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4l3.1 3.1",
  eye: "M1.5 8C3 5 5.2 3.5 8 3.5S13 5 14.5 8C13 11 10.8 12.5 8 12.5S3 11 1.5 8M8 6.2a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6",
  bell: "M3 11.5h10c-.8-1-1.2-2-1.2-4.5a3.8 3.8 0 0 0-7.6 0c0 2.5-.4 3.5-1.2 4.5M6.8 13.8h2.4",
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  moon: "M13.3 9.6A5.7 5.7 0 0 1 6.4 2.7a5.7 5.7 0 1 0 6.9 6.9",
  box: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.6 4.9L8 7.8l5.4-2.9M8 7.8V14",
  download: "M8 2.5V10M4.8 7L8 10.2 11.2 7M3 13.2h10",
  copy: "M5.8 5.8h7.7v7.7H5.8zM10.2 3.5v-1H2.5v7.7h1",
  link: "M6.5 9.5l3-3M7.2 4.5l1.1-1.1a3 3 0 0 1 4.3 4.3l-1.1 1.1M8.8 11.5l-1.1 1.1a3 3 0 0 1-4.3-4.3l1.1-1.1",
  down: "M4.5 6.5L8 10l3.5-3.5",
  lock: "M3.5 7.2h9v6.3h-9zM5.4 7V5a2.6 2.6 0 0 1 5.2 0v2",
  leave: "M6.5 2.8H3v10.4h3.5M6.5 8h7M10.8 5.2L13.6 8l-2.8 2.8",
  logo: "M3.5 4.5h6M6 8h6.5M3.5 11.5h4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) => h(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
