package fanout_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestAResendIsStoredOnceInAnyBatchesThroughAnyHub(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), testkit.SteadyAddress()
	server := testkit.NATSAt(t, dir, address)
	first, second := testkit.Hub(t, fanout.Options{URL: address}), testkit.Hub(t, fanout.Options{URL: address})
	testkit.Store(t, first, "c", testkit.Run("r", 0, 10))
	testkit.Store(t, second, "c", testkit.Run("r", 5, 15))
	testkit.Store(t, first, "c", testkit.Run("r", 0, 12))
	var others []string
	for i := range 100 { // more runs than a writer keeps in mind
		testkit.Store(t, first, "c", testkit.Run(fmt.Sprint("other", i), 0, 1))
		others = append(others, testkit.Event(fmt.Sprint("other", i), 0))
	}
	_ = server.Close()
	testkit.NATSAt(t, dir, address)
	third := testkit.Hub(t, fanout.Options{URL: address})
	testkit.Store(t, third, "c", testkit.Run("r", 0, 20))
	testkit.Store(t, first, "c", testkit.Run("r", 0, 20))
	expectLog(t, third, "c", events("r", 0, 15), others, events("r", 15, 20))
}

func TestALostAcknowledgementDoesNotRepeatUnnumberedEvents(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	var acks atomic.Int32
	hub := testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(_ string, body []byte) bool { return isAck(body) && acks.Add(1) <= 2 })})
	event := testkit.Event("r", 1)
	for range 3 {
		testkit.Store(t, hub, "c", record(event, protocol.NoSeq))
	}
	if acks.Load() < 3 {
		t.Fatal("no acknowledgement was lost")
	}
	expectLog(t, hub, "c", []string{event, event, event})
}

func TestEventsWithoutARunIDAreNeverDuplicates(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	for name, id := range map[string]string{"cli-0.15.0.batches.jsonl": "1798894000810", "swarm.batches.jsonl": "1798893835194"} {
		records := testkit.Recorded(name)
		for range 2 {
			testkit.Store(t, hub, name, records[:10])
			testkit.Store(t, hub, name, testkit.Run("named", 0, 1))
			testkit.Store(t, hub, name, records[10:])
		}
		for _, run := range []string{id, id + "~2"} {
			r := watch(t, hub, name, fanout.From{Run: run})
			for _, m := range r.take(t, len(records)) {
				if event, err := protocol.DecodeEvent([]byte(m.Data)); err != nil || event.Meta().RunID != id {
					t.Fatalf("%s: %s: %v", name, m.Data, err)
				}
			}
			r.expectNoMore(t)
		}
	}
}

func TestAnotherStartUnderAUsedIDIsANewRun(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	first, second := testkit.Hub(t, fanout.Options{URL: url}), testkit.Hub(t, fanout.Options{URL: url})
	start := `{"type":"run:start","timestamp":2000,"runId":"r","sceneCount":1}`
	testkit.Store(t, first, "c", slices.Concat(testkit.Run("r", 0, 3), record(start, 0), testkit.Run("r", 1, 2)))
	testkit.Store(t, second, "c", slices.Concat(record(start, 0), testkit.Run("r", 1, 3)))
	expectLog(t, first, "c", events("r", 0, 3), one(start), events("r", 1, 3))
	watch(t, first, "c", fanout.From{}).expect(t, one(start), events("r", 1, 3))
	watch(t, first, "c", fanout.From{Run: "r~2"}).expect(t, one(start), events("r", 1, 3))
}

func TestRunsUnderOneIDStayApartWhateverIsRemoved(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	start := `{"type":"run:start","timestamp":2000,"runId":"r","sceneCount":1}`
	for _, removed := range []string{"r", "r~2"} {
		channel := "without " + removed
		testkit.Store(t, hub, channel, slices.Concat(testkit.Run("r", 0, 9), record(start, 0), testkit.Run("r", 1, 2)))
		if err := hub.DeleteRun(testkit.Context(t), channel, removed); err != nil {
			t.Fatal(err)
		}
		testkit.Store(t, hub, channel, slices.Concat(record(start, 0), testkit.Run("r", 1, 3)))
		expectRun(t, hub, channel, "r~2", one(start), events("r", 1, 3))
	}

	// A producer's own id may look like one of ours.
	testkit.Store(t, hub, "first", slices.Concat(testkit.Run("r~2", 0, 4), testkit.Run("r", 0, 2), record(start, 0), testkit.Run("r", 1, 3)))
	expectRun(t, hub, "first", "r~2", events("r~2", 0, 4))
	expectRun(t, hub, "first", "r~3", one(start), events("r", 1, 3))
	testkit.Store(t, hub, "last", slices.Concat(testkit.Run("r", 0, 2), record(start, 0), testkit.Run("r~2", 0, 4), testkit.Run("r", 1, 3)))
	expectRun(t, hub, "last", "r~2", one(start), events("r", 1, 3))
	expectRun(t, hub, "last", "r~2~2", events("r~2", 0, 4))
}

func TestGapsAreShownAndSoIsTheirFilling(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	for _, span := range [][2]int{{0, 2}, {6, 7}, {2, 4}, {4, 8}} {
		testkit.Store(t, hub, "c", testkit.Run("r", span[0], span[1]))
	}
	expectLog(t, hub, "c", events("r", 0, 2),
		one(`{"type":"relay:gap","timestamp":1006,"runId":"r","from":2,"to":5,"missing":4}`), events("r", 6, 7),
		events("r", 2, 4), one(`{"type":"relay:gap","timestamp":1003,"runId":"r","missing":2}`),
		events("r", 4, 6), one(`{"type":"relay:gap","timestamp":1005,"runId":"r","missing":0}`), events("r", 7, 8))

	// Numbers count per process, so a second run of one process does not start at 0.
	testkit.Store(t, hub, "second", slices.Concat(record(testkit.Event("r", 0), 40), testkit.Run("r", 41, 43)))
	expectLog(t, hub, "second", events("r", 0, 1), events("r", 41, 43))
}

func TestAPlainSubscriberSeesEachEnvelopeOnItsRunsSubject(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	hub, nc := testkit.Hub(t, fanout.Options{URL: url}), testkit.Connect(t, url)
	sub := testkit.Must(nc.SubscribeSync("scenetest.events.>"))
	_ = nc.Flush()
	testkit.Store(t, hub, "acme:shop 1.*", slices.Concat(testkit.Run("r1", 0, 2), testkit.Run("é>", 0, 1)))
	for _, want := range [][2]string{{"r1", strings.Join(events("r1", 0, 2), "\n")}, {"=C3=A9=3E", testkit.Event("é>", 0)}} {
		msg := testkit.Must(sub.NextMsg(testkit.Patience))
		if msg.Subject != "scenetest.events.acme=3Ashop=201=2E=2A."+want[0] || string(msg.Data) != want[1]+"\n" {
			t.Fatalf("got %s: %s", msg.Subject, msg.Data)
		}
	}
}

func TestTheLargestEventsAndNamesFit(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	channel, run := strings.Repeat("é", protocol.MaxChannelBytes/2), strings.Repeat("*", protocol.MaxRunIDBytes)
	var records []protocol.Record
	for _, size := range []int{383 << 10, protocol.MaxEventBytes, protocol.MaxEventBytes} {
		event := fmt.Sprintf(`{"type":"a","timestamp":1,"runId":%q,"x":"`, run)
		records = append(records, record(event+strings.Repeat("x", size-len(event)-2)+`"}`, protocol.NoSeq)...)
	}
	testkit.Store(t, hub, channel, records)
	watch(t, hub, channel, fanout.From{Run: run}).expect(t, testkit.Payloads(records))
}

func TestTheQueueOutlastsAnOutageInOrderAndIsBounded(t *testing.T) {
	t.Parallel()
	address := testkit.SteadyAddress()
	hub := testkit.Must(fanout.Open(fanout.Options{URL: address, Logger: testkit.Quiet}))
	t.Cleanup(func() { _ = hub.Close(t.Context()) })
	var last *fanout.Receipt
	for i := range 50 {
		last = testkit.Must(hub.Append("c", testkit.Run("r", i, i+1)))
	}
	big := slices.Repeat(record(`{"type":"a","timestamp":1,"runId":"r","x":"`+strings.Repeat("x", 500<<10)+`"}`, 0), 100)
	testkit.Must(hub.Append("hog", big))
	if _, err := hub.Append("hog", big); !errors.Is(err, fanout.ErrQueueFull) || !strings.Contains(err.Error(), "64 MiB") {
		t.Fatalf("got %v", err)
	}
	testkit.Must(hub.Append("bystander", testkit.Run("r", 0, 1)))
	if hub.Ready() == nil {
		t.Fatal("ready with no NATS")
	}
	testkit.NATSAt(t, t.TempDir(), address)
	testkit.Must(last.Wait(testkit.Context(t)))
	expectLog(t, hub, "c", events("r", 0, 50))
}

func TestCloseSaysWhatItCouldNotStore(t *testing.T) {
	t.Parallel()
	hub := testkit.Must(fanout.Open(fanout.Options{URL: testkit.SteadyAddress(), Logger: testkit.Quiet}))
	receipt := testkit.Must(hub.Append("c", testkit.Run("r", 0, 1)))
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if hub.Close(over) == nil {
		t.Error("Close reported no loss")
	}
	if stored, err := receipt.Wait(testkit.Context(t)); stored != 0 || !errors.Is(err, fanout.ErrClosed) {
		t.Errorf("got %d, %v", stored, err)
	}
}

func TestFollowSeesEveryChannelOnceThoughLiveMessagesAreLost(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	writer, n := testkit.Hub(t, fanout.Options{URL: url}), 0
	follower := testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(subject string, _ []byte) bool { n++; return isLive(subject) && n%3 == 0 })})
	testkit.Store(t, writer, "c0", testkit.Run("r", 0, 1))
	done, next := errors.New("done"), 0
	err := follower.Follow(testkit.Context(t), 0, func(e *fanout.Envelope) error {
		if e.Channel != fmt.Sprint("c", next) {
			return fmt.Errorf("got %s as number %d", e.Channel, next)
		}
		if next++; next == 40 {
			return done
		}
		for i := 1; next == 1 && i < 40; i++ {
			testkit.Store(t, writer, fmt.Sprint("c", i), testkit.Run("r", 0, 1))
		}
		return nil
	}, nil)
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
}
