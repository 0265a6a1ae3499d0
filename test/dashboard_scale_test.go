//go:build browser

package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

// longRun returns a run of about so many events. Its one failure is at its very end.
func longRun(events, scenes int) []string {
	run := newRunScript("long", scenes)
	for scene := range scenes {
		name, began := fmt.Sprint("scene ", scene), run.now
		for run.begin(name); len(run.events)+4 <= (scene+1)*events/scenes; {
			actor := []string{"buyer", "clerk", "friend"}[len(run.events)/3%3]
			run.act(actor, "click", fmt.Sprint("button-", len(run.events)), 10+len(run.events)%40).assert(actor, "the cart's total adds up", true)
		}
		if scene == scenes-1 {
			run.assert("buyer", "the needle", false)
		}
		run.end(name, run.now-began, "")
	}
	return run.finish(scenes).take()
}

// A largePage is something large, what the page first shows of it, and the list that holds it.
type largePage struct {
	name, path     string
	fill           func(watchedRelay)
	shown          string
	list, complete string
}

func longRunPage(events, scenes int) largePage {
	page := largePage{name: fmt.Sprintf("%d events in %d scenes", events, scenes), path: "/c/long/",
		fill:  func(r watchedRelay) { r.store("long", longRun(events, scenes)...) },
		shown: `$("#problems")?.textContent.includes("the needle") && $("#scenes [data-status=failed]")`,
		list:  "#scenes", complete: fmt.Sprintf(`$("#scenes a").ariaSetSize === "%d"`, scenes)}
	if scenes == 1 {
		page.list, page.complete = "#steps", fmt.Sprintf(`$(".step")?.ariaSetSize > %d && $(".points.bad")`, events/3*2-3)
	}
	return page
}

func homePage(channels int) largePage {
	return largePage{name: fmt.Sprint(channels, " channels"), path: "/", list: "#tiles", shown: `$(".tile")`,
		complete: fmt.Sprintf(`$(".tally").textContent.replace(",", "") === "%d"`, channels),
		fill: func(r watchedRelay) {
			records := testkit.Recorded("team.batches.jsonl")
			for i := range channels {
				receipt := testkit.Must(r.Hub.Append(fmt.Sprint("acme:shop:", i), records))
				if i%100 == 99 {
					testkit.Must(receipt.Wait(testkit.Context(r.t)))
				}
			}
		}}
}

func TestDashboardHoldsLargePages(t *testing.T) {
	for _, page := range []largePage{longRunPage(100_000, 1), longRunPage(100_000, 5000), homePage(1000)} {
		t.Run(page.name, func(t *testing.T) {
			r := startWatchedRelay(t, relay.NodeOptions{})
			page.fill(r)
			tab := startChromium(t).open(r.URL + page.path)
			tab.holds(page.shown + " && " + page.complete)
			tab.holds("$$('*').length < 3000")
			tab.holds(fmt.Sprintf(`((list) => (list.scrollTop = 1e9, Math.abs(list.querySelector(".virtual-rows").getBoundingClientRect().bottom -
				list.getBoundingClientRect().bottom) < 3 && list.scrollTop > 10000))($(%q))`, page.list))
		})
	}
}

// BenchmarkDashboard reports the time from asking for a page until it has drawn
// its failures or tiles, and all of its rows; then the gaps between frames while
// its list scrolls by a quarter of a screen in each.
func BenchmarkDashboard(b *testing.B) {
	for _, page := range []largePage{longRunPage(200, 10), longRunPage(100_000, 1), longRunPage(100_000, 5000),
		longRunPage(1_000_000, 1), homePage(1000), homePage(10_000)} {
		b.Run(page.name, func(b *testing.B) {
			metrics := prometheus.NewRegistry()
			r := startWatchedRelay(b, relay.NodeOptions{Metrics: metrics, Hub: testkit.Hub(b, fanout.Options{Metrics: metrics})})
			page.fill(r)
			tab := startChromium(b).open(r.URL + page.path)
			tab.holds(page.shown + " && " + page.complete)
			var shown, complete, gaps []float64
			for b.Loop() {
				// Once no tab is left, the relay drops the run, and has to fold it again.
				tab.visit("about:blank")
				testkit.Eventually(b, "the relay has no feeds", func() bool {
					return strings.Contains(testkit.Call(b, http.MethodGet, r.URL+"/metrics", "").Body, "\nscenerelay_feeds 0\n")
				})
				tab.visit(r.URL + page.path)
				times := inTab(tab, script[[]float64](fmt.Sprintf(`await (async () => {
					const until = async (holds) => { while (!holds()) await frame(); await frame(); return performance.now(); };
					const times = [await until(() => %s), await until(() => %s)], list = $(%q);
					for (let i = 0, last = await frame(); i < 200; i++) {
						list.scrollTop = (list.scrollTop + list.clientHeight / 4) %% Math.max(1, list.scrollHeight - list.clientHeight);
						const now = await frame();
						times.push(now - last);
						last = now;
					}
					return times;
				})()`, page.shown, page.complete, page.list)))
				shown, complete, gaps = append(shown, times[0]), append(complete, times[1]), append(gaps, times[2:]...)
			}
			share := func(values []float64, percent int) float64 {
				return slices.Sorted(slices.Values(values))[len(values)*percent/100]
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(share(shown, 50), "shown-ms")
			b.ReportMetric(share(complete, 50), "complete-ms")
			b.ReportMetric(share(gaps, 50), "frame-p50-ms")
			b.ReportMetric(share(gaps, 99), "frame-p99-ms")
		})
	}
}
