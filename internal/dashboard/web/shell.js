import { address, hasTokenInPath, pageChannel } from "./address.js";
import { h } from "./lib/dom.js";
import { dateAndTime, sentence } from "./lib/format.js";
import { icon } from "./lib/icons.js";
import { session, signOut } from "./session.js";
import { refusalTitle, signInPage } from "./sign-in.js";
import { notificationObstacle, notifies, toggleNotifications } from "./tab.js";
import { isDark, toggleTheme } from "./theme.js";
import { banner, button } from "./widgets.js";

/**
 * @import { Child } from "./lib/dom.js"
 * @import { Link } from "./link.js"
 * @typedef {{link: Pick<Link<never>, "state" | "obstacle" | "connect">, view: () => Child, extra?: () => Child}} Page
 */

const CONNECTION = {
  connecting: { label: "Connecting", tone: "quiet" },
  live: { label: "Live", tone: "good" },
  reconnecting: { label: "Reconnecting", tone: "warn" },
  refused: { label: "Signed out", tone: "quiet" },
};

/** What the tab's title says of a page that is not live. @param {Page["link"]["state"]} state */
export const connectionTitle = (state) => (state === "refused" ? refusalTitle() : CONNECTION[state].label);

function account() {
  if (!session?.secured || !session.expires) return null;
  return h(".account", null,
    h("span.account-name", { title: `Signed in until ${dateAndTime(session.expires)}` }, session.name),
    !hasTokenInPath && button({ icon: "leave", label: "Sign out", bare: true, onclick: signOut }));
}

/** The bar at the top, and under it the page or the reason that there is none. @param {Page} page */
export function shell({ link, view, extra }) {
  const refused = link.state === "refused";
  const { label, tone } = CONNECTION[link.state];
  return [
    h("header.bar", null,
      h("nav.crumbs", { "aria-label": "Breadcrumb" },
        h("a.brand", { href: address("/"), "aria-label": "Scenerelay: all channels" }, h("span.logo", null, icon("logo")), h("span.brand-name", null, "Scenerelay")),
        pageChannel && h("span.crumb", { "aria-current": "page", title: pageChannel }, h("bdi", null, pageChannel))),
      link.state === "live" && extra?.(),
      h(`span.connection.${tone}`, { id: "connection", role: "status", "data-state": link.state }, h("span.dot"), label),
      !refused && button({ id: "notify", icon: "bell", label: pageChannel ? "Notify me when a run ends" : "Notify me when any run ends", bare: true,
        "aria-pressed": notifies(pageChannel), obstacle: notificationObstacle(), onclick: () => toggleNotifications(pageChannel) }),
      button({ id: "theme", icon: isDark() ? "sun" : "moon", label: isDark() ? "Use the light theme" : "Use the dark theme", bare: true, onclick: toggleTheme }),
      account()),
    link.obstacle && h(".obstacle", { role: "alert" }, banner("connection", "warn", "Not connected.", sentence(link.obstacle), " This page keeps trying.")),
    refused ? signInPage(() => link.connect()) : view(),
  ];
}
