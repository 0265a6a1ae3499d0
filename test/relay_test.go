package test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

// asStored is a recording's events as viewers must get them: unchanged, but for
// a missing or empty runId.
func asStored(recording string) (run string, events []string) {
	events = testkit.Payloads(testkit.Recorded(recording))
	run = regexp.MustCompile(`"timestamp":(\d+)`).FindStringSubmatch(events[0])[1]
	for i, event := range events {
		if !strings.Contains(event, `"runId"`) {
			event = strings.TrimSuffix(event, "}") + `,"runId":""}`
		}
		events[i] = strings.Replace(event, `"runId":""`, `"runId":"`+run+`"`, 1)
	}
	return run, events
}

func TestEveryRecordingReachesViewersLiveAndAfterAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, url := testkit.Serve(t, dir)
	seen := map[string][]testkit.Message{}
	for _, name := range testkit.Recordings() {
		channel := url + "/c/" + name
		sse, socket := testkit.View(t, channel+"/events"), testkit.View(t, channel+"/ws")
		for _, body := range testkit.RecordedBodies(name) {
			testkit.Post(t, channel+"/events", body)
		}
		_, want := asStored(name)
		seen[name] = sse.Expect(t, want...)
		socket.Expect(t, want...)
	}
	if len(seen) != 11 {
		t.Fatalf("found %d recordings", len(seen))
	}

	server.Kill()
	_, url = testkit.Serve(t, dir)
	for name, before := range seen {
		run, want := asStored(name)
		for _, transport := range testkit.Transports {
			for i, m := range testkit.View(t, url+"/c/"+name+"/"+transport).Expect(t, want...) {
				if m.ID != before[i].ID {
					t.Fatalf("%s: event %d had the id %s, and now %s", name, i, before[i].ID, m.ID)
				}
			}
		}
		if export := testkit.Call(t, http.MethodGet, url+"/c/"+name+"/runs/"+run+"/events.jsonl", ""); export.Body != strings.Join(want, "\n")+"\n" {
			t.Errorf("%s: the export differs: %.200s", name, export.Body)
		}
	}
}

func relayCommand(t testing.TB, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	p := testkit.Command(t, "relay", args...)
	if got := p.Wait(t); got != status {
		t.Fatalf("relay %q exited %d, want %d", args, got, status)
	}
	return p.Stdout.String(), p.Stderr.String()
}

func TestSendPlaysRecordingsAndExportsAndTailFollowsAcrossARestart(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), testkit.SteadyAddress()
	server, url := testkit.Serve(t, dir, "--listen", address)
	if !strings.Contains(server.Stdout.Await(t, `npx .*\n`), "npx scenetest --report-url "+url+"/c/default/events") {
		t.Errorf("serve printed %s", &server.Stdout)
	}
	const channel = "a/b #1"
	run, want := asStored("plain.batches.jsonl")
	for range 2 { // the second is a resend
		relayCommand(t, 0, "send", "--url", url, "--channel", channel, testkit.RecordingPath("plain.batches.jsonl"))
	}
	raw := testkit.Command(t, "relay", "tail", "--url", address, "--channel", channel, "--json")
	readable := testkit.Command(t, "relay", "tail", "--url", url, "--channel", channel)
	raw.Stdout.Await(t, `run:end.*\n`)
	readable.Stdout.Await(t, `8 of 10 scenes completed, 27 of 28 assertions passed`)
	if strings.Contains(readable.Stdout.String(), "\x1b") {
		t.Error("tail printed an escape code")
	}

	export := testkit.Call(t, http.MethodGet, url+"/c/a%2Fb%20%231/runs/"+run+"/events.jsonl", "").Body
	windows := testkit.WriteFile(t, "events.jsonl", "\uFEFF"+strings.ReplaceAll(strings.Replace(export, "\n", "\noops\n", 1), "\n", "\r\n"))
	if _, stderr := relayCommand(t, 1, "send", "--url", url, "--channel", "copy", windows); !strings.Contains(stderr, "line 2") || !strings.Contains(stderr, "stored 204 events") {
		t.Errorf("send printed %s", stderr)
	}
	testkit.View(t, url+"/c/copy/events").Expect(t, want...)

	server.Kill()
	testkit.Serve(t, dir, "--listen", address)
	relayCommand(t, 0, "send", "--url", url, "--channel", channel, "--realtime", testkit.RecordingPath("stale-stop.batches.jsonl"))
	_, more := asStored("stale-stop.batches.jsonl")
	raw.Stdout.Await(t, `"cancelled":true.*\n`)
	if got := raw.Stdout.String(); got != strings.Join(append(want, more...), "\n")+"\n" {
		t.Errorf("tail --json printed %d lines, or other ones", strings.Count(got, "\n"))
	}
}

func TestTheUsualMistakesSayWhatToDoNext(t *testing.T) {
	t.Parallel()
	dir, secret, recording := t.TempDir(), testkit.SecretFile(t), testkit.RecordingPath("team.batches.jsonl")
	_, url := testkit.Serve(t, dir, "--secret-file", secret)
	for advice, args := range map[string][]string{
		"add --secret-file":                 {"serve", "--listen", "0.0.0.0:0", "--data", t.TempDir()},
		"use a loopback address":            {"serve", "--listen", ":0", "--data", t.TempDir()},
		"choose another port with --listen": {"serve", "--listen", strings.TrimPrefix(url, "http://"), "--data", t.TempDir()},
		"choose another folder with --data": {"serve", "--listen", "127.0.0.1:0", "--data", dir},
		"openssl rand":                      {"serve", "--secret-file", testkit.WriteFile(t, "weak", "password")},
		"500MB or 8GiB":                     {"serve", "--max-bytes", "lots"},
		"start one with `relay serve`":      {"send", "--url", testkit.SteadyAddress(), recording},
		"such as http://127.0.0.1:4780":     {"tail", "--url", "nats://127.0.0.1:4222"},
		"name the channel with --channel":   {"tail", "--url", url + "/c/demo/events"},
		"needs a token":                     {"tail", "--url", url},
		"has expired; make a new one":       {"tail", "--url", url, "--token", testkit.TokenFor(-1e10, secret, "*", "view")},
		`lacks the scope "publish"`:         {"send", "--url", url, "--token", testkit.Token(secret, "*", "view"), recording},
		"no such file":                      {"send", "--url", url, "missing.jsonl"},
		"choose from view":                  {"token", "--secret-file", secret, "--channel", "c", "--scope", "root"},
		"relay tail --help":                 {"tail", "--chanel", "c"},
	} {
		if _, stderr := relayCommand(t, 1, args...); !strings.Contains(stderr, advice) {
			t.Errorf("relay %q printed %q, want %q", args, stderr, advice)
		}
	}
}

func TestTokensFromTheCommandLineWorkOverTLSUntilRevokedAndReachNoLog(t *testing.T) {
	t.Parallel()
	secret, cert := testkit.SecretFile(t), testkit.NewCertificate(t)
	server, url := testkit.Serve(t, t.TempDir(), "--secret-file", secret, "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--log-level", "debug")
	stdout, _ := relayCommand(t, 0, "token", "--secret-file", secret, "--channel", "acme:shop:*", "--scope", "view,publish", "--ttl", "1h", "--name", "ci")
	token := strings.TrimSpace(stdout)

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: cert.Client(), ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	for _, path := range []string{"/login?token=" + token, "/t/" + token + "/nowhere"} {
		res := testkit.Must(client.Get(url + path))
		if res.Body.Close(); res.ProtoMajor != 2 {
			t.Errorf("the relay speaks %s", res.Proto)
		}
	}
	v := testkit.Must(testkit.OpenViewer(client, testkit.Request(t, http.MethodGet, url+"/t/"+token+"/c/acme:shop:1/events", "")))
	defer v.Close()

	plain, plainURL := testkit.Serve(t, t.TempDir(), "--secret-file", secret, "--log-level", "debug")
	cmd := exec.Command(testkit.Binary(t, "relay"), "tail")
	cmd.Env = append(os.Environ(), "RELAY_URL="+plainURL, "RELAY_TOKEN="+token, "RELAY_CHANNEL=acme:shop:1")
	tail := testkit.Start(t, cmd)
	relayCommand(t, 0, "send", "--url", plainURL, "--token", token, "--channel", "acme:shop:1", testkit.RecordingPath("team.batches.jsonl"))
	tail.Stdout.Await(t, "run ended")
	relayCommand(t, 0, "token", "revoke", "--url", plainURL, "--secret-file", secret, token)
	if tail.Wait(t) != 1 || !strings.Contains(tail.Stderr.String(), "revoked") {
		t.Errorf("tail printed %s", &tail.Stderr)
	}
	for _, p := range []*testkit.Process{server, plain, tail} {
		if out := fmt.Sprint(&p.Stdout, &p.Stderr); strings.Contains(out, token[len(token)-20:]) {
			t.Errorf("a token was printed: %s", out)
		}
	}
}

func TestMetricsNameNoChannel(t *testing.T) {
	t.Parallel()
	_, url := testkit.Serve(t, t.TempDir())
	testkit.View(t, url+"/c/private-name/ws")
	testkit.Post(t, url+"/c/private-name/events", testkit.Event("private-run", 0))
	testkit.Call(t, http.MethodPost, url+"/c/private-name/stop", "")
	if metrics := testkit.Call(t, http.MethodGet, url+"/metrics", "").Body; strings.Contains(metrics, "private") || !strings.Contains(metrics, "scenerelay_events_stored_total 1") {
		t.Errorf("got %s", metrics)
	}
}
