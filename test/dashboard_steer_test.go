//go:build browser

package test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func TestDashboardWatchesAndStopsTheRealCLI(t *testing.T) {
	_, url := testkit.Serve(t, t.TempDir())
	tab := startChromium(t).open(url + "/c/shop/")
	tab.shows("main", "Waiting for a first run")
	testkit.StartShop(t).Box(t, "--url", url, "--channel", "shop", "--stay")

	// The CLI calls this scene completed. It is the fourth of ten, and the sixth takes four seconds.
	const coupon = `#scenes a[href$="scene=4"]`
	tab.shows(coupon+"[data-status=failed]", "coupon on a cheap cart")
	tab.click("#pause")
	tab.shows("#status", "Paused")
	tab.click(coupon)
	tab.shows("#problems", `total is never < 0 ¢ (after "coupon" & tax)`)
	tab.holds(`((c) => c[0] > 2 * c[1] && c[0] > 2 * c[2])(getComputedStyle($('` + coupon + ` .scene-name')).color.match(/\d+/g))`)
	tab.holds("document.title.startsWith('Paused') && document.title.includes('failing · shop')")

	tab.click("#stop")
	tab.shows("#notices", "local stopped the run")
	tab.shows("#status", "Cancelled")
	tab.is("$('#stop').title", "No run is under way")

	tab.click("#replay-file")
	tab.shows("[data-banner=partial]", "It covers only cart.spec.ts.")
	tab.shows("#status", "Failed")
	tab.is("$$('#scenes a').length", "3")
	tab.shows("#history", "Passed in 0 of 2 recent runs")
}

// A browser opens six HTTP/1.1 connections to a host, so six streams that were
// not WebSockets would leave none for the seventh tab, or for Stop.
func TestDashboardInEightTabs(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{})
	commands, run := r.standIn("pr"), newRunScript("1", 2)
	r.store("pr", run.begin("first").take()...)
	browser := startChromium(t)
	var tabs []*browserTab
	for range 8 {
		tabs = append(tabs, browser.open(r.page("pr")))
	}
	r.store("pr", run.assert("ann", "it adds up", false).take()...)
	for _, tab := range tabs {
		tab.shows("#problems", "it adds up")
	}
	tabs[7].is("$('#watchers').title", "1 person watching, in 8 tabs")
	tabs[7].click("#stop")
	expectCommand(t, commands, protocol.Command{Type: protocol.CommandStop})
	for _, tab := range tabs {
		tab.shows("#control-note", "local stopped the run")
	}
}

func TestDashboardControls(t *testing.T) {
	secret, nats := testkit.SecretFile(t), testkit.NATS(t).URL()
	start := func() watchedRelay {
		return startWatchedRelay(t, relay.NodeOptions{SecretFile: secret, Hub: testkit.Hub(t, fanout.Options{URL: nats})})
	}
	r, other, run := start(), start(), newRunScript("1", 1)
	r.store("pr", run.begin("only").take()...)
	login := func(r watchedRelay, scopes string) *browserTab {
		return startChromium(t).open(fmt.Sprintf("%s/login?token=%s&next=/c/pr/", r.URL, testkit.Token(secret, "pr", scopes)))
	}
	driver, onlooker := login(r, "view,command"), login(other, "view")
	driver.shows("#control-note", "No box is connected")
	driver.is("$$('#pause, #stop, #replay, #replay-file').map((b) => b.ariaDisabled)", "true,true,true,true")
	driver.shows("#watchers", "2 watching")
	onlooker.shows("#watchers", "2 watching")

	commands := r.standIn("pr", "english", "nobody")
	onlooker.shows("#box", "Box connected")
	onlooker.is("$('#stop').ariaDisabled + ': ' + $('#stop').title", "true: Your token may watch, but not command")
	driver.is("$('#team').selectedOptions[0].textContent", "as any team")

	driver.click("#pause")
	expectCommand(t, commands, protocol.Command{Type: protocol.CommandPause})
	onlooker.shows("#notices [data-outcome=handled]", "tester paused the run")
	r.store("pr", run.add("run:paused", `"x":0`).take()...)
	driver.click("#resume")
	expectCommand(t, commands, protocol.Command{Type: protocol.CommandResume})
	driver.choose("#team", "english")
	driver.click("#replay")
	expectCommand(t, commands, protocol.Command{Type: protocol.CommandReplay, Team: "english"})
	driver.click("#replay-file")
	expectCommand(t, commands, protocol.Command{Type: protocol.CommandReplay, File: "made/up.spec.md", Team: "english"})
	driver.choose("#team", "nobody")
	driver.click("#replay")
	for _, tab := range []*browserTab{driver, onlooker} {
		tab.is("texts('#notices [data-outcome=refused]')", "tester tried to replay all scenes as nobody Refused: There is no such team.")
	}
	onlooker.visit("about:blank")
	driver.shows("#watchers", "1 watching")
	onlooker.back()
	driver.shows("#watchers", "2 watching")
}

func TestDashboardShowsALateNoticeOnce(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{})
	tab := startChromium(t).open(r.page("pr"))
	tab.shows("main", "Waiting for a first run")
	// What the page does with an answer that no notice follows in time.
	inTab(tab, script[chromedp.Void](`(await import("/assets/channel/notices.js")).addOwnNotice({type: "run:stop"}, 1)({ok: false, outcome: "unknown"}), null`))
	tab.shows("#notices", "Outcome unknown")
	testkit.Call(t, http.MethodPost, r.page("pr")+"stop", "")
	tab.shows("#notices", "No box")
	if n := inTab(tab, script[int]("$$('.notice').length")); n != 1 {
		t.Errorf("one command has %d notices", n)
	}
}

func TestDashboardTellsAHiddenTab(t *testing.T) {
	r, run := startWatchedRelay(t, relay.NodeOptions{}), newRunScript("1", 2)
	r.store("pr", run.begin("a").end("a", 5, "").take()...)
	// A notification comes from the list of runs, or from the tile. Each may lag behind the rest of its page.
	for _, page := range []struct{ url, latest string }{{r.page("pr"), "$$('#runs .mark')[1].title"}, {r.URL, "texts('.tile .badge')"}} {
		tab := startChromium(t).open(page.url)
		tab.is(page.latest, "Running")
		// A headless browser has nowhere to show a notification, and nobody to ask.
		inTab(tab, script[chromedp.Void](`window.told = [], window.Notification = class {
			static permission = "default";
			static requestPermission = async () => Notification.permission = "granted";
			constructor(title, {body}) { told.push(title + " / " + body); }
		}, null`))
		r.store("pr", run.finish(1).take()...)
		tab.is(page.latest, "Passed")
		tab.click("#notify")
		tab.is("$('#notify').ariaPressed + told", "true")

		// A hidden tab gets no frames to draw in.
		inTab(tab, script[chromedp.Void](`window.requestAnimationFrame = () => {}, null`))
		run = newRunScript(run.id+"0", 2)
		r.store("pr", run.begin("a").end("a", 5, "").take()...)
		tab.holds("/^(Running 50% · pr|1 running) · Scenerelay$/.test(document.title) && $('link[rel=icon]').href.includes('2563eb')")
		r.store("pr", run.begin("b").end("b", 5, "broken").finish(2).take()...)
		tab.holds("/^(Failed · 1 failing · pr|1 failing) · Scenerelay$/.test(document.title) && $('link[rel=icon]').href.includes('dc2626')")
		tab.is("told", "Failed: pr / 2 scenes, 1 failing")
		tab.close()
		run = newRunScript(run.id+"0", 2)
		r.store("pr", run.begin("a").end("a", 5, "").take()...)
	}
}
