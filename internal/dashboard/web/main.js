import { pageChannel } from "./address.js";
import { startChannel } from "./channel/page.js";
import { startHome } from "./home/page.js";
import { mount, redrawSoon } from "./lib/dom.js";
import { shell } from "./shell.js";

const page = pageChannel ? startChannel() : startHome();
mount(/** @type {HTMLElement} */ (document.getElementById("app")), () => shell(page));
page.link.connect();

// Clocks and "2 min ago" move on without any frame.
setInterval(redrawSoon, 1000);
