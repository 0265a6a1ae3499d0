package fanout_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

func TestAHubInAClusterKeepsThreeCopiesAndOutlivesEachNode(t *testing.T) {
	t.Parallel()
	c := testkit.PlanCluster(t, "")
	c.Start(t, 0, 1, 2)
	hub, ctx := testkit.Hub(t, fanout.Options{URL: c.URL()}), testkit.Context(t)
	testkit.Must(hub.Bucket("b").Put(ctx, fanout.Key{"k"}, []byte("v")))
	js := testkit.Must(jetstream.New(testkit.Connect(t, c.URL())))
	for _, name := range []string{"SCENETEST", "KV_scenetest_b"} {
		if n := testkit.Must(js.Stream(ctx, name)).CachedInfo().Config.Replicas; n != 3 {
			t.Errorf("%s has %d replicas", name, n)
		}
	}
	viewer := watch(t, hub, "c", fanout.From{})
	for i := range c.Nodes {
		c.AwaitReady(t)
		if err := c.Nodes[i].Close(); err != nil {
			t.Fatal(err)
		}
		testkit.Store(t, hub, "c", testkit.Run("r", i, i+1))
		viewer.expect(t, events("r", i, i+1))
		c.Start(t, i)
	}
	if e := testkit.Must(hub.Bucket("b").Get(ctx, fanout.Key{"k"})); string(e.Value) != "v" {
		t.Errorf("the key holds %q", e.Value)
	}
}

func TestAWatchFollowsABucketThatIsDeletedAndMadeAgain(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	bucket, js := testkit.Hub(t, fanout.Options{URL: url}).Bucket("b"), testkit.Must(jetstream.New(testkit.Connect(t, url)))
	ctx, cancel := context.WithCancel(testkit.Context(t))
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	var mu sync.Mutex
	seen := map[string]bool{}
	watching.Go(func() {
		bucket.Watch(ctx, func(e fanout.Entry) {
			mu.Lock()
			defer mu.Unlock()
			if seen[e.Key[0]] = true; len(e.Value) == 0 {
				delete(seen, e.Key[0])
			}
		}, nil)
	})
	for _, keys := range []map[string]bool{{"a": true, "b": true}, {"c": true}, {}} {
		for key := range keys {
			testkit.Must(bucket.Put(ctx, fanout.Key{key}, []byte("v")))
		}
		testkit.Eventually(t, "the watcher has just the bucket's keys", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return maps.Equal(seen, keys)
		})
		if err := js.DeleteKeyValue(ctx, "scenetest_b"); err != nil && len(keys) > 0 {
			t.Fatal(err)
		}
	}
}

func TestAFollowerCatchesUpThoughTheLogNeverRests(t *testing.T) {
	t.Parallel()
	hub, sent, done := testkit.Hub(t, fanout.Options{}), 1, errors.New("caught up")
	testkit.Store(t, hub, "c", testkit.Run("r", 0, 1))
	err := hub.Follow(testkit.Context(t), 0, func(*fanout.Envelope) error {
		if sent++; sent > 100 {
			return errors.New("it never caught up")
		}
		testkit.Store(t, hub, "c", testkit.Run("r", sent-1, sent))
		return nil
	}, func() error { return done })
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
}

func TestASlowHubGetsItsTurnOnAChannelThatAnotherKeepsBusy(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	near := testkit.Hub(t, fanout.Options{URL: url})
	far := testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(string, []byte) bool {
		time.Sleep(20 * time.Millisecond)
		return false
	})})
	ctx, cancel := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer cancel()
	busy.Go(func() {
		for n := 0; ctx.Err() == nil; n++ {
			_, _ = testkit.Must(near.Append("c", testkit.Run("near", n, n+1))).Wait(ctx)
		}
	})
	for n := range 3 {
		testkit.Store(t, far, "c", testkit.Run("far", n, n+1))
	}
}

func TestARefusalFromAReplacedLeaderRepeatsNothing(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	// The true leader's answers are lost, so the other's always comes first.
	hub := testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(_ string, body []byte) bool {
		return bytes.HasPrefix(body, []byte(`{"stream":"SCENETEST"`))
	})})
	replaced := testkit.Connect(t, url)
	testkit.Must(replaced.Subscribe("scenetest.log.>", func(m *nats.Msg) {
		_ = m.Respond([]byte(`{"error":{"code":400,"err_code":10071,"description":"wrong last sequence: 0"}}`))
	}))
	if err := replaced.Flush(); err != nil {
		t.Fatal(err)
	}
	for _, event := range events("r", 0, 3) {
		testkit.Store(t, hub, "c", record(event, protocol.NoSeq))
	}
	expectLog(t, hub, "c", events("r", 0, 3))
}

func TestANewStoreDisturbsNoFollower(t *testing.T) {
	t.Parallel()
	checks, done := 0, errors.New("two quiet seconds")
	hub := testkit.Hub(t, fanout.Options{})
	testkit.Store(t, hub, "c", testkit.Run("r", 0, 1))
	err := hub.Follow(testkit.Context(t), 0, func(*fanout.Envelope) error { return nil }, func() error {
		if checks++; checks == 2 {
			return done
		}
		return nil
	})
	if !errors.Is(err, done) {
		t.Fatal(err)
	}
}
