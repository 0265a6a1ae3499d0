// A host page for the stock dashboard, as docs/dashboard.md describes one.

import { createDevTransport, Dashboard } from "@scenetest/dashboard";
import { h, render } from "preact";
import { LocationProvider, Router } from "preact-iso";

const base = document.body.dataset.base;
const transport = createDevTransport({ base });

/** @type {import("preact").VNode<any>} */
const dashboard = h(Dashboard, { path: "/tests/:view?", basePath: "/tests", apiBase: base, transport });

render(h(LocationProvider, null, h(Router, { children: [dashboard] })), document.body);
