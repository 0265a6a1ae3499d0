import { act } from "./dom.js";
import { VirtualList } from "./virtual.js";

/** @import { Props, VNode } from "./dom.js" */

/** A virtual list with one chosen item, which the arrow keys move. */
export class Listbox extends VirtualList {
  /**
   * @template T
   * @param {object} list
   * @param {string} list.id
   * @param {string} list.label
   * @param {T[]} list.items
   * @param {number} list.chosen the place of the chosen item, or -1
   * @param {(item: T, clicked?: boolean) => void} list.choose
   * @param {(item: T, props: Props) => VNode} list.row which must give its element the props
   */
  options({ id, label, items, chosen, choose, row }) {
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      /** @type {Record<string, number | undefined>} */
      const moves = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: this.page, PageUp: -this.page, End: Infinity, Home: -Infinity };
      const move = moves[event.key];
      if (move === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      // Keys can come faster than frames are drawn.
      chosen = Math.max(0, Math.min(chosen + move, items.length - 1));
      choose(items[chosen]);
      this.reveal(chosen);
    };
    /** @type {Props} */
    const props = { id, role: "listbox", "aria-label": label, tabindex: 0, onkeydown };
    return this.view(".listbox", props, items.length, (first, end) => {
      if (chosen >= first && chosen < end) props["aria-activedescendant"] = `${id}-${chosen}`;
      return items.slice(first, end).map((item, i) => row(item, {
        key: first + i, id: `${id}-${first + i}`, role: "option", "aria-selected": first + i === chosen,
        "aria-posinset": first + i + 1, "aria-setsize": items.length,
        onclick: inPlace(() => {
          choose(item, true);
          this.size.element?.focus({ preventScroll: true });
        }),
      }));
    });
  }
}

/**
 * Returns a link's listener that acts without loading a page, unless the user
 * asks for a new tab or window.
 * @param {() => void} follow
 */
export const inPlace = (follow) => act((/** @type {MouseEvent} */ event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  follow();
});
