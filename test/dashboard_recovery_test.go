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
	post := func(channel, body string) { testkit.Post(t, direct+"/c/"+channel+"/events", body) }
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
		page.mayLog("502", "WebSocket")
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
	tab.is(page, inTab(calm, script[string](page)))
	tab.shows("#connection", "Live")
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

	paste(" " + r.URL + "/login?token=" + testkit.TokenFor(6*time.Second, secret, "pr", "view") + "&next=/c/pr/ ")
	tab.shows("#status", "Failed")
	tab.is("document.cookie", "")
	tab.mayLog("WebSocket") // the token may expire between the page's check and its socket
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
