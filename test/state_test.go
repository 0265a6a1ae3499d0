//go:build unix

package test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func expectWait(t *testing.T, p *testkit.Process, status int, texts ...string) {
	t.Helper()
	got := p.Wait(t)
	printed := p.Stdout.String() + p.Stderr.String()
	if got != status || strings.Contains(printed, "\x1b") {
		t.Errorf("it exited %d, want %d, and printed %q", got, status, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("it printed %q, without %q", printed, text)
		}
	}
}

func awaitTile(t *testing.T, url, text string) {
	t.Helper()
	testkit.Eventually(t, "a tile has "+text, func() bool {
		return strings.Contains(testkit.Call(t, http.MethodGet, url+"/api/channels", "").Body, text)
	})
}

func startCoordinator(t *testing.T, nats string, flags ...string) (*testkit.Process, string) {
	t.Helper()
	p := testkit.Command(t, "coordinator", append([]string{"serve", "--nats", nats, "--listen", "127.0.0.1:0"}, flags...)...)
	url := p.Stdout.Await(t, `listening on (\S+)\n`)
	testkit.Eventually(t, "the coordinator is ready", func() bool { return testkit.Call(t, http.MethodGet, url+"/readyz", "").Status == http.StatusOK })
	return p, url
}

func TestWaitExitsZeroOnlyOnAPassWithNoCoordinatorUp(t *testing.T) {
	t.Parallel()
	nats := testkit.NATS(t).URL()
	hub := testkit.Hub(t, fanout.Options{URL: nats})
	_, url := testkit.Serve(t, t.TempDir(), "--nats", nats)
	awaitReadiness(t, url, "ok")
	for name, want := range map[string]struct {
		status int
		texts  []string
	}{
		"team":    {0, []string{"passed: 2 of 2 scenes"}},
		"plain":   {1, []string{"FAILED coupon on a cheap cart (cart.spec.ts, english)\n  | assertion failed: total is never", "refund gateway timeout", "3 of 10 scenes failed"}},
		"sigterm": {1, []string{"8 of 10 scenes failed"}},
		"steered": {2, []string{"cancelled: 4 of 10 scenes done, 1 failing"}},
	} {
		testkit.Store(t, hub, name, testkit.Recorded(name+".batches.jsonl"))
		expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", name), want.status, want.texts...)
		expectWait(t, testkit.Command(t, "coordinator", "wait", "--nats", nats, "--channel", name), want.status, want.texts...)
	}
	expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", "plain", "--json"), 1, `"failing":3`)
	testkit.Store(t, hub, "pr", testkit.NewScript("full", 2).Launch(protocol.Launch{Revision: "abc1234"}).Pass("a").Fail("b").End().Take())
	for _, c := range []struct {
		replayed string
		status   int
	}{{"a", 1}, {"b", 0}} {
		testkit.Store(t, hub, "pr", testkit.NewScript(c.replayed, 1).Launch(protocol.Launch{Revision: "abc1234", Partial: true}).Pass(c.replayed).End().Take())
		expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", "pr", "--revision", "abc1234"), c.status, "a partial replay")
	}
	// An earlier pass must not answer for another commit, run or moment.
	for _, flag := range []string{"--revision=abc1234", "--run=2", "--next"} {
		expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", "team", "--timeout", "500ms", flag), 4, "no verdict")
	}
}

func TestWaitAwaitsARunThatHasNotBegunAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	data, address := t.TempDir(), testkit.SteadyAddress()
	relay, url := testkit.Serve(t, data, "--listen", address)
	awaitReadiness(t, url, "ok")
	wait := testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", "c")
	wait.Stderr.Await(t, "waiting for a run")
	s := testkit.NewScript("r", 2)
	testkit.Post(t, url+"/c/c/events", testkit.Batch(s.Pass("a").Take()))
	wait.Stderr.Await(t, "running: 50%")
	relay.Kill()
	wait.Stderr.Await(t, "still trying")
	testkit.Serve(t, data, "--listen", address)
	testkit.Post(t, url+"/c/c/events", testkit.Batch(s.Pass("b").End().Take()))
	expectWait(t, wait, 0, "run r passed")
	awaitTile(t, url, `"status":"passed"`)
}

func TestAKilledBoxIsAbandonedAcrossACoordinatorRestartAndAPausedOneIsNot(t *testing.T) {
	t.Parallel()
	nats := testkit.NATS(t).URL()
	_, url := testkit.Serve(t, t.TempDir(), "--nats", nats)
	first, _ := startCoordinator(t, nats)
	boxes := map[string]puppetBox{}
	for _, channel := range []string{"paused", "killed", "crashed"} { // so the paused run has been silent longest
		s, status := testkit.NewScript(channel, 2).Pass("a"), "running"
		if channel != "crashed" {
			s, status = s.Pause(), "paused"
		}
		boxes[channel] = startPuppetBox(t, "", nil, "--url", url, "--channel", channel)
		testkit.Post(t, boxes[channel].URL, testkit.Batch(s.Take()))
		awaitTile(t, url, `{"id":"`+channel+`","status":"`+status+`"}`)
	}
	boxes["crashed"].Exit(9)
	awaitTile(t, url, `{"id":"crashed","status":"abandoned"}`)
	expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", url, "--channel", "crashed"), 3, "exited with status 9")

	boxes["killed"].Kill()
	first.Kill()
	awaitTile(t, url, `"stale":true`)
	second, probes := startCoordinator(t, nats, "--abandon-after", "1s")
	awaitTile(t, url, `{"id":"killed","status":"abandoned"}`)
	awaitTile(t, url, `{"id":"paused","status":"paused"}`)
	expectWait(t, testkit.Command(t, "coordinator", "wait", "--nats", nats, "--channel", "killed"), 3, "went silent")

	if metrics := testkit.Call(t, http.MethodGet, probes+"/metrics", "").Body; !strings.Contains(metrics, "scenerelay_coordinator_writes_total") {
		t.Errorf("the metrics are %s", metrics)
	}
	if err := second.Signal(syscall.SIGTERM); err != nil || second.Wait(t) != 0 {
		t.Errorf("the coordinator did not stop cleanly: %v", err)
	}
}

var headCommit = strings.Repeat("a", 40)

func gitHubFlags(t *testing.T, g *testkit.GitHub) []string {
	return []string{"--github-api", g.URL, "--public-url", "https://scenes.example.com", "--github-secret", testkit.GitHubSecret,
		"--github-token-file", testkit.WriteFile(t, "token", "\uFEFF"+testkit.GitHubToken+"\r\n")}
}

func TestOneRelayReportsToGitHubAndACommentSteersItsBox(t *testing.T) {
	t.Parallel()
	g, secret := testkit.StartGitHub(t, headCommit), testkit.SecretFile(t)
	_, url := testkit.Serve(t, t.TempDir(), append(gitHubFlags(t, g), "--secret-file", secret)...)
	b := startPuppetBox(t, "", []string{"RELAY_TOKEN=" + testkit.Token(secret, "acme:shop:*", "box")},
		"--url", url, "--channel", "acme:shop:42", "--revision", headCommit, "--stay")
	s := testkit.NewScript("r", 2).Pass("a")
	testkit.Post(t, b.URL, testkit.Batch(s.Take()))
	g.Posts(t, 1)
	g.Comment(1, "maintainer", "/scenetest stop", time.Now()).Send(t, url)
	g.Posts(t, 2)
	if !strings.Contains(b.Commands(), protocol.CommandStop) {
		t.Errorf("the command file has %q", b.Commands())
	}
	testkit.Post(t, b.URL, testkit.Batch(s.Cancel().Take()))
	b.Exit(0)
	if posts := g.Posts(t, 3); posts[0].State != "pending" || posts[1].Reaction != "+1" || posts[2].State != "error" {
		t.Errorf("GitHub got %+v", posts)
	}
	g.SetClosed(true, time.Now()).Send(t, url)
	b.expectStatus(t, 0)
}

func TestAnotherCoordinatorPostsTheVerdictWhenTheFirstIsKilled(t *testing.T) {
	t.Parallel()
	g, nats := testkit.StartGitHub(t, headCommit), testkit.NATS(t).URL()
	hub := testkit.Hub(t, fanout.Options{URL: nats})
	first, _ := startCoordinator(t, nats, gitHubFlags(t, g)...)
	s := testkit.NewScript("r", 1).Launch(protocol.Launch{Revision: headCommit})
	testkit.Store(t, hub, "acme:shop:42", s.Take())
	g.Posts(t, 1)
	_, url := startCoordinator(t, nats, gitHubFlags(t, g)...)
	first.Kill()
	testkit.Store(t, hub, "acme:shop:42", s.Pass("a").End().Take())
	if reply := g.Comment(1, "maintainer", "/scenetest stop", time.Now()).Send(t, url); reply.Status != http.StatusAccepted {
		t.Errorf("the webhook answered %d %s", reply.Status, reply.Body)
	}
	if posts := g.Posts(t, 3); posts[1].State+posts[2].State != "success" || !strings.Contains(posts[1].Reply+posts[2].Reply, "no box") {
		t.Errorf("GitHub got %+v", posts)
	}
}

func TestCoordinatorMistakesAreNamed(t *testing.T) {
	t.Parallel()
	nowhere := testkit.SteadyAddress()
	expectWait(t, testkit.Command(t, "coordinator", "wait", "--url", nowhere, "--timeout", "3s"), 4, "no verdict within 3s: no relay answered")
	github := " --github-token t --github-secret s"
	for line, want := range map[string]string{
		"coordinator serve": "--nats",
		"coordinator serve --nats " + nowhere + " --github-token t":            "--github-secret-file",
		"coordinator serve --nats " + nowhere + " --github-token-file missing": "--github-token-file",
		"coordinator serve --nats " + nowhere + github:                         "--public-url",
		"coordinator serve --public-url http://a --nats " + nowhere + github:   "--listen",
		"relay serve --listen 127.0.0.1:0 --nats " + nowhere + " --rebuild":    "coordinator serve",
		"coordinator wait demo":             "no arguments",
		"coordinator wait --url " + nowhere: "no relay answered",
	} {
		args := strings.Fields(line)
		expectWait(t, testkit.Command(t, args[0], args[1:]...), 1, want)
	}
}
