//go:build browser

package test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of each of the dashboard's views")

// inspect looks at the page in both themes and on a phone. It must pass axe's
// checks of accessibility, and fit the screen's width.
func (b *browserTab) inspect(name string) {
	b.t.Helper()
	inTab(b, chromedp.Evaluate[chromedp.Void](string(testkit.Must(os.ReadFile(nodeModule(b.t, "axe-core", "axe.min.js"))))))
	defer b.use(lightScreen)
	for _, s := range []screen{lightScreen, darkScreen, phoneScreen} {
		b.use(s)
		b.is("await frame(), await frame(), await frame(), getComputedStyle(document.body).backgroundColor === 'rgb(13, 15, 20)'", fmt.Sprint(s == darkScreen))
		if *screenshots != "" {
			if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+s.name+".png"), inTab(b, chromedp.CaptureScreenshot()), 0o644); err != nil {
				b.t.Fatal(err)
			}
		}
		for _, fault := range inTab(b, script[[]string](`[
			...(await axe.run({preload: false, resultTypes: ["violations"]})).violations.flatMap((v) => v.nodes.slice(0, 2).map((n) => v.id + " at " + n.target + ": " + n.failureSummary)),
			...$$("html, main, .pane").filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.tagName + "." + e.className + " is too wide")]`)) {
			b.t.Errorf("%s, %s: %s", name, s.name, fault)
		}
	}
}

const colouredError = "locator.click: Timeout 4000ms exceeded.\nCall log:\n\x1b[2m  - waiting for getByTestId('pay')\x1b[22m\n" +
	"Expected: \x1b[32m\"Paid\"\x1b[39m\nReceived: \x1b[1;31m\"\x1b[7mDeclined\x1b[27m\"\x1b[0m \x1b[38;5;226myellow\x1b[0m \x1b[38;2;0;0;90mnavy\x1b[0m \x1b[30;47m FAIL \x1b[0m"

func TestDashboardViews(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{})
	tab := startChromium(t).open(r.URL)
	tab.shows(".command", "relay box --url "+r.URL+" --channel demo -- npx scenetest")
	tab.inspect("empty")

	const pr = "acme:shop:42"
	for i, revision := range []string{"3f9c2ab", "3f9c2ab", "81d04e7", "c57b9f1", "c57b9f1", "0be6a53"} {
		id := fmt.Sprint("earlier-", i)
		if i == 2 {
			r.store(pr, recordedRun("plain", id, revision)...)
		} else {
			r.store(pr, passingRun(id, revision)...)
		}
	}
	r.store("acme:shop:main", slices.Concat(passingRun("1", ""), passingRun("2", ""), passingRun("3", ""))...)
	r.store("acme:shop:38", slices.Concat(passingRun("1", "9a1"), recordedRun("plain", "2", "9a1"))...)
	r.store("acme:shop:39", recordedRun("steered", "1", "")...)
	r.store("acme:admin:7", recordedRun("team", "1", "")...)
	r.store("nightly/swarm", testkit.Payloads(testkit.Recorded("swarm.batches.jsonl"))...)
	r.store("nightly/auto-swarm", recordedRun("swarm-auto", "1", "")...)
	killed := recordedRun("sigkill", "1", "")
	r.store("acme:shop:41", append(killed, `{"type":"relay:exit","timestamp":`+fmt.Sprintf("%.0f", testkit.Recorded("sigkill.batches.jsonl")[len(killed)-1].Timestamp)+`,"runId":"1","status":137}`)...)
	odd := newRunScript("odd", 3).begin("pays by card").act("buyer", "openTo", "/cart", 300).act("buyer", "click", "pay", 4000).
		add("coverage:report", `"lines":12`).add("assertion", `"result":"maybe"`).add("relay:gap", `"from":7,"to":9,"missing":3`).
		end("pays by card", 4300, colouredError).add("run:paused", `"by":"a test"`)
	r.store("a/very long name/日本語 #1 100%/that does not fit on any tile", odd.take()...)
	r.standIn("acme:admin:8")
	r.standIn(pr, "english", "Équipe française")
	live := recordedRun("plain", "live", "e4a71c0d52b8")
	r.store(pr, live[:len(live)-4]...)

	tab.is("$$('.tile').length", "10")
	tab.shows(`[data-channel="acme:shop:42"]`, "9 of 10 scenes2 failing")
	tab.shows(`[data-channel="acme:shop:38"]`, "3 failing3 flaky")
	tab.inspect("home")

	tab.click(`[data-channel="acme:shop:42"]`)
	tab.shows("#problems", `total is never < 0 ¢ (after "coupon" & tax)`)
	tab.shows("#history", "Passed in 5 of 7 recent runs")
	tab.inspect("running")
	r.store(pr, live[len(live)-4:]...)
	tab.shows("#status", "Failed")
	tab.click("#scenes a:nth-child(2)")
	tab.shows("#problems", "see(gift-wrap) timed out")
	tab.click("#replay-file")
	tab.shows("#notices", "local replayed checkout/broken.spec.md")
	tab.click("#picker")
	tab.inspect("picker")

	for _, view := range []struct{ name, path, selector, text string }{
		{"passed", "acme:shop:main/?scene=8", "#timeline", "friend"},
		{"swarm", "nightly%2Fswarm", "[data-banner=swarm]", "This is a swarm"},
		{"auto-swarm", "nightly%2Fauto-swarm/?scene=0", "[data-banner=swarm]", "A swarm followed this run"},
		{"abandoned", "acme:shop:41/", "[data-banner=abandoned]", "exited with status 137"},
		{"odd", "a%2Fvery%20long%20name%2F日本語%20%231%20100%25%2Fthat%20does%20not%20fit%20on%20any%20tile/", ".banners",
			"3 events never arrived. The producer's numbering skipped 7–9. What you see may be incomplete." +
				"Some event types are newer than this relay: coverage:report (1). They are in the JSONL download.1 event lacked required fields."},
		{"waiting", "acme:admin:8/", ".placeholder", "--channel acme:admin:8 --"},
		{"no-run", "acme:shop:42/?run=gone", ".placeholder", "This run is not here"},
	} {
		tab.visit(r.URL + "/c/" + view.path)
		tab.shows(view.selector, view.text)
		tab.holds("!$('.panes') || $('.step')")
		tab.inspect(view.name)
	}

	tab.visit(startWatchedRelay(t, relay.NodeOptions{SecretFile: testkit.SecretFile(t)}).URL)
	tab.shows("main", "You are signed out")
	tab.inspect("signed-out")
	tab.close() // before its relay does
}
