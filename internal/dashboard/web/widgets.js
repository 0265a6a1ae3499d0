import { act, h, redraw, valueOf } from "./lib/dom.js";
import { number } from "./lib/format.js";
import { icon } from "./lib/icons.js";

/**
 * @import { Child, Props } from "./lib/dom.js"
 * @import { IconName } from "./lib/icons.js"
 */

/**
 * A button that, given an obstacle, does nothing and says why. It stays in the
 * tab order, so that the reason can be reached by keyboard.
 * @param {{icon: IconName, label: string, obstacle?: string, bare?: boolean, onclick: () => unknown} & Props} props
 */
export function button({ icon: name, label, obstacle, bare, onclick, ...props }) {
  return h(bare ? "button.button.bare" : "button.button", {
    type: "button", title: obstacle || (bare ? label : undefined), "aria-label": bare ? label : undefined,
    "aria-disabled": obstacle ? true : undefined, onclick: obstacle ? null : act(onclick), ...props,
  }, icon(name), !bare && label);
}

let justCopied = "";

/** The clipboard API exists only on HTTPS and localhost. @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    document.oncopy = (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.execCommand("copy");
    document.oncopy = null;
  }
}

/** @type {(name: IconName, label: string, text: () => string) => ReturnType<typeof button>} */
export function copyButton(name, label, text) {
  const onclick = async () => {
    await copy(text());
    justCopied = label;
    redraw();
    setTimeout(act(() => (justCopied = "")), 1500);
  };
  return button({ icon: justCopied === label ? "check" : name, label: justCopied === label ? "Copied" : label, bare: true, onclick });
}

/** A command to paste into a terminal. @type {(label: string, command: string) => ReturnType<typeof h>} */
export const commandLine = (label, command) => h(".command", null,
  h("code", null, command.split(/( )/).map((word) => (word === " " ? word : h("span", null, word)))), copyButton("copy", label, () => command));

/** @param {string} text */
export const shellWord = (text) => (/^[\w:./@%+=,-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** The page's one search field, which "/" focuses. @type {(label: string, value: string, change: (value: string) => void) => ReturnType<typeof h>} */
export const searchField = (label, value, change) => h("label.search", null, icon("search"),
  h("input", { id: "search", type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", autocomplete: "off", spellcheck: "false",
    value, oninput: act((event) => change(valueOf(event))) }),
  h("kbd", { "aria-hidden": true }, "/"));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.getElementById("search")?.focus();
});

/**
 * A row of filters of which one is on.
 * @param {string} label
 * @param {{id: string, label: string, count: number}[]} choices
 * @param {string} chosen
 * @param {(id: string) => void} choose
 */
export const filters = (label, choices, chosen, choose) => h(".filters", { role: "group", "aria-label": label },
  choices.map((choice) => h("button", { type: "button", key: choice.id, "data-filter": choice.id, "aria-pressed": choice.id === chosen, onclick: act(() => choose(choice.id)) },
    choice.label, h("span.tally", null, number(choice.count)))));

/** What stands in for a page or pane that has nothing to show. @type {(name: IconName, title: string, ...body: Child[]) => ReturnType<typeof h>} */
export const placeholder = (name, title, ...body) => h(".placeholder", null, h(".placeholder-icon", null, icon(name)), h("h2", null, title), ...body);

/** @param {string} what */
export const loading = (what) => h(".placeholder.loading", { role: "status" }, icon("spinner"), h("p", null, what));

/** @type {(id: string, tone: "warn" | "quiet" | "busy", title: string, ...text: Child[]) => ReturnType<typeof h>} */
export const banner = (id, tone, title, ...text) => h(`p.banner.${tone}`, { key: id, "data-banner": id },
  icon(tone === "warn" ? "warning" : "info"), h("span", null, h("strong", null, title), " ", ...text));
