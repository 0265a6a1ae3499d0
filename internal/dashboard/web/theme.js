// The system chooses the theme until the user does. This module runs before the first paint.

import { recall, remember } from "./lib/storage.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () => (recall("theme") ? recall("theme") === "dark" : systemIsDark.matches);

function apply() {
  document.documentElement.dataset.theme = recall("theme");
}

/** Choosing the system's own theme goes back to following the system. */
export function toggleTheme() {
  const dark = !isDark();
  remember("theme", dark === systemIsDark.matches ? "" : dark ? "dark" : "light");
  apply();
}

addEventListener("storage", apply);
apply();
