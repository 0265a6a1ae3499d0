import { hasTokenInPath, pageChannel, withoutToken } from "./address.js";
import { h, redraw } from "./lib/dom.js";
import { sentence } from "./lib/format.js";
import { session, signIn } from "./session.js";
import { commandLine, placeholder, shellWord } from "./widgets.js";

/** @type {Record<string, [title: string, explanation?: string]>} */
const REFUSALS = {
  no_token: ["You are signed out", "This relay shows runs only to people with a token. Open a sign-in link, or paste a token."],
  token_expired: ["Your token has expired", "Sign in with a new one, and this page carries on where it was."],
  token_revoked: ["Your token was revoked", "Sign in with a new one, and this page carries on where it was."],
  bad_token: ["Your token is not valid here"],
  forbidden: ["Your token does not cover this page"],
};

const refusal = () => REFUSALS[session?.reason ?? ""] ?? REFUSALS.bad_token;

/** Why the relay shows this browser nothing, in a few words. */
export const refusalTitle = () => refusal()[0];

let complaint = "";

/** @param {() => void} signedIn */
export function signInPage(signedIn) {
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")));
      complaint = "";
      signedIn();
    } catch (error) {
      complaint = error instanceof TypeError ? "The relay did not answer. Try again." : sentence(/** @type {Error} */ (error).message);
    }
    redraw();
  };
  const [title, explanation] = refusal();
  return h("main.sign-in", null, h("h1.unseen", null, "Sign in"), placeholder("lock", title,
    h("p", null, explanation ?? sentence(session?.error ?? "")),
    hasTokenInPath
      ? h("p", null, h("a", { href: withoutToken(location.pathname) + location.search }, "Open this page without the token in its address"))
      : h("form", { onsubmit },
        h("input", { name: "token", type: "password", required: true, autocomplete: "off", placeholder: "Token or sign-in link", "aria-label": "Token or sign-in link" }),
        h("button.button.primary", null, "Sign in")),
    h("p.complaint", { role: "alert" }, complaint),
    h("p", null, "Whoever holds the relay's secret makes a token with:"),
    commandLine("Copy the token command", `relay token --secret-file FILE --channel ${shellWord(pageChannel || "*")} --scope view,command`)));
}
