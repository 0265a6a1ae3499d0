import { redrawSoon } from "./lib/dom.js";
import { checkSession } from "./session.js";

/** @import { Signal } from "./frames.js" */

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 5000;
/** The relay sends a heartbeat every 15 s, so a socket this quiet is dead. */
const SILENCE = 40_000;
const HANDSHAKE = 10_000;
const NO_UPGRADE = "the relay answers, but its WebSocket does not get through: a proxy in front of it must pass upgrades and the Host header";

/**
 * A WebSocket that never gives up. The relay starts each connection with the
 * whole state, so there is no place to remember and nothing can be doubled.
 * @template {{kind: string}} Frame
 */
export class Link {
  /** @type {"connecting" | "live" | "reconnecting" | "refused"} */
  state = "connecting";
  /** Why a relay that answers gives no socket, or "". */
  obstacle = "";
  /** @type {WebSocket | undefined} */
  #socket;
  #failures = 0;
  #attempt = 0;
  #timer = 0;
  #page;

  /**
   * @param {object} page
   * @param {() => string} page.address of the socket
   * @param {() => void} page.opened
   * @param {(frame: Frame) => void} page.received
   * @param {() => void} page.changed called after each frame and each change of state
   */
  constructor(page) {
    this.#page = page;
    const hurry = () => this.state !== "live" && !document.hidden && this.connect();
    addEventListener("online", hurry);
    document.addEventListener("visibilitychange", hurry);
    // A page that is kept for the Back button would keep its socket, and count as watching.
    addEventListener("pagehide", () => {
      this.#drop();
      this.state = "reconnecting";
    });
    addEventListener("pageshow", ({ persisted }) => persisted && this.connect());
  }

  /** Connects now, in place of any connection or attempt. */
  async connect() {
    const attempt = this.#drop();
    // A refused WebSocket does not say why, so ask first.
    const session = await checkSession().catch(() => undefined);
    if (attempt !== this.#attempt) return;
    if (!session?.view) {
      this.obstacle = "";
      this.#retry(session ? "refused" : "reconnecting");
      return;
    }
    const socket = new WebSocket(new URL(this.#page.address(), location.origin.replace(/^http/, "ws")));
    this.#socket = socket;
    this.#giveUpAfter(HANDSHAKE);
    socket.onopen = () => {
      this.obstacle = "";
      this.#page.opened();
    };
    socket.onclose = () => {
      if (this.#failures > 0) this.#findObstacle();
      this.#retry("reconnecting");
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
  }

  /** Sends a frame, if there is a connection. @param {object} frame */
  send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  /** Repeats the socket's request without the upgrade. The relay refuses that for the same reason, or else with 426. */
  async #findObstacle() {
    const obstacle = await fetch(this.#page.address(), { signal: AbortSignal.timeout(HANDSHAKE) })
      .then(async (response) => (response.status === 426 ? NO_UPGRADE : (await response.json()).error)).catch(() => "");
    if (this.state !== "reconnecting" || this.#socket?.readyState === WebSocket.OPEN) return;
    this.obstacle = obstacle ?? "";
    redrawSoon();
  }

  /** @param {Frame | Signal} frame */
  #receive(frame) {
    if (frame.kind === "bye") {
      this.#retry("reconnecting", /** @type {Signal} */ (frame).retry);
      return;
    }
    this.#failures = 0;
    this.#giveUpAfter(SILENCE);
    this.#page.received(/** @type {Frame} */ (frame));
    this.#become("live");
  }

  /** @param {number} ms */
  #giveUpAfter(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#retry("reconnecting"), ms);
  }

  /**
   * @param {typeof this.state} state
   * @param {number} [hint] the pause that the relay asked for
   */
  #retry(state, hint) {
    this.#drop();
    const pause = Math.min(FIRST_PAUSE * 2 ** this.#failures++, LONGEST_PAUSE);
    this.#timer = setTimeout(() => this.connect(), hint ?? pause * (0.5 + Math.random() / 2));
    this.#become(state);
  }

  #drop() {
    clearTimeout(this.#timer);
    if (this.#socket) {
      this.#socket.onopen = this.#socket.onclose = this.#socket.onmessage = null;
      this.#socket.close();
      this.#socket = undefined;
    }
    return ++this.#attempt;
  }

  /** @param {typeof this.state} state */
  #become(state) {
    this.state = state;
    this.#page.changed();
    redrawSoon();
  }
}
