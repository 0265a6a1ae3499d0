package coordinator_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/coordinator"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// A store is a NATS server and a hub that appends to it and reads its KV.
type store struct {
	*testing.T
	url string
	hub *fanout.Hub
}

func newStore(t *testing.T) store {
	t.Parallel()
	url := testkit.NATS(t).URL()
	return store{t, url, testkit.Hub(t, fanout.Options{URL: url})}
}

type replica struct {
	stop    func()
	board   *board.Board
	metrics *prometheus.Registry
}

func (s store) start(o coordinator.Options) replica {
	hub, metrics := testkit.Hub(s, fanout.Options{URL: s.url}), prometheus.NewRegistry()
	b := board.New(hub, testkit.Quiet)
	c := testkit.Must(coordinator.New(hub, b, testkit.Quiet, metrics, o))
	ctx, cancel := context.WithCancel(s.Context())
	var tasks sync.WaitGroup
	tasks.Go(func() { b.Run(ctx) })
	tasks.Go(func() { c.Run(ctx) })
	stop := func() { cancel(); tasks.Wait() }
	s.Cleanup(stop)
	testkit.Eventually(s, "the coordinator is ready", func() bool { return c.Ready() == nil })
	return replica{stop, b, metrics}
}

func (r replica) metric(name string) (sum float64) {
	for _, family := range testkit.Must(r.metrics.Gather()) {
		for _, m := range family.GetMetric() {
			if family.GetName() == "scenerelay_coordinator_"+name {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func (s store) add(channel string, script *testkit.Script) {
	testkit.Store(s, s.hub, channel, script.Take())
}

// records returns all that KV holds, by "channel/run".
func (s store) records() map[string]*board.Record {
	records := map[string]*board.Record{}
	for _, e := range testkit.Must(board.Bucket(s.hub).List(testkit.Context(s), nil)) {
		records[strings.Join(e.Key, "/")], _ = board.Open(e)
	}
	return records
}

// await waits until KV has a run with the given status, or with "gone" lacks it.
func (s store) await(key string, want runstate.Status) (r *board.Record) {
	s.Helper()
	testkit.Eventually(s, fmt.Sprint(key, " is ", want), func() bool {
		switch r = s.records()[key]; {
		case r == nil:
			return want == "gone"
		case r.Silent:
			return want == runstate.Abandoned
		}
		return want == r.Status
	})
	return r
}

func (s store) deleteBucket() {
	if err := testkit.Must(jetstream.New(testkit.Connect(s, s.url))).DeleteKeyValue(testkit.Context(s), "scenetest_runs"); err != nil {
		s.Fatal(err)
	}
}

func (s store) own(channel, claim string) *fanout.Ownership {
	o := testkit.Must(s.hub.Own(testkit.Context(s), channel, protocol.Claim{ID: claim}, nil))
	s.Cleanup(o.Close)
	return o
}

var recordings = map[string]string{
	"plain.batches.jsonl": "failed 100 3", "plain.dev-events.jsonl": "failed 100 3",
	"cli-0.15.0.batches.jsonl": "failed 100 3", "cli-0.15.0.dev-events.jsonl": "failed 100 3",
	"team.batches.jsonl": "passed 100 0", "steered.batches.jsonl": "cancelled 40 1", "stale-stop.batches.jsonl": "cancelled 0 0",
	"sigterm.batches.jsonl": "failed 100 8", "sigkill.batches.jsonl": "abandoned 20 0",
	"swarm.batches.jsonl": "abandoned 0 0", "swarm-auto.batches.jsonl": "failed 100 1",
}

func TestEveryRecordingGetsItsVerdictLiveAndRebuilt(t *testing.T) {
	s, o := newStore(t), coordinator.Options{AbandonAfter: 500 * time.Millisecond}
	replicas := []replica{s.start(o), s.start(o)}
	for i, name := range testkit.Recordings() {
		for n, events := range slices.Collect(slices.Chunk(testkit.Recorded(name), 7)) {
			if testkit.Store(t, s.hub, name, events); i%3 == 0 && n == 3 { // a restart in mid-run
				replicas[i%2].stop()
				replicas[i%2] = s.start(o)
			}
		}
	}
	// A record can have its last status too early, as "abandoned" while the test was slow to send.
	settled := func(b *board.Board) (records map[string]*board.Record) {
		log := testkit.Must(s.hub.Inventory(testkit.Context(t), ""))
		for id := range log.Envelopes {
			testkit.Eventually(t, id.Channel+" is "+recordings[id.Channel], func() bool {
				tile := b.Tile(id.Channel)
				return tile.Runs == 1 && tile.Run.Record.Covers(log, id) && fmt.Sprint(tile.Status, " ", tile.Pct, tile.Failing) == recordings[id.Channel]
			})
		}
		if records = s.records(); len(records) != len(recordings) {
			t.Fatalf("KV has %d records", len(records))
		}
		return records
	}
	live := settled(replicas[0].board)

	replicas[0].stop()
	replicas[1].stop()
	s.deleteBucket()
	for key, rebuilt := range settled(s.start(o).board) {
		if !reflect.DeepEqual(rebuilt, live[key]) {
			t.Errorf("%s was %+v\nand is rebuilt as %+v", key, live[key], rebuilt)
		}
	}
}

func TestProgressIsStoredAtMostEveryTwoSecondsAndTheVerdictAtOnce(t *testing.T) {
	s := newStore(t)
	s.start(coordinator.Options{})
	s.start(coordinator.Options{})
	writes := make(chan fanout.Entry, 1000)
	watching := make(chan struct{})
	var seen uint64
	go board.Bucket(s.hub).Watch(t.Context(), func(e fanout.Entry) {
		if e.Revision > seen { // a watch may repeat an entry
			seen = e.Revision
			writes <- e
		}
	}, sync.OnceFunc(func() { close(watching) }))
	<-watching
	script := testkit.NewScript("r", 1000)
	for i := 0; len(writes) < 3; i++ {
		s.add("c", script.Pass(fmt.Sprint(i)))
		time.Sleep(20 * time.Millisecond) // the producer's pace
	}
	var last time.Time
	for range 3 {
		e := <-writes
		if gap := e.Time.Sub(last); gap < 2*time.Second {
			t.Errorf("a write came %v after the one before", gap)
		}
		last = e.Time
	}
	// A verdict that waited for its interval could never be this quick; a busy machine only takes more tries.
	tries := 0
	testkit.Eventually(t, "a verdict follows its run's first write within the interval", func() bool {
		tries++
		run := fmt.Sprint("quick ", tries)
		script, began := testkit.NewScript(run, 1), time.Now()
		s.add("c", script)
		s.await("c/"+run, runstate.Running)
		s.add("c", script.End())
		s.await("c/"+run, runstate.Passed)
		return time.Since(began) < 2*time.Second
	})
}

func TestEventsThatChangeNothingAreNotWritten(t *testing.T) {
	s := newStore(t)
	s.start(coordinator.Options{})
	testkit.Store(t, s.hub, "quiet", testkit.Run("r", 0, 1))
	s.await("quiet/r", runstate.Running)
	testkit.Store(t, s.hub, "quiet", testkit.Run("r", 1, 50))
	// Another run's progress shows that the interval has passed.
	clock := testkit.NewScript("r", 1)
	s.add("clock", clock)
	s.await("clock/r", runstate.Running)
	s.add("clock", clock.Pause())
	s.await("clock/r", runstate.Paused)
	if s.records()["quiet/r"].Envelopes != 1 {
		t.Errorf("KV has %+v", s.records()["quiet/r"])
	}
}

func TestSilenceAbandonsARunUnlessItIsPausedOnAConnectedBox(t *testing.T) {
	s, o := newStore(t), coordinator.Options{AbandonAfter: time.Second}
	first := s.start(coordinator.Options{})
	on := func(claim string) *testkit.Script {
		return testkit.NewScript("r", 2).Launch(protocol.Launch{Claim: claim}).Pass("a")
	}
	held := s.own("held", "A")
	s.own("hung", "B")
	s.own("replaced", "D")
	silent := on("")
	s.add("held", on("A").Pause())
	s.add("hung", on("B"))
	s.add("replaced", on("C").Pause())
	s.add("silent", silent)
	s.await("silent/r", runstate.Running)
	first.stop()

	second := s.start(o)
	for _, channel := range []string{"hung", "replaced", "silent"} {
		s.await(channel+"/r", runstate.Abandoned)
	}
	s.await("held/r", runstate.Paused)

	second.stop()
	s.start(o)
	if !s.records()["silent/r"].Silent || !s.records()["replaced/r"].Silent {
		t.Error("a restart revived a run")
	}
	s.add("silent", silent.Pass("b").End())
	s.await("silent/r", runstate.Passed)
	held.Close()
	s.await("held/r", runstate.Abandoned)
	s.own("held", "A")
	s.await("held/r", runstate.Paused)
}

func TestACommandThatDiedAbandonsItsRunUntilLateEventsCome(t *testing.T) {
	s := newStore(t)
	s.start(coordinator.Options{AbandonAfter: time.Hour})
	script := testkit.NewScript("r", 2)
	s.add("c", script.Add(protocol.Exit{Header: script.Next(), Status: 137}))
	if r := s.await("c/r", runstate.Abandoned); !strings.Contains(r.Died, "137") {
		t.Errorf("got %+v", r)
	}
	s.add("c", script.Pass("a"))
	s.await("c/r", runstate.Running)
}

func TestARemovedRunLeavesKVAndMemory(t *testing.T) {
	s := newStore(t)
	c := s.start(coordinator.Options{})
	remove := func(run string) {
		if err := s.hub.DeleteRun(testkit.Context(t), "c", run); err != nil {
			t.Fatal(err)
		}
	}
	s.add("c", testkit.NewScript("live", 1))
	testkit.Eventually(t, "the run is in memory", func() bool { return c.metric("live_runs") == 1 && c.board.Tile("c").Runs == 1 })
	remove("live")
	s.await("c/live", "gone")
	testkit.Eventually(t, "the run has left memory", func() bool { return c.metric("live_runs") == 0 && c.board.Tile("c").Runs == 0 })

	for _, run := range []string{"while away", "reused", "expired"} {
		s.add("c", testkit.NewScript(run, 1).Fail("a").End())
		s.await("c/"+run, runstate.Failed)
	}
	c.stop()
	remove("while away")
	remove("reused")
	s.add("c", testkit.NewScript("reused", 1).Pass("a").End())
	c = s.start(coordinator.Options{})
	s.await("c/while away", "gone")
	s.await("c/reused", runstate.Passed)

	go testkit.Hub(t, fanout.Options{URL: s.url, Retention: fanout.Retention{MaxAge: time.Second}}).Retain(t.Context())
	testkit.Eventually(t, "every run has expired", func() bool { return len(s.records()) == 0 && c.board.Tile("c").Runs == 0 })
}

func TestDamagedStateIsMadeAgain(t *testing.T) {
	s := newStore(t)
	c := s.start(coordinator.Options{})
	s.add("c", testkit.NewScript("garbled", 1).Fail("a").End())
	s.add("c", testkit.NewScript("wrong", 1).Fail("a").End())
	s.await("c/garbled", runstate.Failed)
	wrong := s.await("c/wrong", runstate.Failed)
	c.stop()
	wrong.Status = runstate.Passed
	testkit.Must(board.Bucket(s.hub).Put(testkit.Context(t), fanout.Key{"c", "garbled"}, []byte("{")))
	testkit.Must(board.Bucket(s.hub).Put(testkit.Context(t), fanout.Key{"c", "wrong"}, testkit.Must(wrong.Encode())))
	s.start(coordinator.Options{})
	s.await("c/garbled", runstate.Failed)
	s.start(coordinator.Options{Rebuild: true})
	s.await("c/wrong", runstate.Failed)
}

func TestABucketThatIsDeletedUnderARunningCoordinatorIsRebuilt(t *testing.T) {
	s := newStore(t)
	c := s.start(coordinator.Options{})
	s.add("c", testkit.NewScript("r", 1).Fail("a").End())
	testkit.Eventually(t, "the tile shows", func() bool { return c.board.Tile("c").Runs == 1 })
	s.deleteBucket()
	s.await("c/r", runstate.Failed)
}

func TestTheCoordinatorFollowsAStoreThatWasWiped(t *testing.T) {
	t.Parallel()
	address := testkit.SteadyAddress()
	server := testkit.NATSAt(t, t.TempDir(), address)
	s := store{t, server.URL(), testkit.Hub(t, fanout.Options{URL: server.URL()})}
	c := s.start(coordinator.Options{})
	s.add("old", testkit.NewScript("r", 1).Fail("a").End())
	s.add("c", testkit.NewScript("r", 1).Fail("a").End())
	s.await("c/r", runstate.Failed)
	if err := server.Close(); err != nil {
		t.Fatal(err)
	}
	testkit.NATSAt(t, t.TempDir(), address)
	s.add("c", testkit.NewScript("r", 1).Pass("a").End())
	testkit.Eventually(t, "the tiles are the new store's", func() bool {
		return c.board.Tile("c").Status == runstate.Passed && c.board.Tile("old").Runs == 0
	})
}
