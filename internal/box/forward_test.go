//go:build unix

package box_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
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

func withoutFacts(events []string) []string {
	return slices.DeleteFunc(events, func(e string) bool {
		typ := protocol.TypeOf([]byte(e))
		return typ == protocol.TypeLaunch || typ == protocol.TypeExit
	})
}

func TestEveryRecordingIsStoredAsItWouldBeWithNoBox(t *testing.T) {
	eachLink(t, func(t *testing.T, s site) {
		for _, name := range testkit.Recordings() {
			b := startBox(t, box.Options{Link: s.link(), Channel: name})
			l := b.out.Launch(t, 1)
			for i, body := range testkit.RecordedBodies(name) {
				testkit.Post(t, l.URL, body)
				if i == 2 && name == "cli-0.15.0.batches.jsonl" {
					s.line.Cut()
				}
			}
			b.Exit(0)
			b.expectExit(t, 0)
			testkit.Store(t, s.Hub, "direct "+name, testkit.Recorded(name))
			if got, want := withoutFacts(stored(t, s.Hub, name)), stored(t, s.Hub, "direct "+name); !slices.Equal(got, want) {
				t.Errorf("%s: the log holds\n%s\nwant\n%s", name, types(got), types(want))
			}
		}
	})
}

func TestAProducersRepeatsAndGapsSurviveTheBox(t *testing.T) {
	s := oneRelay(t)
	b := startBox(t, box.Options{Link: s.link()})
	l := b.out.Launch(t, 1)
	for _, body := range []string{testkit.Batch(testkit.Run("r", 0, 2)), testkit.Event("r", 100), testkit.Event("r", 100),
		testkit.Batch(testkit.Run("r", 0, 3)), testkit.Batch(testkit.Run("r", 5, 6))} {
		testkit.Post(t, l.URL, body)
	}
	b.Exit(0)
	b.expectExit(t, 0)
	events := stored(t, s.Hub, "c")
	if got := types(events); got != "run:start relay:launch assertion assertion assertion assertion relay:gap assertion relay:exit" {
		t.Fatalf("the log holds %s", got)
	}
	if gap := factAt[protocol.Gap](events, 6); gap.Missing != 2 {
		t.Errorf("the gap is %+v", gap)
	}
}

func TestWhatIsLeftIsReportedAndSentByTheNextBoxOfItsChannel(t *testing.T) {
	s, data := oneRelay(t), t.TempDir()
	nowhere := testkit.NewLine(t, s.URL)
	nowhere.Freeze(true)
	start := func(channel, run string) *rig {
		b := startBox(t, box.Options{Link: socket(nowhere.URL), Channel: channel, Data: data, Drain: time.Millisecond})
		testkit.Post(t, b.out.Launch(t, 1).URL, testkit.Event(run, 0))
		return b
	}
	first, other, living := start("c", "r"), start("other", "o"), start("c", "living")
	for _, b := range []*rig{first, other} {
		b.Exit(2)
		b.expectExit(t, 2)
		b.log.Await(t, "next box.* events=3")
	}
	// The next box goes on with the run, with an event that has no number.
	next := startBox(t, box.Options{Link: s.link(), Data: data})
	testkit.Post(t, next.out.Launch(t, 1).URL, testkit.RunEnd("r"))
	next.Exit(0)
	next.expectExit(t, 0)
	if got := types(stored(t, s.Hub, "c")); got != "run:start relay:launch relay:exit run:end relay:launch" {
		t.Errorf("the log holds %s", got)
	}
	if got := stored(t, s.Hub, "other"); len(got) != 0 {
		t.Errorf("another channel's spool was sent: %s", got)
	}
	living.Exit(0)
	living.expectExit(t, 0)
	if left := testkit.Must(filepath.Glob(filepath.Join(data, "spool", "*", "events.jsonl"))); len(left) != 2 {
		t.Errorf("the spools are %q, want those of two boxes", left)
	}
}

func TestSpoolOfFormat1IsSentPastItsDamage(t *testing.T) {
	s, data := oneRelay(t), t.TempDir()
	testkit.Must(0, os.CopyFS(data, os.DirFS("testdata/v1")))
	testkit.Store(t, s.Hub, "c", testkit.Run("r", 0, 1))
	b := startBox(t, box.Options{Link: s.link(), Data: data}, "exit 0")
	b.expectExit(t, 0)
	b.log.Await(t, "(?s)has format 2.*damaged line")
	if got, want := stored(t, s.Hub, "c"), testkit.Payloads(testkit.Run("r", 0, 3)); !slices.Equal(got, want) {
		t.Errorf("the log holds %q", got)
	}
	if left := testkit.Must(filepath.Glob(filepath.Join(data, "spool", "*", "events.jsonl"))); len(left) != 1 {
		t.Errorf("the spools are %q, want only the one of a later format", left)
	}
}

func TestRefusedEventsDoNotBlockTheRest(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{Hub: testkit.Hub(t, fanout.Options{Retention: fanout.Retention{ChannelBytes: 4000}})})
	b := startBox(t, box.Options{Link: socket(r.URL)})
	l := b.out.Launch(t, 1)
	mixed := fmt.Sprintf(`{"events":[%s,{"type":7},%s]}`, testkit.Event("big", 0), testkit.Event("big", 1))
	if reply := testkit.Call(t, http.MethodPost, l.URL, mixed); reply.Status != http.StatusUnprocessableEntity {
		t.Errorf("a batch with a bad event gave %d", reply.Status)
	}
	testkit.View(t, r.URL+"/c/c/events").Until(t, "check 1")          // or it could share a frame with the next
	testkit.Post(t, l.URL, testkit.Batch(testkit.Run("big", 2, 100))) // more than a run may hold
	testkit.Post(t, l.URL, testkit.Batch(testkit.Run("next", 0, 2)))
	b.Exit(0)
	b.expectExit(t, 0)
	b.log.Await(t, "refused events.*too large")
	if events := stored(t, r.Hub, "c"); !slices.Contains(events, testkit.Event("big", 1)) || !slices.Contains(events, testkit.Event("next", 1)) {
		t.Errorf("the log holds %s", types(events))
	}
}

func TestBoxWithTheWrongTokenRunsItsScenesAndSaysSo(t *testing.T) {
	t.Parallel()
	secret, data := testkit.SecretFile(t), t.TempDir()
	r := testkit.StartRelay(t, relay.NodeOptions{SecretFile: secret})
	with := func(scopes string) box.Options {
		return box.Options{Data: data, Link: box.Socket(testkit.Must(client.New(r.URL, testkit.Token(secret, "c", scopes))))}
	}
	b := startBox(t, with("view"), "exit 4")
	b.expectExit(t, 4) // with no wait for the spool
	b.log.Await(t, `does not admit.*lacks the scope`)

	b = startBox(t, with("publish"), "exit 0")
	b.expectExit(t, 0)
	b.log.Await(t, `claim was refused.*lacks the scope`)
	if got := types(stored(t, r.Hub, "c")); got != "relay:launch relay:exit" {
		t.Errorf("the log holds %s", got)
	}
}

func TestBoxLeavesAFrozenRelayForTheNext(t *testing.T) {
	s := oneRelay(t)
	line := testkit.NewLine(t, s.URL)
	l := startBox(t, box.Options{Link: socket(line.URL + "," + s.URL)}).run(t, 1, "r")
	s.awaitOwner(t, "")
	line.Freeze(true)
	testkit.Post(t, l.URL, testkit.Event("r", 1))
	testkit.View(t, s.URL+"/c/c/events").Until(t, "check 1")
	s.expect(t, "pause", "", handled)
	if got := strings.Count(l.Commands(), "\n"); got != 1 {
		t.Errorf("the command file has %d lines", got)
	}
}

func TestBoxThatStartsDuringAnOutageOfNATSCatchesUp(t *testing.T) {
	t.Parallel()
	address := testkit.SteadyAddress()
	hub := testkit.Must(fanout.Open(fanout.Options{URL: address, Logger: testkit.Quiet}))
	t.Cleanup(func() { _ = hub.Close(t.Context()) })
	b := startBox(t, box.Options{Link: box.NATS(hub)})
	b.run(t, 1, "r")
	b.log.Await(t, "no connection")
	s := site{Relay: testkit.StartRelay(t, relay.NodeOptions{Hub: testkit.Hub(t, fanout.Options{URL: testkit.NATSAt(t, t.TempDir(), address).URL()})})}
	testkit.View(t, s.URL+"/c/c/events").Until(t, "run:start")
	s.awaitOwner(t, "")
	s.expect(t, "pause", "", handled)
}
