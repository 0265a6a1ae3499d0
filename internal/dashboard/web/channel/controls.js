import { channelAddress, pageChannel } from "../address.js";
import { act, h, redraw, valueOf } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { now, session } from "../session.js";
import { isActive } from "../status.js";
import { button } from "../widgets.js";
import { addOwnNotice, lastCommand } from "./notices.js";
import { go } from "./place.js";
import { isFollowing, store, wantedRun } from "./store.js";

/** @import { ChannelFrame, Command, Result } from "../frames.js" */

/** A relay answers a command within five seconds. */
const PATIENCE = 15_000;

/** The team that replays run as, or "" for all. */
let chosenTeam = "";
/** The types of the commands on their way. @type {Set<string>} */
const pending = new Set();

/**
 * @param {Command} command
 * @returns {Promise<Result>}
 */
async function post(command) {
  try {
    const response = await fetch(channelAddress(pageChannel, "commands"), {
      method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ command, runId: wantedRun() }), signal: AbortSignal.timeout(PATIENCE),
    });
    return { outcome: "refused", ...(await response.json()) };
  } catch {
    return { ok: false, outcome: "unknown", error: "the relay did not answer" };
  }
}

/** @param {Command} command */
async function send(command) {
  const timestamp = now();
  pending.add(command.type);
  const announce = addOwnNotice(command, timestamp);
  const result = await post(command);
  pending.delete(command.type);
  announce(result);
  if (result.ok && command.type === "run:replay" && !isFollowing()) go({ follow: true }, "replace");
  redraw();
}

/**
 * Why no command can be sent, or "".
 * @param {ChannelFrame} channel
 * @param {boolean} live
 */
function obstacleToAll({ box }, live) {
  if (!session?.command) return "Your token may watch, but not command";
  if (!live) return "Not connected to the relay";
  if (box?.connected) return "";
  return box ? "The box has disconnected" : "No box is connected: start runs with relay box to steer them";
}

/** @param {ChannelFrame} channel */
const teamIn = ({ teams }) => (teams.includes(chosenTeam) ? chosenTeam : "");

/**
 * A button that replays one file, or all, as the chosen team.
 * @param {ChannelFrame} channel
 * @param {boolean} live
 * @param {string} [file]
 */
export function replayButton(channel, live, file) {
  const team = teamIn(channel) || undefined;
  const obstacle = obstacleToAll(channel, live) || (pending.has("run:replay") ? "Sending" : "");
  return button({ id: file ? "replay-file" : "replay", icon: "replay", label: file ? "Replay file" : "Replay all", obstacle,
    title: obstacle || `Run ${file ?? "every scene"} again${team ? ` as ${team}` : ""}, ending any run under way`,
    onclick: () => send({ type: "run:replay", file, team }) });
}

/**
 * @param {ChannelFrame} channel
 * @param {boolean} live
 */
export function controls(channel, live) {
  const [latest] = channel.runs;
  const viewingLatest = latest?.id === store.run?.id;
  const status = (viewingLatest ? store.run : latest)?.status ?? "";
  const common = obstacleToAll(channel, live);
  // A command acts on the box's current run, which must be the one in view.
  const steering = common || (isActive(status) ? "" : "No run is under way") || (viewingLatest ? "" : "Go to the latest run to steer it");
  /** @type {(id: string, name: "pause" | "play" | "stop", label: string, type: string) => ReturnType<typeof h>} */
  const steer = (id, name, label, type) => button({ id, icon: name, label, class: name === "stop" && "danger",
    obstacle: steering || (pending.has(type) ? "Sending" : ""), onclick: () => send({ type }) });
  const { box, teams } = channel;
  return h(".controls", { role: "group", "aria-label": "Controls" },
    status === "paused" ? steer("resume", "play", "Resume", "run:resume") : steer("pause", "pause", "Pause", "run:pause"),
    steer("stop", "stop", "Stop", "run:stop"),
    h(".replay", null, replayButton(channel, live),
      teams.length > 0 && h("select", { id: "team", "aria-label": "Team for replays", disabled: Boolean(common), value: teamIn(channel),
        onchange: act((event) => (chosenTeam = valueOf(event))) },
      h("option", { value: "" }, "as any team"), teams.map((team) => h("option", { key: team, value: team }, `as ${team}`)))),
    h("p.control-note.clip", { id: "control-note" }, common || lastCommand()),
    box?.connected && h("p.box.good", { id: "box", title: box.name }, icon("box"), h("span.clip", null, "Box connected")));
}
