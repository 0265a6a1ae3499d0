package fanout_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// Two producers race on one channel through two hubs that lose live messages,
// in random batches with random resends, while viewers join, park, stall, leave
// and resume on either hub.
func TestEveryViewerHasEveryEventOnceInTheSameOrder(t *testing.T) {
	t.Parallel()
	const producers, perRun, viewers = 2, 600, 8
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := func(stream int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(stream))) }
			ctx, url := testkit.Context(t), testkit.NATS(t).URL()
			var hubs []*fanout.Hub
			for i := range 2 {
				r := random(i)
				hubs = append(hubs, testkit.Hub(t, fanout.Options{URL: testkit.LossyLink(t, url, func(subject string, body []byte) bool {
					return isLive(subject) && r.IntN(5) == 0 || isAck(body) && r.IntN(150) == 0
				})}))
			}
			var wg sync.WaitGroup
			for p := range producers {
				wg.Go(func() { produce(ctx, t, random(10+p), hubs, fmt.Sprint("run", p), perRun) })
			}
			seen := make([][]testkit.Message, viewers)
			for v := range viewers {
				wg.Go(func() { seen[v] = wander(ctx, t, random(20+v), hubs, producers*perRun) })
			}
			if wg.Wait(); t.Failed() {
				return
			}

			final := watch(t, hubs[0], "c", fanout.From{Since: fanout.SinceStart})
			log := final.take(t, producers*perRun)
			final.expectNoMore(t)
			next := map[string]int{}
			for _, m := range log {
				run := testkit.Must(protocol.NewRecord([]byte(m.Data), 0)).RunID
				if m.Data != testkit.Event(run, next[run]) {
					t.Fatalf("got %s in place of event %d", m.Data, next[run])
				}
				next[run]++
			}
			for v := range viewers {
				if !slices.Equal(seen[v], log) {
					t.Errorf("viewer %d saw other events or ids than the log holds", v)
				}
			}
		})
	}
}

func produce(ctx context.Context, t *testing.T, r *rand.Rand, hubs []*fanout.Hub, run string, total int) {
	for confirmed := 0; confirmed < total; {
		var receipts []*fanout.Receipt
		reached := confirmed
		for range 1 + r.IntN(3) { // overlapping batches, all in flight at once
			to := min(confirmed+1+r.IntN(20), total)
			receipts = append(receipts, testkit.Must(hubs[r.IntN(len(hubs))].Append("c", testkit.Run(run, max(confirmed-r.IntN(30), 0), to))))
			reached = max(reached, to)
		}
		for _, receipt := range receipts {
			if _, err := receipt.Wait(ctx); err != nil {
				t.Error(err)
				return
			}
		}
		confirmed = reached
	}
}

// wander reads total events over a series of short-lived viewers.
func wander(ctx context.Context, t *testing.T, r *rand.Rand, hubs []*fanout.Hub, total int) (seen []testkit.Message) {
	for len(seen) < total {
		time.Sleep(time.Duration(r.IntN(10)) * time.Millisecond)
		from := fanout.From{Since: fanout.SinceStart}
		if len(seen) > 0 {
			from.Since = seen[len(seen)-1].ID
		}
		v, err := hubs[r.IntN(len(hubs))].Watch(ctx, "c", from)
		goal := min(len(seen)+1+r.IntN(200), total)
		for err == nil && len(seen) < goal {
			var b *fanout.Block
			if r.IntN(10) == 0 {
				time.Sleep(time.Duration(r.IntN(30)) * time.Millisecond)
			}
			if p := (&shortPusher{want: min(goal-len(seen), 1+r.IntN(40)), back: make(chan struct{})}); r.IntN(2) == 0 && v.Park(p) {
				select {
				case <-p.back:
					seen = append(seen, p.got...)
				case <-ctx.Done():
					err = ctx.Err()
				}
			} else if b, err = v.Next(ctx); err == nil {
				seen = append(seen, messagesOf(b)...)
			}
		}
		if v != nil {
			v.Close()
		}
		if err != nil {
			t.Errorf("after %d events: %v", len(seen), err)
			return seen
		}
		seen = seen[:goal] // the connection broke in mid-block
	}
	return seen
}

// A shortPusher falls behind once it has the events that it wants.
type shortPusher struct {
	want int
	got  []testkit.Message
	back chan struct{}
}

func (p *shortPusher) Push(b *fanout.Block) bool {
	p.got = append(p.got, messagesOf(b)...)
	return len(p.got) < p.want
}

func (p *shortPusher) Unparked() { close(p.back) }
