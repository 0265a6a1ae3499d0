import { h, redraw } from "./dom.js";

/** @import { Leaf, Props } from "./dom.js" */

/** Rows drawn beyond each edge, so that scrolling and Tab never find a blank. */
const OVERSCAN = 4;
/** Browsers cannot lay out anything much taller. Past it, a pixel of scrolling moves further. */
const TALLEST = 8_000_000;

/** An element's inner size, as of the last frame. */
export class Size {
  width = 0;
  height = 0;
  /** @type {HTMLElement | undefined} */
  element;
  #observer = new ResizeObserver(() => this.#measure());

  /** The `drawn` prop of the element to follow. @type {(element: HTMLElement) => void} */
  follow = (element) => {
    if (element === this.element) return;
    this.#observer.disconnect();
    this.#observer.observe(element);
    this.element = element;
  };

  #measure() {
    this.width = this.element?.clientWidth ?? 0;
    this.height = this.element?.clientHeight ?? 0;
    redraw();
  }
}

/** A scrolling list of rows of one height, of which only those in view exist. */
export class VirtualList {
  size = new Size();
  #top = 0;
  #rowHeight;
  /** @type {number | undefined} the row to bring into view after the next draw */
  #wanted;

  /** @param {number} rowHeight in pixels */
  constructor(rowHeight) {
    this.#rowHeight = rowHeight;
  }

  /** How many rows fit. */
  get page() {
    return Math.max(1, Math.floor(this.size.height / this.#rowHeight));
  }

  /** Scrolls to a row, unless it is in view. @param {number} row */
  reveal(row) {
    this.#wanted = row;
    redraw();
  }

  /**
   * @param {string} selector of the element that scrolls
   * @param {Props} props
   * @param {number} count of rows
   * @param {(first: number, end: number) => Leaf[]} rows
   * @param {Props} [rowsProps] for the element that holds the rows
   */
  view(selector, props, count, rows, rowsProps) {
    const rowHeight = this.#rowHeight;
    const viewport = this.size.height || innerHeight;
    const full = count * rowHeight;
    const height = Math.min(full, TALLEST);
    const speed = full > height ? (full - viewport) / (height - viewport) : 1;
    const top = Math.max(0, Math.min(this.#top, height - viewport));
    const first = Math.max(0, Math.floor((top * speed) / rowHeight) - OVERSCAN);
    const end = Math.min(count, Math.ceil((top * speed + viewport) / rowHeight) + OVERSCAN);

    /** @param {HTMLElement} element */
    const drawn = (element) => {
      if (element !== this.size.element) this.#top = 0;
      this.size.follow(element);
      if (this.#wanted === undefined) return;
      const rowTop = this.#wanted * rowHeight;
      const shown = Math.max(Math.min(element.scrollTop * speed, rowTop), rowTop + rowHeight - element.clientHeight);
      element.scrollTop = shown / speed;
      this.#wanted = undefined;
    };
    const onscroll = () => {
      this.#top = this.size.element?.scrollTop ?? 0;
      redraw();
    };
    const shift = first * rowHeight - top * (speed - 1);
    const children = rows(first, end);
    return h(`${selector}.virtual`, { ...props, drawn, onscroll },
      h(".virtual-space", { style: { height: `${height}px`, "--row": `${rowHeight}px` } },
        h(".virtual-rows", { ...rowsProps, style: { transform: `translateY(${shift}px)` } }, children)));
  }
}
