//go:build browser

package test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/relay"
)

// EventSource gives up for good on the 502 that a proxy answers while its relay is down.
func TestDashboardOutlivesARestartBehindAProxy(t *testing.T) {
	data, secret := t.TempDir(), testkit.SecretFile(t)
	flags, token := []string{"--listen", testkit.SteadyAddress(), "--secret-file", secret}, testkit.Token(secret, "*", "admin")
	server, direct := testkit.Serve(t, data, flags...)
	forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(direct)))
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(forward)
	t.Cleanup(proxy.Close)
	direct += "/t/" + token
	// A relay that has only just started may answer that the events are pending. A repeat is stored once.
	post := func(channel, body string) {
		testkit.Eventually(t, "the events are stored", func() bool {
			return testkit.Call(t, http.MethodPost, direct+"/c/"+channel+"/events", body).Status == http.StatusOK
		})
	}
	// Both restarts fall inside the fourth scene, which is the one that stays open.
	records := testkit.Recorded("plain.batches.jsonl")
	failure := 0
	for !strings.Contains(string(records[failure].Payload), `"result":false`) {
		failure++
	}
	post("calm", testkit.Batch(records))
	post("pr", testkit.Batch(records[:failure-4]))
	browser := startChromium(t)
	home := browser.open(proxy.URL + "/login?token=" + token)
	tab := browser.open(proxy.URL + "/c/pr/")
	for _, page := range []*browserTab{tab, home} {
		page.mayLog("502", "503", "426", "WebSocket")
	}
	tab.shows("#scene-name", "coupon on a cheap cart")
	home.is("$$('.tile').length", "2")

	const refusedOnce = "performance.getEntriesByType('resource').some((e) => e.responseStatus === 502)"
	server.Kill()
	tab.shows("#connection", "Reconnecting")
	tab.holds(refusedOnce + " && document.title.startsWith('Reconnecting')")
	server, _ = testkit.Serve(t, data, flags...)
	post("pr", testkit.Batch(records[:failure+1]))
	tab.shows("#problems", "total is never < 0")

	if err := server.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	server.Wait(t)
	tab.shows("#connection", "Reconnecting")
	testkit.Serve(t, data, flags...)
	post("pr", testkit.Batch(records))
	if reply := testkit.Call(t, http.MethodDelete, direct+"/c/calm/runs/"+records[0].RunID, ""); !reply.OK {
		t.Fatal(reply.Body)
	}
	home.is("$$('.tile').map((e) => e.dataset.channel + ' ' + e.dataset.status)", "pr failed")

	post("undisturbed", testkit.Batch(records))
	calm := browser.open(proxy.URL + "/c/undisturbed/")
	calm.holds("$('#history') && $$('.step').length === 10")
	const page = `$$("#status, .figures, .banners, #scenes, #scene").map((e) => e.innerText) + $$(".lane-plot > *").map((e) => e.title + e.style.cssText)`
	tab.poll(page, "what the undisturbed page says", func(got string) bool { return got == inTab(calm, script[string](page)) })
	tab.shows("#connection", "Live")
}

func TestDashboardSaysWhyItsSocketIsRefused(t *testing.T) {
	r := startWatchedRelay(t, relay.NodeOptions{Limits: relay.Limits{Connections: 2}})
	other := testkit.View(t, r.page("pr")+"events")
	tab := startChromium(t).open(r.page("pr"))
	tab.mayLog("WebSocket", "503", "426")
	tab.shows("[data-banner=connection]", "This channel has reached its limit of 1 live connections.")
	tab.inspect("refused")
	other.Close()
	tab.is("texts('#connection, [data-banner=connection]')", "Live")

	secret := testkit.SecretFile(t)
	forward := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(startWatchedRelay(t, relay.NodeOptions{SecretFile: secret}).URL)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Upgrade")
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	tab.visit(proxy.URL + "/login?token=" + testkit.Token(secret, "*", "view"))
	tab.shows("[data-banner=connection]", "must pass upgrades")
	tab.close() // before its relay does
}

func TestDashboardSignsInAndOut(t *testing.T) {
	secret := testkit.SecretFile(t)
	r := startWatchedRelay(t, relay.NodeOptions{SecretFile: secret})
	r.store("pr", recordedRun("plain", "1", "")...)
	r.store("private", recordedRun("plain", "1", "")...)
	tab := startChromium(t).open(r.page("pr"))
	tab.shows("main", "You are signed out")
	paste := func(text string) {
		t.Helper()
		tab.holds("$('[name=token]').value = " + jsText(text) + ", $('[name=token]').focus(), true")
		tab.press(kb.Enter)
	}
	paste("hunter2")
	tab.shows(".complaint", "That is not a token")
	paste(testkit.Token(secret, "private", "view"))
	tab.shows(".complaint", `the token is for the channels "private", not "pr"`)

	tab.mayLog("WebSocket", "401") // the token may expire between the page's check and its socket
	// A page that is too slow for one token gets a longer one.
	for ttl, shown := 3*time.Second, false; !shown; ttl *= 2 {
		if ttl > testkit.Patience {
			t.Fatal("a sign-in link shows no run")
		}
		expired := time.Now().Add(ttl + time.Second)
		paste(" " + r.URL + "/login?token=" + testkit.TokenFor(ttl, secret, "pr", "view") + "&next=/c/pr/ ")
		tab.poll("texts('#status') + document.cookie", "Failed", func(got string) bool {
			shown = got == "Failed"
			return shown || time.Now().After(expired)
		})
	}
	tab.shows("main", "Your token has expired")
	tab.is("document.title + $$('.scene').length", "Your token has expired · pr · Scenerelay0")
	tab.visit(r.page("pr"))
	tab.shows("main", "Your token has expired")

	paste(testkit.Token(secret, "pr", "view"))
	tab.shows("#status", "Failed")
	tab.visit(r.URL)
	tab.is("$$('.tile').map((e) => e.dataset.channel)", "pr")
	tab.visit(r.page("private"))
	tab.shows("main", "Your token does not cover this page")
	tab.click(".account button")
	tab.shows("main", "You are signed out")

	tab.visit(r.URL + "/t/" + testkit.Token(secret, "*", "view") + "/")
	tab.click("[data-channel=private]")
	tab.shows("#status", "Failed")
}
