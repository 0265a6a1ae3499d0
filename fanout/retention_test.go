package fanout_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func (r *reader) expectRemoval(t *testing.T, run, reason string) {
	t.Helper()
	m := r.take(t, 1)[0]
	fact, _ := protocol.DecodeFact([]byte(m.Data))
	if removed, _ := fact.(protocol.Removed); removed.Run != run || removed.Reason != reason {
		t.Fatalf("got %q, want the removal of %s", m, run)
	}
}

func retain(t *testing.T, hub *fanout.Hub) {
	var wg sync.WaitGroup
	wg.Go(func() { hub.Retain(t.Context()) })
	t.Cleanup(wg.Wait)
}

func isStored(t *testing.T, hub *fanout.Hub, channel, run string) bool {
	return testkit.Must(hub.RunHead(testkit.Context(t), channel, run)) != nil
}

func TestADeletedRunLeavesEveryHubAndTheChainGoesOn(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	here, there := testkit.Hub(t, fanout.Options{URL: url}), testkit.Hub(t, fanout.Options{URL: url})
	live, stalled := watch(t, there, "c", fanout.From{}), watch(t, there, "c", fanout.From{})
	ofRun := watch(t, there, "c", fanout.From{Run: "leaky"})
	testkit.Store(t, here, "c", testkit.Run("kept", 0, 2))
	testkit.Store(t, here, "c", testkit.Run("leaky", 0, 2))
	leaked := live.expect(t, events("kept", 0, 2), events("leaky", 0, 2))[2] // and so it is in the other hub's memory
	ofRun.expect(t, events("leaky", 0, 2))

	if err := here.DeleteRun(testkit.Context(t), "c", "leaky"); err != nil {
		t.Fatal(err)
	}
	if err := there.DeleteRun(testkit.Context(t), "c", "leaky"); !errors.Is(err, fanout.ErrNoRun) {
		t.Fatalf("a second delete gave %v", err)
	}
	live.expectRemoval(t, "leaky", "deleted")
	ofRun.expectRemoval(t, "leaky", "deleted")
	fresh, resumed := watch(t, there, "c", fanout.From{}), watch(t, there, "c", fanout.From{Since: leaked.ID})
	fresh.expectRemoval(t, "leaky", "deleted")
	resumed.expect(t, reset)
	stalled.expect(t, events("kept", 0, 2), cut)
	stalled.expectRemoval(t, "leaky", "deleted")

	testkit.Store(t, there, "c", testkit.Run("next", 0, 2))
	for _, r := range []*reader{live, stalled, fresh} {
		r.expect(t, events("next", 0, 2))
	}
}

func TestADeletedRunIsOverwrittenOnDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	hub := testkit.Hub(t, fanout.Options{URL: testkit.NATSAt(t, dir, "127.0.0.1:0").URL()})
	onDisk := func() (found bool) {
		for _, file := range testkit.Must(filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "*", "msgs", "*"))) {
			data, _ := os.ReadFile(file)
			found = found || bytes.Contains(data, []byte("hunter2"))
		}
		return found
	}
	testkit.Store(t, hub, "c", testkit.Run("kept", 0, 2))
	testkit.Store(t, hub, "c", record(`{"type":"oops","timestamp":1,"runId":"leaky","password":"hunter2"}`, 0))
	if before, err := onDisk(), hub.DeleteRun(testkit.Context(t), "c", "leaky"); !before || err != nil || onDisk() {
		t.Fatalf("on disk before: %v, after: %v (%v)", before, onDisk(), err)
	}
}

func TestTheOldestWholeRunsGoWhenTheStoreIsLarge(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{Retention: fanout.Retention{MaxBytes: 50_000, ChannelBytes: 1 << 20}})
	for i := range 10 { // about 9 KB each
		testkit.Store(t, hub, fmt.Sprint("c", i%2), testkit.Run(fmt.Sprint("r", i), 0, 50))
		testkit.Store(t, hub, fmt.Sprint("c", i%2), testkit.Run(fmt.Sprint("r", i), 50, 100))
	}
	retain(t, hub)
	testkit.Eventually(t, "old runs are removed", func() bool { return !isStored(t, hub, "c0", "r4") })
	r := watch(t, hub, "c0", fanout.From{Since: fanout.SinceStart})
	r.expect(t, cut, events("r6", 0, 100), events("r8", 0, 100))
	r.expectRemoval(t, "r0", "size")
}

func TestABusyChannelPushesOutOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{Retention: fanout.Retention{ChannelBytes: 30_000}})
	retain(t, hub)
	testkit.Store(t, hub, "quiet", testkit.Run("old", 0, 100))
	for i := range 6 {
		testkit.Store(t, hub, "busy", testkit.Run(fmt.Sprint("r", i), 0, 100))
	}
	testkit.Eventually(t, "old runs are removed", func() bool { return !isStored(t, hub, "busy", "r2") })
	watch(t, hub, "busy", fanout.From{Run: "r3"}).expect(t, events("r3", 0, 100))
	expectLog(t, hub, "quiet", events("old", 0, 100))

	stored, err := testkit.Must(hub.Append("huge", testkit.Run("r", 0, 1000))).Wait(testkit.Context(t))
	if !errors.Is(err, fanout.ErrRunTooLarge) || !strings.Contains(err.Error(), "15 KiB") || stored < 100 {
		t.Fatalf("got %d, %v", stored, err)
	}
	expectLog(t, hub, "huge", events("r", 0, stored))
}

func TestAChannelThatAgedOutCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	hub, janitor := testkit.Hub(t, fanout.Options{URL: url}), testkit.Hub(t, fanout.Options{URL: url, Retention: fanout.Retention{MaxAge: 50 * time.Millisecond}})
	testkit.Store(t, hub, "c", testkit.Run("r", 0, 3))
	t.Run("ageing", func(t *testing.T) {
		retain(t, janitor)
		testkit.Eventually(t, "the channel is empty", func() bool { return testkit.Must(hub.Head(testkit.Context(t), "c")) == nil })
	})
	testkit.Store(t, hub, "c", testkit.Run("r", 0, 4))
	expectLog(t, hub, "c", events("r", 0, 4))
}
