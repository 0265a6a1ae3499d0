import { address, pageChannel } from "./address.js";
import { recall, remember } from "./lib/storage.js";

/** @import { Session } from "./frames.js" */

const PATIENCE = 10_000;

/** What the relay last said about this browser's token. @type {Session | undefined} */
export let session;
let clockError = 0;

/** The time on the relay's clock, which this machine's may not match. */
export const now = () => Date.now() + clockError;

/**
 * @param {HeadersInit} [headers]
 * @returns {Promise<Session>}
 */
async function ask(headers) {
  const response = await fetch(address("/api/session", { channel: pageChannel }), { headers, signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`the relay answered ${response.status}`);
  return response.json();
}

/** Asks what this browser may do. It throws if the relay cannot say. */
export async function checkSession() {
  const answer = await ask();
  if (session && session.version !== answer.version) location.reload();
  clockError = answer.now - Date.now();
  if (answer.expires) remember("expires", String(answer.expires));
  // A browser drops the cookie when its token expires, so the relay cannot tell.
  const expires = Number(recall("expires"));
  if (answer.reason === "no_token" && expires > 0 && expires <= answer.now + PATIENCE) answer.reason = "token_expired";
  session = answer;
  return answer;
}

/**
 * Trades a token, or a link that holds one, for the cookie. It throws the reason for a refusal.
 * @param {string} pasted
 */
export async function signIn(pasted) {
  const token = /[\w-]+\.[\w-]+\.[\w-]+(?=$|[&/#"'])/.exec(pasted.replace(/^.*(?:token=|\/t\/|Bearer )/s, "").replace(/\s/g, ""))?.[0];
  if (!token) throw new Error("that is not a token: paste all that `relay token` printed");
  const answer = await ask({ Authorization: `Bearer ${token}` });
  if (!answer.view) throw new Error(answer.error);
  await fetch(address("/login", { token }), { redirect: "manual" });
}

export async function signOut() {
  await fetch(address("/logout"), { method: "POST" });
  remember("expires", "");
  location.reload();
}
