package fanout_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

var stopCommand = protocol.Command{Type: protocol.CommandStop}

// A keeper owns a channel and keeps the commands that it gets.
type keeper struct {
	*fanout.Ownership
	got chan protocol.Command
}

func keep(t *testing.T, hub *fanout.Hub, channel string, claim protocol.Claim) keeper {
	t.Helper()
	k := keeper{got: make(chan protocol.Command, 100)}
	k.Ownership = testkit.Must(hub.Own(testkit.Context(t), channel, claim, func(_ context.Context, cmd protocol.Command) error {
		k.got <- cmd
		switch cmd.Type {
		case protocol.CommandPause:
			return protocol.Refuse(protocol.ReasonNoRun, "no run is active")
		case protocol.CommandResume:
			panic("oops")
		}
		return nil
	}))
	t.Cleanup(k.Close)
	return k
}

func (k keeper) expectEnd(t *testing.T, want error) {
	t.Helper()
	testkit.Eventually(t, "the ownership ends", func() bool { return k.Err() != nil })
	if !errors.Is(k.Err(), want) {
		t.Fatalf("the ownership ended with %v, want %v", k.Err(), want)
	}
}

func expectOutcome(t *testing.T, hub *fanout.Hub, d fanout.Dispatch, outcome protocol.Outcome, reason string) {
	t.Helper()
	if got := hub.Send(t.Context(), d); got.Outcome != outcome || got.Reason != reason || got.OK != (got.Error == "") {
		t.Fatalf("%+v gave %+v, want %s (%s)", d, got, outcome, reason)
	}
}

func TestSenderLearnsEachOutcome(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	sender, box := testkit.Hub(t, fanout.Options{URL: url}), testkit.Hub(t, fanout.Options{URL: url})
	const channel = "acme.shop *> 42"
	to := func(cmd protocol.Command) fanout.Dispatch { return fanout.Dispatch{Channel: channel, Command: cmd} }
	expectOutcome(t, sender, to(stopCommand), protocol.NoOwner, protocol.ReasonUnclaimed)

	k := keep(t, box, channel, protocol.Claim{})
	replay := protocol.Command{Type: protocol.CommandReplay, File: "a b.spec.md", Team: "Équipe", RunID: "7"}
	expectOutcome(t, sender, to(replay), protocol.Handled, "")
	if got := <-k.got; got != replay {
		t.Errorf("the owner got %+v", got)
	}
	expectOutcome(t, sender, to(protocol.Command{Type: protocol.CommandPause}), protocol.Refused, protocol.ReasonNoRun)
	expectOutcome(t, sender, to(protocol.Command{Type: protocol.CommandResume}), protocol.Refused, protocol.ReasonFailed)
	expectOutcome(t, sender, to(protocol.Command{Type: "run:explode"}), protocol.Refused, protocol.ReasonInvalid)
	k.Close()
	expectOutcome(t, sender, to(stopCommand), protocol.NoOwner, protocol.ReasonDisconnected)
	if head := testkit.Must(sender.Head(testkit.Context(t), channel)); head != nil {
		t.Errorf("the log holds %s", head.Lines)
	}
}

func TestSlowOwnerIsAskedAgainButActsOnce(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	calls, finish := make(chan struct{}, 10), make(chan struct{})
	o := testkit.Must(hub.Own(testkit.Context(t), "c", protocol.Claim{}, func(context.Context, protocol.Command) error {
		calls <- struct{}{}
		<-finish
		return nil
	}))
	got := hub.Send(t.Context(), fanout.Dispatch{Channel: "c", Command: stopCommand})
	close(finish)
	if o.Close(); got.Outcome != protocol.Unknown || len(calls) != 1 {
		t.Errorf("got %+v after %d calls, want unknown after 1", got, len(calls))
	}
}

func TestLatestClaimWinsAndTheLoserStaysReplaced(t *testing.T) {
	t.Parallel()
	hub := testkit.Hub(t, fanout.Options{})
	old := keep(t, hub, "c", protocol.Claim{ID: "old"})
	latest := keep(t, hub, "c", protocol.Claim{ID: "new"})
	old.expectEnd(t, fanout.ErrReplaced)
	// A box that never heard that it had won does not know to resume.
	for _, claim := range []protocol.Claim{{ID: "old", Resume: true}, {ID: "old"}, {ID: "ancient", Resume: true}} {
		if _, err := hub.Own(testkit.Context(t), "c", claim, nil); !errors.Is(err, fanout.ErrReplaced) {
			t.Errorf("%+v gave %v", claim, err)
		}
	}
	expectOutcome(t, hub, fanout.Dispatch{Channel: "c", Command: stopCommand, Claim: "old"}, protocol.NoOwner, protocol.ReasonReplaced)
	expectOutcome(t, hub, fanout.Dispatch{Channel: "c", Command: stopCommand, Claim: "new"}, protocol.Handled, "")

	moved := keep(t, hub, "c", protocol.Claim{ID: "new", Resume: true})
	latest.expectEnd(t, fanout.ErrMoved)
	latest.Close()
	expectOutcome(t, hub, fanout.Dispatch{Channel: "c", Command: stopCommand}, protocol.Handled, "")
	if len(old.got) != 0 || len(latest.got) != 1 || len(moved.got) != 1 {
		t.Errorf("the owners got %d, %d and %d commands", len(old.got), len(latest.got), len(moved.got))
	}
}

func TestReleaseReachesABoxNowOrWhenItReturns(t *testing.T) {
	t.Parallel()
	hub, ctx := testkit.Hub(t, fanout.Options{}), testkit.Context(t)
	here := keep(t, hub, "here", protocol.Claim{})
	keep(t, hub, "away", protocol.Claim{ID: "a"}).Close()
	if err := errors.Join(hub.Release(ctx, "here"), hub.Release(ctx, "away"), hub.Release(ctx, "unused")); err != nil {
		t.Fatal(err)
	}
	here.expectEnd(t, fanout.ErrReleased)
	if _, err := hub.Own(ctx, "away", protocol.Claim{ID: "a", Resume: true}, nil); !errors.Is(err, fanout.ErrReleased) {
		t.Errorf("resuming gave %v", err)
	}
	expectOutcome(t, hub, fanout.Dispatch{Channel: "here", Command: stopCommand}, protocol.NoOwner, protocol.ReasonReleased)
	keep(t, hub, "here", protocol.Claim{})
	owners := testkit.Must(hub.Owners(ctx, nil))
	if len(owners) != 2 || !owners[0].Released || owners[0].Connected || owners[1].Released || !owners[1].Connected {
		t.Errorf("the owners are %+v", owners)
	}
}

func TestConnectedLapsesWhenTheHolderDies(t *testing.T) {
	t.Parallel()
	url := testkit.NATS(t).URL()
	hub, doomed := testkit.Hub(t, fanout.Options{URL: url}), testkit.Hub(t, fanout.Options{URL: url})
	keep(t, hub, "steady", protocol.Claim{})
	var mu sync.Mutex
	seen := map[string][]protocol.Owner{}
	last := func(channel string) (o protocol.Owner) {
		mu.Lock()
		defer mu.Unlock()
		if all := seen[channel]; len(all) > 0 {
			o = all[len(all)-1]
		}
		return o
	}
	var watcher sync.WaitGroup
	t.Cleanup(watcher.Wait)
	watcher.Go(func() {
		hub.WatchOwners(t.Context(), func(o protocol.Owner) {
			mu.Lock()
			defer mu.Unlock()
			seen[o.Channel] = append(seen[o.Channel], o)
		}, nil)
	})
	k := keep(t, doomed, "c", protocol.Claim{Name: "ci-1"})
	if err := k.Describe(testkit.Context(t), protocol.Box{Name: "ci-1", Revision: "abc", Teams: []string{"english"}}); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the watcher sees the box", func() bool { return last("c").Connected && len(last("c").Teams) == 1 })

	_ = doomed.Close(t.Context()) // the record still names its holder
	testkit.Eventually(t, "the watcher sees it go", func() bool { return !last("c").Connected })
	if o := testkit.Must(hub.Owner(testkit.Context(t), "c")); o.Connected || o.Revision != "abc" || o.Claim != k.Claim() {
		t.Errorf("the owner is %+v", o)
	}
	mu.Lock()
	defer mu.Unlock()
	if steady := seen["steady"]; len(steady) != 1 || !steady[0].Connected {
		t.Errorf("the idle box was seen as %+v", steady)
	}
}

func TestOwnerOutlivesAWipedStore(t *testing.T) {
	t.Parallel()
	address := testkit.SteadyAddress()
	server := testkit.NATSAt(t, t.TempDir(), address)
	hub := testkit.Hub(t, fanout.Options{URL: server.URL()})
	keep(t, hub, "c", protocol.Claim{})
	_ = server.Close()
	testkit.NATSAt(t, t.TempDir(), address)
	testkit.Eventually(t, "a command is handled", func() bool {
		return hub.Send(t.Context(), fanout.Dispatch{Channel: "c", Command: stopCommand}).OK
	})
}

func TestClaimOfFormat1Opens(t *testing.T) {
	t.Parallel()
	hub, ctx := testkit.Hub(t, fanout.Options{}), testkit.Context(t)
	testkit.Must(hub.Bucket("owners").Put(ctx, fanout.Key{"c"}, testkit.Must(os.ReadFile("testdata/claim-v1.json"))))
	o := testkit.Must(hub.Owner(ctx, "c"))
	if o.Claim != "NEWER" || o.Name != "ci-7" || o.Revision != "4f2a9c1" || !slices.Equal(o.Teams, []string{"english"}) || o.Since.Year() != 2027 || o.Connected {
		t.Errorf("the owner is %+v", o)
	}
	if _, err := hub.Own(ctx, "c", protocol.Claim{ID: "OLDER"}, nil); !errors.Is(err, fanout.ErrReplaced) {
		t.Errorf("the loser's claim gave %v", err)
	}
	testkit.Must(hub.Bucket("owners").Put(ctx, fanout.Key{"c"}, []byte(`{"v":2}`)))
	if _, err := hub.Owner(ctx, "c"); err == nil {
		t.Error("a claim of a later format was read")
	}
}
