// Where things are. A page that was opened under /t/TOKEN keeps that prefix.

const [, prefix = "", segment] = /^(\/t\/[^/]+)?(?:\/c\/([^/]+))?/.exec(location.pathname) ?? [];

/** The channel that this page shows, or "" on the home page. */
export const pageChannel = decodeURIComponent(segment ?? "");

export const hasTokenInPath = prefix !== "";

/** @param {string} path one of this page's addresses */
export const withoutToken = (path) => path.slice(prefix.length) || "/";

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} [query] of which empty values are left out
 */
export function address(path, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value).map(([name, value]) => [name, String(value)]);
  return prefix + path + (pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "");
}

/** @param {string} text */
export const pathSegment = (text) => encodeURIComponent(text).replaceAll("%3A", ":");

/** @type {(channel: string, path?: string, query?: Parameters<typeof address>[1]) => string} */
export const channelAddress = (channel, path = "", query = {}) => address(`/c/${pathSegment(channel)}/${path}`, query);

/** @param {string} name */
export const queryValue = (name) => new URLSearchParams(location.search).get(name) ?? "";
