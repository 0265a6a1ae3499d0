//go:build unix

package box_test

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/box"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// A rig is a box in this process, on the channel "c", that runs a puppet.
type rig struct {
	*testkit.Puppet
	out, log testkit.Output
	signals  chan os.Signal
	exited   chan struct{}
	status   int
}

func startBox(t testing.TB, o box.Options, prelude ...string) *rig {
	t.Helper()
	r := &rig{Puppet: testkit.NewPuppet(t, strings.Join(prelude, "\n")), signals: make(chan os.Signal), exited: make(chan struct{})}
	o.Channel, o.Data, o.Scenes = cmp.Or(o.Channel, "c"), cmp.Or(o.Data, t.TempDir()), cmp.Or(o.Scenes, "scenetest/scenes")
	o.Command, o.Env, o.Stdin, o.Stdout, o.Signals = r.Command, os.Environ(), r.Stdin, &r.out, r.signals
	o.Grace, o.Drain = cmp.Or(o.Grace, time.Hour), cmp.Or(o.Drain, time.Hour)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.NewTextHandler(&r.log, nil)))
	go func() {
		defer close(r.exited)
		r.status = testkit.Must(box.Run(o))
	}()
	t.Cleanup(func() {
		for {
			select {
			case r.signals <- os.Kill:
			case <-r.exited:
				if t.Failed() {
					t.Logf("the box logged:\n%s", r.log.String())
				}
				return
			}
		}
	})
	return r
}

// run waits for the nth launch, and starts a run in it.
func (r *rig) run(t testing.TB, n int, id string) testkit.Launch {
	t.Helper()
	l := r.out.Launch(t, n)
	testkit.Post(t, l.URL, testkit.Batch(testkit.Run(id, 0, 1)))
	return l
}

func (r *rig) expectExit(t testing.TB, want int) {
	t.Helper()
	select {
	case <-r.exited:
	case <-time.After(testkit.Patience):
		t.Fatal("the box did not exit")
	}
	if r.status != want {
		t.Errorf("the box exited %d, want %d", r.status, want)
	}
}

func socket(urls string) box.Link { return box.Socket(testkit.Must(client.New(urls, ""))) }

// A site is a relay for viewers and senders, and a way in for boxes that is not that relay.
type site struct {
	*testkit.Relay
	// line is what boxes' connections pass through.
	line *testkit.Line
	link func() box.Link
}

func eachLink(t *testing.T, test func(*testing.T, site)) {
	t.Parallel()
	for _, kind := range []string{"socket", "nats"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			nats := testkit.NATS(t).URL()
			node := func() *testkit.Relay {
				return testkit.StartRelay(t, relay.NodeOptions{Hub: testkit.Hub(t, fanout.Options{URL: nats})})
			}
			s := site{Relay: node()}
			if kind == "socket" {
				s.line = testkit.NewLine(t, node().URL)
				s.link = func() box.Link { return socket(s.line.URL) }
			} else {
				s.line = testkit.NewLine(t, nats)
				s.link = func() box.Link { return box.NATS(testkit.Hub(t, fanout.Options{URL: s.line.URL})) }
			}
			test(t, s)
		})
	}
}

func oneRelay(t *testing.T) site {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	return site{Relay: r, link: func() box.Link { return socket(r.URL) }}
}

func (s site) awaitOwner(t testing.TB, name string) {
	t.Helper()
	testkit.Eventually(t, "the box owns the channel", func() bool {
		o, _ := s.Hub.Owner(t.Context(), "c")
		return o.Connected && o.Name == name
	})
}

// expect posts to one of the channel's doors, and checks that the answer contains want.
func (s site) expect(t testing.TB, door, body, want string) {
	t.Helper()
	if reply := testkit.Call(t, http.MethodPost, s.URL+"/c/c/"+door, body); reply.Status != http.StatusOK || !strings.Contains(reply.Body, want) {
		t.Fatalf("/%s %s answered %d %s, want %s", door, body, reply.Status, reply.Body, want)
	}
}

// stored returns a channel's whole log.
func stored(t testing.TB, hub *fanout.Hub, channel string) (events []string) {
	t.Helper()
	err := hub.Follow(testkit.Context(t), 0, func(e *fanout.Envelope) error {
		for event := range e.Events() {
			if e.Channel == channel {
				events = append(events, string(event))
			}
		}
		return nil
	}, func() error { return io.EOF })
	if errors.Is(err, fanout.ErrDisturbed) {
		return stored(t, hub, channel)
	} else if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return events
}

func types(events []string) string {
	names := make([]string, len(events))
	for i, event := range events {
		names[i] = protocol.TypeOf([]byte(event))
	}
	return strings.Join(names, " ")
}

func factAt[T protocol.Event](events []string, i int) T {
	return testkit.Must(protocol.DecodeFact([]byte(events[i]))).(T)
}
