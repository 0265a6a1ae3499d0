import { h } from "./lib/dom.js";
import { pathSegment } from "./address.js";
import { session } from "./session.js";
import { commandLine, placeholder, shellWord } from "./widgets.js";

/**
 * The commands that send a first run.
 * @param {string} title
 * @param {string} channel
 */
export function firstRun(title, channel) {
  const secured = Boolean(session?.secured);
  const target = `--url ${location.origin} --channel ${shellWord(channel)}${secured ? ' --token "$TOKEN"' : ""}`;
  const reportURL = shellWord(`${location.origin}/c/${pathSegment(channel)}/events`);
  return placeholder("play", title,
    h("p", null, "Run your scenes through a box, and they appear here as they happen, ready to pause, stop and replay."),
    secured && commandLine("Copy the token command", `TOKEN=$(relay token --secret-file FILE --channel ${shellWord(channel)} --scope box)`),
    commandLine("Copy the box command", `relay box ${target} -- npx scenetest`),
    h("p", null, "To watch without steering, point the CLI straight at this relay:"),
    commandLine("Copy the CLI command", `${secured ? 'SCENETEST_REPORT_TOKEN="$TOKEN" ' : ""}npx scenetest --report-url ${reportURL}`));
}
