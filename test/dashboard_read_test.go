//go:build browser

package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

func TestDashboardShowsTextAsText(t *testing.T) {
	const text = `<img src=x onerror="alert(1)"> a/b #1 ?&% 日本語`
	r := startWatchedRelay(t, relay.NodeOptions{})
	r.store(text, newRunScript(text, 1).begin(text).act(text, text, text, 50).assert(text, text, false).add(text, `"x":1`).
		end(text, 50, text+"\x1b]8;;https://example.com\x07link\x1b]8;;\x07\x1b[2K\r\n"+colouredError).finish(1).take()...)
	tab := startChromium(t).open(r.URL)
	tab.shows(".tile-note", text)
	tab.click(".tile")
	for _, selector := range []string{".crumb", ".scene-name", "#scene-name", ".lane-name", ".bars", ".step", "[data-banner=unknown]"} {
		tab.shows(selector, text)
	}
	tab.shows("#problems", text+"link\nlocator.click")
	tab.is("$$('img').length", "0")
	tab.is(`texts(".ansi-color") + " " + new Set($$(".ansi-color").map((e) => getComputedStyle(e).color)).size`, `"Paid",",Declined,",yellow,navy, FAIL  5`)

	tab.click("#scenes a")
	tab.is("new URLSearchParams(location.search).get('run')", text)
	tab.visit(strings.TrimSuffix(r.page(text), "/") + inTab(tab, script[string]("location.search")))
	tab.shows("#scene-name", text)
	tab.is(`Promise.all($$("a[download]").map(async (a) => (await (await fetch(a.href)).text()).slice(0, 5)))`, `{"typ,<?xml`)
}

func TestDashboardDrawsToTime(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{})
	r.store("pr", newRunScript("1", 1).begin("two").act("ann", "first", "", 1000).act("bob", "second", "", 3000).assert("ann", "done", true).end("two", 4000, "").finish(1).take()...)
	tab := startChromium(t).open(r.page("pr"))
	// Each mark's lane, and its edges in hundredths of the axis.
	const marks = `$$(".bars").map((e) => [e.closest(".lane").dataset.actor, ...["left", "right"].map((edge) =>
		Math.round(100 * (e.getBoundingClientRect()[edge] - $(".axis").getBoundingClientRect().left) / $(".axis").clientWidth))].join(" "))`
	tab.is(marks, "ann 0 25,bob 25 100")
	tab.click(".bars")
	tab.shows("#step", "first")
	tab.click("#zoom-in")
	tab.is(marks, "ann 0 50,bob 50 100")
	tab.holds("$('.lanes').focus() ?? true")
	tab.press(kb.ArrowRight)
	tab.is(marks, "ann 0 30,bob 30 100")
}

func TestDashboardMovesBetweenRunsAndScenes(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{})
	for i := range 31 {
		r.store("pr", newRunScript(fmt.Sprint("old-", i), 0).finish(0).take()...)
	}
	r.store("pr", passingRun("green", "abc")...)
	r.store("pr", recordedRun("plain", "red", "abc")...)
	tab := startChromium(t).open(r.page("pr"))
	tab.is("texts('.scene-name').slice(0, 4)", "coupon on a cheap cart,gift wrap is offered,refund goes through,buyer signs in")
	tab.is("$('#flaky').textContent + $$('#scenes .tag').length", "33")

	// By keyboard alone: search, then past the four filters to the list.
	tab.search("checkout GIFT")
	tab.is("texts('.scene-name')", "gift wrap is offered")
	tab.press(strings.Repeat(kb.Backspace, 5) + strings.Repeat(kb.Tab, 5))
	tab.is("$$('.scene-name').length + document.activeElement.id", "5scenes")
	tab.press(kb.ArrowDown + kb.ArrowDown)
	tab.shows("#problems", "Timed out in do custom")
	tab.is("location.search", "?run=red&scene=10")

	tab.click("#history a")
	tab.is("texts('#status, #scene-name')", "Passed,refund goes through")
	tab.shows("[data-banner=older]", "Go to the latest (failed)")
	r.store("pr", newRunScript("next", 1).take()...)
	tab.shows("[data-banner=older]", "Go to the latest (running)")
	tab.click("#picker")
	tab.click("#older")
	tab.click(`#runs a[href$="run=old-0"]`)
	tab.shows("main", "This run played no scenes")
	tab.back()
	tab.is("texts('#status, #scene-name')", "Passed,refund goes through")

	if reply := testkit.Call(t, http.MethodDelete, r.page("pr")+"runs/green", ""); !reply.OK {
		t.Fatal(reply.Body)
	}
	tab.shows("main", "This run is not here")
	tab.click(".placeholder a")
	tab.shows("#status", "Running")
	r.store("pr", recordedRun("team", "last", "")...)
	tab.shows("#status", "Passed")

	tab.click("#theme")
	tab.visit(r.URL)
	tab.is("getComputedStyle(document.documentElement).colorScheme", "dark")
}

func TestDashboardHomeFiltersAndSearches(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{Coordinator: &relay.CoordinatorOptions{AbandonAfter: time.Second}})
	for _, run := range [][2]string{{"red", "plain"}, {"vért", "team"}, {"killed", "sigkill"}} {
		r.store(run[0], recordedRun(run[1], "1", "")...)
		time.Sleep(time.Millisecond) // runs that begin in one millisecond are ordered by name
	}
	r.standIn("red")
	tab := startChromium(t).open(r.URL)
	const tiles = "$$('.tile').map((e) => e.dataset.channel)"
	tab.is(tiles, "killed,vért,red")
	for filter, want := range map[string]string{"failing": "red", "passed": "vért", "unfinished": "killed", "box": "red"} {
		tab.click("[data-filter=" + filter + "]")
		tab.is("$('.filters [aria-pressed=true]').dataset.filter + "+tiles, filter+want)
	}
	tab.visit(r.URL + "/?q=gift+wrap")
	tab.is(tiles, "red")
	tab.visit(r.URL)
	tab.is(tiles, "killed,vért,red")
	tab.search("VERT")
	tab.is(tiles+" + location.search", "vért?q=VERT")

	tab.visit(r.page("killed"))
	tab.shows("[data-banner=abandoned]", "Its producer went silent")
	tab.is("texts('#duration') + $('#scenes a').dataset.status", "1.2 sabandoned")
}
