//go:build unix && faults

package faults

// These are faults that users of similar systems have reported.

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestReconnectStorm(t *testing.T) {
	t.Parallel()
	const crowd = 2000
	r := startRig(t, rigOptions{})
	send := func(from, to int) {
		testkit.Post(t, r.channelURL(2, "storm", "/events"), testkit.Batch(testkit.Run("r", from, to)), r.bearer()...)
	}
	viewers := make([]*viewer, crowd)
	allHave := func(n int) func() bool {
		return func() bool { return !slices.ContainsFunc(viewers, func(v *viewer) bool { return v.count() < n }) }
	}
	send(0, 1)
	for i := range viewers {
		viewers[i] = &viewer{rig: r, channel: "storm", transport: "events"}
		go viewers[i].run(t.Context())
	}
	testkit.Eventually(t, "every viewer has joined", allHave(1))
	hints := map[time.Duration]bool{}
	for _, v := range viewers {
		hints[v.hint()] = true
	}
	if len(hints) < 100 {
		t.Errorf("%d viewers got only %d different retry hints", crowd, len(hints))
	}

	r.relays[0].kill()
	killed, sent, slowest := time.Now(), 1, time.Duration(0)
	testkit.Eventually(t, "every viewer has resumed", func() bool {
		began := time.Now()
		send(sent, sent+1)
		sent, slowest = sent+1, max(slowest, time.Since(began))
		time.Sleep(cadence)
		return allHave(2)()
	})
	t.Logf("%d viewers with %d different hints resumed within %.2f s; the slowest of %d posts meanwhile took %.2f s",
		crowd, len(hints), time.Since(killed).Seconds(), sent-1, slowest.Seconds())

	testkit.Eventually(t, "every viewer has everything", allHave(sent))
	h := History{Producers: [][]Batch{{{Run: "r", To: sent, Answer: Confirmed}}},
		Log: testkit.View(t, r.channelURL(2, "storm", "/ws"), r.bearer()...).Take(t, sent)}
	for _, v := range viewers {
		h.Viewers = append(h.Viewers, v.upTo(h.Log[sent-1]))
	}
	expectNone(t, Check(h))
}

func TestRelayIsAliveAfterALongOutage(t *testing.T) {
	t.Parallel()
	const clientDefaultTries = 60
	dir, address := t.TempDir(), testkit.SteadyAddress()
	startNATS := func() *testkit.Process {
		return testkit.Command(t, "relay", "nats", "--data", dir, "--listen", address)
	}
	_, url := testkit.Serve(t, t.TempDir(), "--nats", address)
	readiness := func() testkit.Reply { return testkit.Call(t, http.MethodGet, url+"/readyz", "") }
	node := startNATS()
	testkit.Eventually(t, "the relay is ready", func() bool { return readiness().Status == http.StatusOK })
	events := testkit.Run("r", 0, 3)
	viewers := []*testkit.Viewer{testkit.View(t, url+"/c/c/events"), testkit.View(t, url+"/c/c/ws")}
	testkit.Post(t, url+"/c/c/events", testkit.Batch(events[:1]))

	node.Kill()
	caller := newLinkAt(t, address, "")
	testkit.Eventually(t, "the relay says why it is not ready", func() bool {
		reply := readiness()
		return reply.Status == http.StatusServiceUnavailable && strings.Contains(reply.Body, "not connected to NATS")
	})
	if reply := testkit.Call(t, http.MethodGet, url+"/c/c/events", ""); reply.Status != http.StatusOK || !strings.Contains(reply.Body, "retry: ") {
		t.Errorf("EventSource would give up on %d %q", reply.Status, reply.Body)
	}
	if reply := testkit.Call(t, http.MethodPost, url+"/c/c/events", testkit.Batch(events[1:2])); reply.Status != http.StatusAccepted || !reply.Pending {
		t.Errorf("a post in the outage got %d %s", reply.Status, reply.Body)
	}
	testkit.Eventually(t, "the relay has tried more often than a default client", func() bool { return caller.accepted.Load() > clientDefaultTries+5 })
	caller.listener.Close()

	startNATS()
	testkit.Eventually(t, "the relay is ready again", func() bool { return readiness().Status == http.StatusOK })
	testkit.Post(t, url+"/c/c/events", testkit.Batch(events[2:]))
	for _, v := range viewers {
		v.Expect(t, testkit.Payloads(events)...)
	}
}

func TestReadersDoNotPileUpInTheStore(t *testing.T) {
	t.Parallel()
	const channels, readsEach = 1500, 2
	r, began := startRig(t, rigOptions{}), time.Now()
	events := testkit.Run("r", 0, 5)
	expect := func(v *testkit.Viewer) error {
		for _, want := range testkit.Payloads(events) {
			m, err := v.Read()
			for err == nil && m.Kind == "heartbeat" {
				m, err = v.Read()
			}
			if err != nil || m.Data != want {
				return fmt.Errorf("got %+v and %w, want %s", m, err, want)
			}
		}
		return nil
	}
	// A relay that is too busy asks a viewer to come back, which is no failure.
	open := func(relay int, channel string) (v *testkit.Viewer, err error) {
		for range 5 {
			if v, err = testkit.OpenViewer(testkit.HTTP, testkit.Request(t, http.MethodGet, r.channelURL(relay, channel, "/ws"), "", r.bearer()...)); err == nil {
				break
			}
			time.Sleep(time.Second)
		}
		return v, err
	}
	var group errgroup.Group
	group.SetLimit(32)
	for i := range channels {
		group.Go(func() error {
			name := fmt.Sprint("c", i)
			watcher, err := open(0, name)
			if err != nil {
				return err
			}
			t.Cleanup(watcher.Close)
			p := producer{url: r.channelURL(1, name, "/events"), token: r.token}
			if p.post(Batch{Run: "r", To: len(events)}) == Unanswered {
				return fmt.Errorf("%s took no events", name)
			}
			err = expect(watcher)
			for read := 0; read < readsEach && err == nil; read++ {
				var reader *testkit.Viewer
				if reader, err = open(1+read, name); err == nil {
					err = expect(reader)
					reader.Close()
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d channels are watched, and %d history reads took %.1f s", channels, channels*readsEach, time.Since(began).Seconds())
	if n := r.log().State.Consumers; n != 0 {
		t.Errorf("the log has %d consumers", n)
	}
}
