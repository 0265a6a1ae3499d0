//go:build browser

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func TestStockDashboard(t *testing.T) {
	bundle, err := exec.Command(nodeModule(t, ".bin", "esbuild"), "--bundle", "--format=esm", testkit.Root("test", "stock", "main.js")).Output()
	if err != nil {
		t.Fatalf("bundle the stock dashboard: %v", err)
	}
	const channel, path = "acme/shop #42", "/c/acme%2Fshop%20%2342"
	for _, origin := range []string{"same origin", "another origin"} {
		t.Run(origin, func(t *testing.T) {
			pages, secret := http.NewServeMux(), testkit.SecretFile(t)
			host := httptest.NewServer(pages)
			t.Cleanup(host.Close)
			token, options := testkit.Token(secret, channel, "view,command"), relay.NodeOptions{SecretFile: secret}
			if origin == "another origin" {
				options.AllowOrigins = []string{host.URL}
			}
			r := startWatchedRelay(t, options)
			base := r.URL + "/t/" + token + path
			if origin == "same origin" {
				pages.Handle("/", httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(r.URL))))
				base = path
			}
			pages.HandleFunc("/tests/", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><body data-base=%q><script type="module" src="/stock.js"></script>`, base)
			})
			pages.HandleFunc("/stock.js", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/javascript")
				_, _ = w.Write(bundle)
			})
			r.store(channel, recordedRun("plain", "past", "")...)
			commands := r.standIn(channel, "english", "Équipe française")
			live := recordedRun("team", "now", "")
			r.store(channel, live[:3]...)

			tab := startChromium(t).open("about:blank")
			tab.mayLog("/source?") // the relay has no source files, and the page says so
			if origin == "same origin" {
				tab.visit(host.URL + "/login?token=" + token)
				tab.shows("#connection", "Live") // a page that is left sooner logs a warning
			}
			tab.visit(host.URL + "/tests/waterfall")
			tab.shows(".stats", "Scenes:0/2")
			tab.is("texts('.team-select-wrap option')", "all teams,english,Équipe française")
			tab.click(".replay-all-btn ~ button")
			expectCommand(t, commands, protocol.Command{Type: protocol.CommandPause})
			r.store(channel, `{"type":"run:paused","timestamp":1,"runId":"now"}`)
			tab.shows(".replay-all-btn ~ button", "Resume")
			tab.click(".replay-all-btn ~ button")
			expectCommand(t, commands, protocol.Command{Type: protocol.CommandResume})
			tab.click(".stop-btn")
			expectCommand(t, commands, protocol.Command{Type: protocol.CommandStop})

			r.store(channel, live[3:]...)
			tab.shows(".stats", "Scenes:2/2")
			tab.is("texts('.scene-name')", "buyer signs in,wrong password is refused")
			tab.choose(".team-select-wrap select", "Équipe française")
			tab.click(".replay-all-btn")
			expectCommand(t, commands, protocol.Command{Type: protocol.CommandReplay, Team: "Équipe française"})
			tab.click(".scene .copy-btn:last-child")
			expectCommand(t, commands, protocol.Command{Type: protocol.CommandReplay, File: "auth.spec.md"})

			tab.click(`a[href="/tests/runner"]`)
			tab.is("$$('#run-select option').map((o) => o.value)", "live,now,past")
			tab.choose("#run-select", "past")
			tab.shows(".status-bar", "✓ 27✗ 1")
			tab.holds("$$('.runner .name').find((e) => e.textContent === 'gift wrap is offered').click() ?? true")
			tab.shows(".detail", "see(gift-wrap) timed out")
			tab.shows(".detail .timeline", "buyer: openTo /")
		})
	}
}
