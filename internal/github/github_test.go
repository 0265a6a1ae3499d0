package github_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

const channel = "acme:shop:42"

var commitA, commitB, commitC = strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)

// A world is the stand-in for GitHub, and two relays that each have a coordinator.
type world struct {
	*testing.T
	*testkit.GitHub
	nats   string
	hub    *fanout.Hub
	relays [2]*testkit.Relay
	posts  int // those that the test has expected
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, GitHub: testkit.StartGitHub(t, commitA), nats: testkit.NATS(t).URL()}
	w.hub = testkit.Hub(t, fanout.Options{URL: w.nats})
	w.relays = [2]*testkit.Relay{w.start(), w.start()}
	return w
}

func (w *world) start() *testkit.Relay {
	return testkit.StartRelay(w, relay.NodeOptions{Hub: testkit.Hub(w, fanout.Options{URL: w.nats}), Coordinator: &relay.CoordinatorOptions{
		GitHub: &relay.GitHubOptions{Token: testkit.GitHubToken, Secret: testkit.GitHubSecret, API: w.URL, PublicURL: "https://scenes.example.com/"}}})
}

// restart waits for work under way, which a restart could make happen twice.
func (w *world) restart() {
	w.finishJobs()
	testkit.Eventually(w, "no post is under way", func() bool {
		told := testkit.Must(w.hub.Bucket("github").Get(testkit.Context(w), fanout.Key{"status", channel})).Value
		return len(told) == 0 || strings.Contains(string(told), "basis")
	})
	for i, r := range w.relays {
		r.Node.Close()
		w.relays[i] = w.start()
	}
}

func (w *world) add(s *testkit.Script) { testkit.Store(w, w.hub, channel, s.Take()) }

// expect takes the next post, which must hold each of want.
func (w *world) expect(want ...string) {
	w.Helper()
	w.posts++
	got := fmt.Sprintf("%+v", w.Posts(w, w.posts)[w.posts-1])
	for _, text := range want {
		if !strings.Contains(got, text) {
			w.Fatalf("post %d is %s, want %q", w.posts, got, want)
		}
	}
}

func (w *world) deliver(d testkit.Delivery, to, want int) {
	w.Helper()
	if reply := d.Send(w, w.relays[to].URL); reply.Status != want {
		w.Fatalf("the webhook answered %d %s, want %d", reply.Status, reply.Body, want)
	}
}

// finishJobs waits until every delivery has been dealt with.
func (w *world) finishJobs() {
	w.Helper()
	testkit.Eventually(w, "every job is done", func() bool {
		for _, e := range testkit.Must(w.hub.Bucket("github").List(testkit.Context(w), fanout.Key{"job"})) {
			if !strings.Contains(string(e.Value), `"done":true`) {
				return false
			}
		}
		return true
	})
}

type box struct {
	*fanout.Ownership
	commands chan protocol.Command
	// booting makes it refuse that many commands.
	booting atomic.Int32
}

func (w *world) box(revision string) *box {
	b := &box{commands: make(chan protocol.Command, 100)}
	b.Ownership = testkit.Must(w.hub.Own(testkit.Context(w), channel, protocol.Claim{Revision: revision},
		func(_ context.Context, cmd protocol.Command) error {
			if b.booting.Add(-1) >= 0 {
				return protocol.Refuse(protocol.ReasonStarting, "still `starting` @everyone\n<img>")
			}
			b.commands <- cmd
			return nil
		}))
	w.Cleanup(b.Close)
	for _, r := range w.relays {
		testkit.Eventually(w, "the relays know the box", func() bool {
			return strings.Contains(testkit.Call(w, http.MethodGet, r.URL+"/api/channels", "").Body, b.Claim())
		})
	}
	return b
}

func (b *box) got() (all []string) {
	for len(b.commands) > 0 {
		cmd := <-b.commands
		all = append(all, strings.TrimSpace(cmd.Type+" "+cmd.File+" "+cmd.Team))
	}
	return all
}

func (w *world) expectCommands(b *box, want string) {
	w.Helper()
	w.finishJobs()
	if got := strings.Join(b.got(), "; "); got != want {
		w.Fatalf("the box got %q, want %q", got, want)
	}
}

func run(id, revision string, scenes int) *testkit.Script {
	return testkit.NewScript(id, scenes).Launch(protocol.Launch{Revision: revision})
}

func replay(id string) *testkit.Script {
	return testkit.NewScript(id, 1).Launch(protocol.Launch{Revision: commitA, Partial: true, File: "shop.spec.md"})
}

func TestAStatusGoesFromPendingToTheVerdictOnceEach(t *testing.T) {
	w, s := newWorld(t), run("r 1", commitA[:7], 2)
	w.add(s)
	w.expect("SHA:"+commitA, "State:pending", "Context:scenetest", "Link:https://scenes.example.com/c/acme:shop:42/?run=r+1")
	w.restart()
	w.add(s.Pass("a").Fail("crème 🍮 \x1b[31m" + strings.Repeat("é", 300)).End())
	w.expect("State:failure", "1 failed, 1 passed: crème éé")
	w.restart()
	w.add(run("r 2", commitA, 1).Pass("a").End())
	w.expect("State:success", "run=r+2")
}

func TestAStoppedOrAbandonedRunIsNeverGreen(t *testing.T) {
	w := newWorld(t)
	w.add(run("1", commitA, 1).Pass("a").Cancel())
	w.expect("State:error", "Cancelled")
	s := run("2", commitA, 1).Pass("a")
	w.add(s.Add(protocol.Exit{Header: s.Next(), Status: 137}))
	w.expect("State:error", "Abandoned", "137")
}

func TestAPartialReplayNeverTurnsACommitGreenOnItsOwn(t *testing.T) {
	w := newWorld(t)
	w.add(replay("1").Pass("a").End())
	w.expect("State:pending", "only a full run")
	w.add(run("2", commitA, 3).Pass("a").Fail("b").Fail("c").End())
	w.expect("State:failure", "2 failed")
	w.add(replay("3").Pass("b").End())
	w.expect("State:failure", "1 failed, 2 passed", "run=2")
	w.add(replay("4").Pass("c").End())
	w.expect("State:success", "3 passed, 2 flaky")
}

func TestAStatusGoesOnlyToTheHeadOfItsOwnPullRequest(t *testing.T) {
	w := newWorld(t)
	for _, other := range []string{"demo", "acme:..:42", "acme:shop:042", "acme/x:shop:42"} {
		testkit.Store(t, w.hub, other, run("1", commitA, 1).Pass("a").End().Take())
	}
	for i, claimed := range []string{"", "main", "a", commitB} {
		w.add(run(fmt.Sprint(i), claimed, 1).Pass("a").End())
		testkit.Eventually(t, "the pull request is looked up", func() bool { return w.Calls() > i })
	}
	w.add(run("head", commitA, 1).Fail("a").End())
	w.expect("SHA:"+commitA, "State:failure")
	// A run that finished before its push was announced gets its status then.
	w.deliver(w.Push(commitB, time.Now()), 0, http.StatusAccepted)
	w.expect("SHA:"+commitB, "State:success")
}

func TestAStatusIsRetriedUntilItLandsAndRateLimitsAreKept(t *testing.T) {
	w := newWorld(t)
	var rested time.Time
	faults := []func(http.ResponseWriter){
		func(res http.ResponseWriter) { res.WriteHeader(http.StatusBadGateway) },
		func(res http.ResponseWriter) {
			rested = time.Now().Add(time.Second)
			res.Header().Set("Retry-After", "1")
			res.WriteHeader(http.StatusForbidden)
		},
		func(res http.ResponseWriter) {
			rested = time.Unix(time.Now().Unix()+2, 0)
			res.Header().Set("X-RateLimit-Remaining", "0")
			res.Header().Set("X-RateLimit-Reset", fmt.Sprint(rested.Unix()))
			res.WriteHeader(http.StatusTooManyRequests)
		},
		func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	}
	w.Intercept(func(res http.ResponseWriter, r *http.Request) bool {
		if time.Now().Before(rested) {
			t.Error("a call came during a rate limit")
		}
		if r.Method != http.MethodPost || len(faults) == 0 {
			return false
		}
		fault := faults[0]
		faults = faults[1:]
		fault(res)
		return true
	})
	w.add(run("1", commitA, 1).Pass("a").End())
	w.expect("State:success")
}

func TestAChannelThatTheTokenCannotServeIsNotAskedAboutOverAndOver(t *testing.T) {
	w := newWorld(t)
	var denials atomic.Int32
	failures := 2
	w.Intercept(func(res http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.Contains(r.URL.Path, "/hidden/"):
			denials.Add(1)
			res.WriteHeader(http.StatusNotFound)
		case strings.HasSuffix(r.URL.Path, "/public/pulls/1"):
			fmt.Fprintf(res, `{"head":{"sha":%q}}`, commitA)
		case strings.Contains(r.URL.Path, "/public/"):
			denials.Add(1)
			res.WriteHeader(http.StatusForbidden)
		case failures > 0:
			failures--
			res.WriteHeader(http.StatusBadGateway)
		default:
			return false
		}
		return true
	})
	for _, other := range []string{"acme:hidden:1", "acme:public:1"} {
		testkit.Store(t, w.hub, other, run("1", commitA, 1).Pass("a").End().Take())
	}
	testkit.Eventually(t, "both are denied", func() bool { return denials.Load() >= 2 })
	w.add(run("1", commitA, 1).Pass("a").End()) // its two retries take longer than the others' first would
	if w.expect("State:success"); denials.Load() != 2 {
		t.Errorf("GitHub denied %d calls", denials.Load())
	}
	testkit.Store(t, w.hub, "acme:hidden:1", run("2", commitA, 1).Pass("a").End().Take())
	testkit.Eventually(t, "a new run asks again", func() bool { return denials.Load() == 3 })
}

func TestAPushStopsTheSupersededRunAndNeverTheNewOne(t *testing.T) {
	w := newWorld(t)
	old := w.box(commitA)
	old.booting.Store(1)
	w.deliver(w.Push(commitB, time.Now()), 0, http.StatusAccepted)
	w.expectCommands(old, "run:stop")

	// The new commit's box may be there before the webhook is, with or without a revision.
	for i, revision := range []string{commitC, ""} {
		push := w.Push([]string{commitC, commitA}[i], time.Now().Add(-time.Second))
		fresh := w.box(revision)
		w.deliver(push, 1, http.StatusAccepted)
		w.expectCommands(fresh, "")
	}
	unnamed := w.box("")
	w.deliver(w.Push(commitB, time.Now().Add(2*time.Second)), 1, http.StatusAccepted)
	w.expectCommands(unnamed, "run:stop")
}

func TestALateDeliveryStopsNothing(t *testing.T) {
	w := newWorld(t)
	hourAgo := time.Now().Add(-time.Hour)
	away, closing := w.Push(commitB, hourAgo), w.SetClosed(true, hourAgo)
	w.SetClosed(false, hourAgo)
	w.Push(commitA, hourAgo) // forced back
	b := w.box(commitA)
	w.deliver(away, 0, http.StatusAccepted)
	w.deliver(closing, 0, http.StatusAccepted)
	if w.expectCommands(b, ""); testkit.Must(w.hub.Owner(testkit.Context(t), channel)).Released {
		t.Error("the box was released")
	}
}

func TestClosingStopsTheRunAndReleasesTheBoxEvenWhileTheAPIIsDown(t *testing.T) {
	w := newWorld(t)
	b := w.box(commitA)
	w.Intercept(func(res http.ResponseWriter, _ *http.Request) bool {
		res.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	w.deliver(w.SetClosed(true, time.Now()), 0, http.StatusAccepted)
	w.expectCommands(b, "run:stop")
	testkit.Eventually(t, "the box is released", func() bool { return errors.Is(b.Err(), fanout.ErrReleased) })
}

func TestCommentsSteerTheBoxOnceEach(t *testing.T) {
	w := newWorld(t)
	b := w.box(commitA)
	for i, c := range []struct{ text, command string }{
		{"/scenetest stop", "run:stop"},
		{"  /Scenetest PAUSE\r\nwhile I look", "run:pause"},
		{"/scenetest resume", "run:resume"},
		{"/scenetest replay", "run:replay"},
		{`/scenetest replay checkout/pay.spec.md --team "Équipe française"`, "run:replay checkout/pay.spec.md Équipe française"},
		{"/scenetest replay —team=english `my team.spec.md`", "run:replay my team.spec.md english"},
	} {
		d := w.Comment(i, []string{"maintainer", "owner"}[i%2], c.text, time.Now())
		w.deliver(d, 0, http.StatusAccepted)
		w.deliver(d, 1, http.StatusOK)
		w.expect("Reaction:+1")
		if d.ID = "another"; i == 0 {
			w.restart()
		}
		w.deliver(d, 0, http.StatusOK)
		w.expectCommands(b, c.command)
	}
}

func TestACommentThatDoesNothingIsToldWhy(t *testing.T) {
	w, id := newWorld(t), 0
	say := func(user, text string, at time.Time, want string) {
		t.Helper()
		id++
		w.deliver(w.Comment(id, user, text, at), id%2, http.StatusAccepted)
		w.expect("Reply:@"+user, want)
	}
	say("maintainer", "/scenetest stop", time.Now(), "reached no box")
	b := w.box(commitB)
	say("reader", "/scenetest stop", time.Now(), "write access")
	say("stranger", "/scenetest replay", time.Now(), "write access")
	say("maintainer", "/scenetest stop", time.Now().Add(-time.Hour), "held up")
	for _, text := range []string{"", "dance", "stop now", "replay a b", "replay --team", "replay --headed"} {
		say("maintainer", "/scenetest "+text, time.Now(), "not understood")
	}
	b.booting.Store(1)
	say("maintainer", "/scenetest pause", time.Now(), "refused by the box: `still 'starting' @everyone <img>`")
	for _, text := range []string{"> /scenetest stop", "try /scenetest stop", "/scenetests stop", ""} {
		w.deliver(w.Comment(99, "maintainer", text, time.Now()), 0, http.StatusOK)
	}
	for _, change := range [][2]string{{`"created"`, `"edited"`}, {`,"pull_request":{"url":"u"}`, ""}} {
		d := w.Comment(99, "maintainer", "/scenetest stop", time.Now())
		d.Body = strings.Replace(d.Body, change[0], change[1], 1)
		w.deliver(d, 0, http.StatusOK)
	}
	w.expectCommands(b, "")
	say("maintainer", "/scenetest replay", time.Now(), "not this pull request's head")
}

func TestCommandsKeepTheirOrderAndActOnceThroughAnOutage(t *testing.T) {
	w := newWorld(t)
	b, failed := w.box(commitA), map[string]bool{}
	w.Intercept(func(res http.ResponseWriter, r *http.Request) bool { // each path fails once
		first := !failed[r.URL.Path]
		if failed[r.URL.Path] = true; first {
			res.WriteHeader(http.StatusInternalServerError)
		}
		return first
	})
	w.deliver(w.Comment(1, "maintainer", "/scenetest pause", time.Now()), 0, http.StatusAccepted)
	w.deliver(w.Comment(2, "maintainer", "/scenetest resume", time.Now()), 1, http.StatusAccepted)
	w.expectCommands(b, "run:pause; run:resume")
	w.expect("Reaction:+1")
	w.expect("Reaction:+1")
}

// GitHub hangs up sooner than other requests give up on the store.
func TestADeliveryDuringAnOutageIsRefusedEarlyAndTakenWhenSentAgain(t *testing.T) {
	w := newWorld(t)
	line := testkit.NewLine(t, w.nats)
	b, stop := w.box(commitA), w.Comment(1, "maintainer", "/scenetest stop", time.Now())
	w.nats = line.URL
	w.relays[0] = w.start()
	line.Freeze(true)
	began := time.Now()
	if w.deliver(stop, 0, http.StatusServiceUnavailable); time.Since(began) >= fanout.StorePatience {
		t.Errorf("the refusal came after %v", time.Since(began))
	}
	line.Freeze(false)
	w.deliver(stop, 1, http.StatusAccepted)
	w.expectCommands(b, "run:stop")
}

func TestOnlySignedDeliveriesAreTaken(t *testing.T) {
	w := newWorld(t)
	// This is the example in GitHub's "Validating webhook deliveries".
	const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for _, c := range []struct {
		body, signature string
		want            int
	}{
		{"Hello, World!", signature, http.StatusOK},
		{"Hello, World?", signature, http.StatusUnauthorized},
		{"Hello, World!", "", http.StatusUnauthorized},
		{strings.Repeat(" ", 2<<20+1), signature, http.StatusRequestEntityTooLarge},
	} {
		reply := testkit.Call(t, http.MethodPost, w.relays[0].URL+"/webhooks/github", c.body, "Host", "tunnel.example.com",
			"Content-Type", "application/json", "X-GitHub-Event", "ping", "X-Hub-Signature-256", c.signature)
		if reply.Status != c.want {
			t.Errorf("%.20q: got %d %s, want %d", c.body, reply.Status, reply.Body, c.want)
		}
	}
	w.deliver(testkit.Delivery{Event: "pull_request", Body: "{"}, 0, http.StatusBadRequest)
	w.deliver(testkit.Delivery{Event: "pull_request", Body: `{"action":"closed"}`}, 0, http.StatusBadRequest)
	w.deliver(testkit.Delivery{Event: "issue_comment", Body: `{"action":"created"}`}, 0, http.StatusOK)
	form := w.Comment(1, "reader", "/scenetest stop", time.Now()) // GitHub's default content type
	form.Body = "payload=" + url.QueryEscape(form.Body)
	w.deliver(form, 0, http.StatusAccepted)
}

func TestValuesOfFormat1AreHeeded(t *testing.T) {
	w := newWorld(t)
	b, bucket := w.box(commitA), w.hub.Bucket("github")
	fixture := func(name string) []byte { return testkit.Must(os.ReadFile("testdata/" + name)) }
	// This job's coordinator died while it was sending the command.
	testkit.Must(bucket.Put(testkit.Context(t), fanout.Key{"job", "1"}, fixture("job-v1.json")))
	w.expect("Reply:@maintainer `/scenetest replay` may or may not")
	w.expectCommands(b, "")

	testkit.Must(bucket.Put(testkit.Context(t), fanout.Key{"status", channel}, fixture("status-v1.json")))
	w.SetClosed(true, time.Now()) // only a commit that was told of a run hears how it ended
	w.add(run("1", commitA, 1).Cancel())
	w.expect("State:error")
}
