//go:build unix

package box_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/box"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
	"github.com/scenerelay/scenerelay/relay"
)

// A witness is a box's log. It reports each command that the box has carried out,
// with the context that it did so under.
type witness struct {
	slog.Handler
	acted func(ctx context.Context, command string)
}

func witnessed(acted func(context.Context, string)) *slog.Logger {
	return slog.New(witness{slog.DiscardHandler, acted})
}

func (witness) Enabled(context.Context, slog.Level) bool { return true }

func (w witness) Handle(ctx context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "command" {
			w.acted(ctx, a.Value.String())
		}
		return true
	})
	return nil
}

func TestCommandHeldUpPastItsDeadlineNeverActs(t *testing.T) {
	t.Parallel()
	r := testkit.StartRelay(t, relay.NodeOptions{})
	s, line := site{Relay: r}, testkit.NewLine(t, r.URL)
	l := startBox(t, box.Options{Link: socket(line.URL)}).run(t, 1, "r")
	s.awaitOwner(t, "")
	line.Freeze(true)
	testkit.Eventually(t, "a command is sent and goes unanswered", func() bool { // a slow store can use up its second
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return r.Hub.Send(ctx, fanout.Dispatch{Channel: "c", Command: protocol.Command{Type: protocol.CommandStop}}).Outcome == protocol.Unknown
	})
	line.Freeze(false)
	testkit.Eventually(t, "a later command is handled", func() bool {
		return r.Hub.Send(t.Context(), fanout.Dispatch{Channel: "c", Command: protocol.Command{Type: protocol.CommandPause}}).OK
	})
	if got := l.Commands(); strings.Contains(got, "stop") {
		t.Errorf("the command file holds %q", got)
	}
}

func TestThousandCommandsThroughCutsFreezesAndTakeovers(t *testing.T) {
	t.Parallel()
	const commands, senders, between = 1000, 16, 25
	nats := testkit.NATS(t).URL()
	steady := testkit.Hub(t, fanout.Options{URL: nats})
	// The lines are those of boxes to relays, and of boxes, relays and senders to NATS.
	natsLines := []*testkit.Line{testkit.NewLine(t, nats), testkit.NewLine(t, nats), testkit.NewLine(t, nats)}
	hubs := []*fanout.Hub{steady}
	for _, line := range natsLines {
		hubs = append(hubs, testkit.Hub(t, fanout.Options{URL: line.URL}))
	}
	doors := []*testkit.Line{testkit.NewLine(t, testkit.StartRelay(t, relay.NodeOptions{Hub: hubs[0]}).URL),
		testkit.NewLine(t, testkit.StartRelay(t, relay.NodeOptions{Hub: hubs[1]}).URL)}
	lines := [][]*testkit.Line{doors, doors, natsLines}

	var mu sync.Mutex
	acts := map[string][]time.Time{} // for each command, the deadline that each act was under
	boxes := 0
	takeOver := func() {
		link := socket(doors[boxes%2].URL + "," + doors[1-boxes%2].URL)
		if boxes++; boxes%3 == 0 {
			link = box.NATS(hubs[2])
		}
		// A puppet never stops, so each replay is taken and none is launched.
		startBox(t, box.Options{Link: link, Logger: witnessed(func(ctx context.Context, command string) {
			deadline, _ := ctx.Deadline()
			mu.Lock()
			defer mu.Unlock()
			acts[command] = append(acts[command], deadline)
		})}).run(t, 1, fmt.Sprint("run", boxes))
	}
	takeOver()
	site{Relay: &testkit.Relay{Hub: steady}}.awaitOwner(t, "")

	var results [commands]protocol.Result
	var deadlines [commands]time.Time
	var tasks sync.WaitGroup
	queue := make(chan int)
	for sender := range senders {
		tasks.Go(func() {
			for i := range queue {
				ctx, cancel := context.WithTimeout(t.Context(), []time.Duration{150 * time.Millisecond, 2 * time.Second}[i%2])
				deadlines[i], _ = ctx.Deadline()
				results[i] = hubs[3*(sender%2)].Send(ctx, fanout.Dispatch{Channel: "c",
					Command: protocol.Command{Type: protocol.CommandReplay, File: fmt.Sprint("command", i)}})
				cancel()
			}
		})
	}
	random := rand.New(rand.NewPCG(3, 3))
	for i := range commands {
		if queue <- i; i%between != between-1 {
			continue
		}
		fault, struck := i/between%4, lines[random.IntN(len(lines))]
		if len(struck) > 2 {
			struck = struck[random.IntN(len(struck)):][:1]
		}
		if fault == 0 {
			takeOver()
			continue
		}
		for _, line := range struck {
			line.Freeze(fault > 1)
		}
		if fault > 1 {
			time.Sleep(250 * time.Millisecond) // the fault's length: past the shorter deadline
		}
		for _, line := range struck {
			if fault != 2 {
				line.Cut()
			}
			line.Freeze(false)
		}
	}
	close(queue)
	tasks.Wait()

	mu.Lock()
	defer mu.Unlock()
	tally := map[protocol.Outcome]int{}
	for i, result := range results {
		tally[result.Outcome]++
		switch acted := acts[fmt.Sprint("run:replay command", i)]; {
		case len(acted) > 1:
			t.Errorf("command %d acted %d times", i, len(acted))
		case result.Outcome != protocol.Unknown && result.OK != (len(acted) == 1):
			t.Errorf("command %d acted %d times, and its sender heard %+v", i, len(acted), result)
		case len(acted) == 1 && (acted[0].IsZero() || acted[0].Sub(deadlines[i]) > time.Millisecond):
			t.Errorf("command %d was free to act %v after its deadline", i, acted[0].Sub(deadlines[i]))
		}
	}
	t.Logf("%d boxes; outcomes: %v", boxes, tally)
	if tally[protocol.Handled] < commands/4 || tally[protocol.Unknown] == 0 {
		t.Error("the faults left too little to judge")
	}
	for _, event := range stored(t, steady, "c") {
		if typ := protocol.TypeOf([]byte(event)); typ != protocol.TypeRunStart && typ != protocol.TypeLaunch {
			t.Errorf("the log holds %s", event)
		}
	}
}
