// The page is a function from state to a tree of plain objects, and this module
// makes the document match that tree. Strings only ever become text nodes or
// attribute values, so nothing that an event says can become markup.

/**
 * Attributes by name, and: `key`, which identifies a node among its siblings;
 * `on...`, a listener; `style`, an object of CSS properties; `value`, the
 * property; `drawn`, called with the element once the document is up to date.
 * @typedef {Record<string, unknown>} Props
 * @typedef {{tag: string, props: Props, children: VNode[], text?: string}} VNode
 * @typedef {VNode | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Child
 * @typedef {{vnode: VNode, node: Element | Text, children: Mounted[]}} Mounted
 */

const TEXT = "#text";
const SVG_TAGS = new Set(["svg", "path"]);

/**
 * Describes an element.
 * @param {string} selector a tag and its classes, such as "p.note.muted"
 * @param {Props | null} [props]
 * @param {Child[]} children
 * @returns {VNode}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (classes.length > 0) props = { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") };
  return { tag: tag || "div", props: props ?? {}, children: children.flat(2).map(toVNode) };
}

/**
 * An absent child is empty text, so that its siblings keep their places.
 * @param {Leaf} leaf
 * @returns {VNode}
 */
function toVNode(leaf) {
  if (leaf && typeof leaf === "object") return leaf;
  return { tag: TEXT, props: {}, children: [], text: leaf === false ? "" : String(leaf ?? "") };
}

/** @type {(() => void)[]} */
let afterDraw = [];

/**
 * @param {Element} element
 * @param {string} name
 * @param {unknown} value
 * @param {unknown} old
 */
function setProp(element, name, value, old) {
  if (name === "drawn") {
    if (typeof value === "function") afterDraw.push(() => value(element));
  } else if (name === "value" && !(element instanceof HTMLOptionElement)) {
    afterDraw.push(() => Reflect.get(element, name) === value || Reflect.set(element, name, value));
  } else if (value === old || name === "key") {
    return;
  } else if (name.startsWith("on")) {
    Reflect.set(element, name, value);
  } else if (name === "style") {
    const { style } = /** @type {HTMLElement} */ (element);
    const before = /** @type {Record<string, string>} */ (old ?? {});
    const after = /** @type {Record<string, string>} */ (value ?? {});
    for (const property in { ...before, ...after }) {
      if (after[property] !== before[property]) style.setProperty(property, after[property] ?? "");
    }
  } else if (value === undefined || value === null || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : String(value));
  }
}

/**
 * @param {Mounted | undefined} old of the same tag
 * @param {VNode} vnode
 * @returns {Mounted}
 */
function patch(old, vnode) {
  if (old?.vnode === vnode) return old;
  if (vnode.tag === TEXT) {
    const node = old?.node ?? new Text();
    if (old?.vnode.text !== vnode.text) node.nodeValue = vnode.text ?? "";
    return { vnode, node, children: [] };
  }
  const node = /** @type {Element | undefined} */ (old?.node) ??
    (SVG_TAGS.has(vnode.tag) ? document.createElementNS("http://www.w3.org/2000/svg", vnode.tag) : document.createElement(vnode.tag));
  const before = old?.vnode.props ?? {};
  for (const name in { ...before, ...vnode.props }) setProp(node, name, vnode.props[name], before[name]);
  return { vnode, node, children: patchChildren(node, old?.children ?? [], vnode.children) };
}

/** @type {(vnode: VNode, place: number) => string} */
const identity = ({ tag, props }, place) => (props.key === undefined ? `${tag}@${place}` : `${tag}=${props.key}`);

/**
 * @param {Element} parent
 * @param {Mounted[]} old
 * @param {VNode[]} vnodes
 * @returns {Mounted[]}
 */
function patchChildren(parent, old, vnodes) {
  const unused = new Map(old.map((mounted, place) => [identity(mounted.vnode, place), mounted]));
  const children = vnodes.map((vnode, place) => {
    const id = identity(vnode, place);
    const match = unused.get(id);
    unused.delete(id);
    return patch(match, vnode);
  });
  const kept = new Set(children.map(({ node }) => node));
  for (const { node } of old) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const { node } of children) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  return children;
}

/** After a draw, redrawSoon waits this many times as long as that took. */
const REST = 3;

let draw = () => {};
let due = false;
let restedAt = 0;
let restTimer = 0;

/** Asks for one draw before the next frame. A hidden tab draws nothing. */
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    const began = performance.now();
    draw();
    const ended = performance.now();
    restedAt = Math.max(restedAt, ended + REST * (ended - began));
  });
}

/**
 * Is redraw for a change that the user did not make. A draw may go through every
 * row, so one for each frame of a large table would take quadratic time.
 */
export function redrawSoon() {
  const rest = restedAt - performance.now();
  clearTimeout(restTimer);
  if (rest > 0) restTimer = setTimeout(redraw, rest);
  else redraw();
}

/**
 * Keeps an element's children equal to what view returns.
 * @param {Element} root
 * @param {() => Child[]} view
 */
export function mount(root, view) {
  /** @type {Mounted[]} */
  let mounted = [];
  root.replaceChildren();
  draw = () => {
    const focused = document.activeElement;
    mounted = patchChildren(root, mounted, h("div", null, ...view()).children);
    // Moving an element drops its focus.
    if (focused instanceof HTMLElement && focused.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
    const callbacks = afterDraw;
    afterDraw = [];
    for (const callback of callbacks) callback();
  };
  draw();
}

/**
 * Returns a listener that acts and then redraws.
 * @template {Event} E
 * @param {(event: E) => unknown} change
 * @returns {(event: E) => void}
 */
export const act = (change) => (event) => {
  change(event);
  redraw();
};

/** @type {(event: Event) => string} */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/**
 * Returns compute, but one that remembers its answer to the last arguments.
 * @template {unknown[]} A
 * @template R
 * @param {(...args: A) => R} compute
 * @returns {(...args: A) => R}
 */
export function memo(compute) {
  /** @type {{args: A, result: R} | undefined} */
  let last;
  return (...args) => {
    if (!last || last.args.some((arg, i) => arg !== args[i])) last = { args, result: compute(...args) };
    return last.result;
  };
}
