//go:build nginx

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// startNginx runs nginx with the given part of its http block.
func startNginx(t *testing.T, address, site string) string {
	t.Helper()
	dir := t.TempDir()
	config := "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;\n"
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		config += fmt.Sprintf("%s_temp_path %[1]s;\n", kind)
	}
	testkit.Start(t, exec.Command("nginx", "-p", dir, "-e", "stderr", "-c", testkit.WriteFile(t, "nginx.conf", config+site+"\n}")))
	relayCommand(t, 0, "ready", "--url", address, "--wait", "1m")
	return "http://" + address
}

func TestNginxWithDefaultSettingsHoldsNoEventBack(t *testing.T) {
	secret, address := testkit.SecretFile(t), testkit.SteadyAddress()
	_, relay := testkit.Serve(t, t.TempDir(), "--secret-file", secret)
	url := startNginx(t, address, fmt.Sprintf("gzip on; gzip_types *; server { listen %s; location / { proxy_pass %s; } }", address, relay))
	bearer := []string{"Authorization", "Bearer " + testkit.Token(secret, "c", "view,publish")}
	viewer, n := testkit.View(t, url+"/c/c/events", bearer...), 0
	// Nothing follows an event to push it out of a buffer. A busy machine only takes more tries.
	testkit.Eventually(t, "an event arrives within a second", func() bool {
		began := time.Now()
		testkit.Post(t, url+"/c/c/events", testkit.Event("r", n), bearer...)
		viewer.Expect(t, testkit.Event("r", n))
		n++
		t.Logf("the event arrived %v after its post began", time.Since(began).Round(time.Millisecond))
		return time.Since(began) < time.Second
	})
}

func TestNginxOfTheManualCarriesEverythingAndOutlivesRelays(t *testing.T) {
	secret, address, store := testkit.SecretFile(t), testkit.SteadyAddress(), testkit.NATS(t).URL()
	site := strings.Replace(string(testkit.Must(os.ReadFile(testkit.Root("deploy", "nginx.conf")))), "127.0.0.1:8080", address, 1)
	var relays []*testkit.Process
	for i := range 3 {
		relay, url := testkit.Serve(t, t.TempDir(), "--secret-file", secret, "--nats", store)
		awaitReadiness(t, url, "ok")
		relays, site = append(relays, relay), strings.Replace(site, fmt.Sprintf("127.0.0.1:%d ", 4780+i), strings.TrimPrefix(url, "http://")+" ", 1)
	}
	coordinator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer coordinator.Close()
	site = strings.NewReplacer("127.0.0.1:4783 ", testkit.SteadyAddress()+" ", "127.0.0.1:4784 ", coordinator.Listener.Addr().String()+" ").Replace(site)
	url, token := startNginx(t, address, site), testkit.Token(secret, "acme/shop #1", "view,publish")
	channel, bearer := url+"/c/acme%2Fshop%20%231", []string{"Authorization", "Bearer " + token}

	large := testkit.Run("r", 0, 20_000) // above nginx's default limit for a body
	sse, socket := testkit.View(t, channel+"/events", bearer...), testkit.View(t, channel+"/ws", bearer...)
	testkit.Post(t, channel+"/events", testkit.Batch(large), bearer...)
	socket.Expect(t, testkit.Payloads(large)...)
	cursor := sse.Expect(t, testkit.Payloads(large)...)[len(large)-1].ID
	if login := testkit.Call(t, http.MethodGet, url+"/login?token="+token, "", "Origin", url); login.Header.Get("Set-Cookie") == "" {
		t.Errorf("a login through nginx got %d %s", login.Status, login.Body)
	}
	for _, path := range []string{"/metrics", "/t/x/metrics"} {
		if reply := testkit.Call(t, http.MethodGet, url+path, ""); reply.Status != http.StatusNotFound {
			t.Errorf("%s is public: %d", path, reply.Status)
		}
	}

	if reply := testkit.Call(t, http.MethodPost, url+"/webhooks/github", "{}"); reply.Status != http.StatusTeapot {
		t.Errorf("a webhook did not reach the coordinator that is up: %d", reply.Status)
	}

	relays[0].Kill()
	relays[1].Kill()
	testkit.Post(t, channel+"/events", testkit.Event("r", len(large)), bearer...)
	testkit.View(t, channel+"/events", append(bearer, "Last-Event-ID", cursor)...).Expect(t, testkit.Event("r", len(large)))

	relays[2].Kill()
	reply := testkit.Call(t, http.MethodGet, channel+"/events", "", "Accept", "text/event-stream")
	if reply.Status != http.StatusOK || reply.Header.Get("Content-Type") != "text/event-stream" || !strings.HasPrefix(reply.Body, "retry: ") {
		t.Errorf("with no relay, EventSource would give up on %d %q", reply.Status, reply.Body)
	}
	if reply := testkit.Call(t, http.MethodPost, channel+"/events", testkit.Event("r", 0), bearer...); reply.Status != http.StatusBadGateway {
		t.Errorf("with no relay, a post got %d", reply.Status)
	}
}
