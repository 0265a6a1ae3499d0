// The shapes of what the relay sends, as docs/dashboard.md describes them. Times are in milliseconds.

/**
 * @typedef {{secured: boolean, view: boolean, command: boolean, reason?: string, error?: string,
 *   name?: string, expires?: number, now: number, version: string}} Session
 * @typedef {{kind: "bye" | "heartbeat" | "error", reason?: string, error?: string, retry?: number}} Signal
 */

/**
 * How a run stands, in a list or on its own page.
 * @typedef {{id: string, began: number, status: string, pct: number, failing: number, flaky: number, sceneCount: number,
 *   done: number, duration?: number, started: boolean, failures?: string[], unexplained?: boolean, missing?: number,
 *   revision?: string, partial?: boolean, file?: string, team?: string, died?: string}} Standing
 */

/**
 * @typedef {{channel: string, status?: string, updated: number, run?: Standing, commit?: {status: string, failing: number},
 *   recent: {id: string, status: string}[], connected: boolean}} Tile
 * @typedef {{kind: "tiles", tiles: Tile[], removed?: string[], synced?: boolean, stale?: boolean}} TilesFrame
 */

/**
 * @typedef {{kind: "channel", runs: Standing[], next?: string, box?: {name?: string, connected: boolean},
 *   teams: string[], stalled?: string}} ChannelFrame
 * @typedef {{kind: "watchers", people: number, tabs: number}} WatchersFrame
 */

/**
 * A run that has a problem has only its id beside that.
 * @typedef {Standing & {kind: "run", problem?: {reason: string, error: string}, first: number, last: number,
 *   counts: {assertions: {total: number, passed: number}, warnings: number}, scenes: number, suggested?: number,
 *   swarm?: boolean, gaps?: {from: number, to: number}[], unknown?: Record<string, number>, invalid?: number}} RunFrame
 */

/**
 * @typedef {{i: number, key: string, name: string, file: string, team?: string, status: string, flaky?: boolean,
 *   duration: number, steps: number, excerpt?: string}} SceneRow
 * @typedef {SceneRow & {kind: "scene", start: number, actors: string[], tags?: Record<string, string>, reported?: string,
 *   error?: string, failures: Assertion[], failedActions: Action[], failedSteps: number,
 *   history: {run: string, status: string, duration: number}[]}} SceneFrame
 */

/**
 * @typedef {{i: number, actor: string, action: string, target?: string, start: number, duration: number, error?: string, open?: boolean}} Action
 * @typedef {{i: number, actor?: string, description: string, result: boolean, timestamp: number}} Assertion
 * @typedef {{i: number, actor: string, selector: string, message: string, timestamp: number}} Warning
 * @typedef {{kind: "rows", table: "scenes" | "actions" | "assertions" | "warnings", total: number, rows: {i: number}[]}} RowsFrame
 */

/**
 * @typedef {{type: string, file?: string, team?: string}} Command
 * @typedef {{ok: boolean, outcome?: string, reason?: string, error?: string}} Result
 * @typedef {Result & {kind: "notice", id: string, timestamp: number, command: Command, from: string}} Notice
 */

/** @typedef {ChannelFrame | WatchersFrame | RunFrame | SceneFrame | RowsFrame | Notice} Frame */

export {};
