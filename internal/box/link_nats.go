package box

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/protocol"
)

// claimPatience is how long one attempt at a claim waits for the store.
const claimPatience = 2 * time.Second

// NATS returns the link that publishes and subscribes on NATS itself. The caller
// closes the hub.
func NATS(hub *fanout.Hub) Link { return natsLink{hub} }

type natsLink struct{ hub *fanout.Hub }

func (l natsLink) serve(ctx context.Context, b *box) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	store := func(ctx context.Context, records []protocol.Record) (protocol.Ack, error) {
		return l.store(ctx, b.Channel, records)
	}
	// Events wait for the answer to the first claim, so that whoever sees them can send commands.
	forward := sync.OnceFunc(func() {
		tasks.Go(func() {
			retry(ctx, func() {
				if err := b.pump(ctx, store); ctx.Err() == nil {
					b.report(err, false)
				}
			})
		})
	})
	owning, done := context.WithCancel(ctx)
	defer done()
	retry(owning, func() {
		switch err := l.own(ctx, b, forward); {
		case errors.Is(err, fanout.ErrReplaced):
			b.hear(protocol.KindReplaced)
		case errors.Is(err, fanout.ErrReleased):
			b.hear(protocol.KindReleased)
		default:
			if outage := l.hub.Readable(); ctx.Err() == nil {
				if b.report(cmp.Or(outage, err), false); outage == nil {
					forward() // only the claim is failing
				}
			}
			return
		}
		forward()
		done()
	})
}

// own holds the box's claim, and returns why it no longer does.
func (l natsLink) own(ctx context.Context, b *box, won func()) error {
	claim, _ := b.currentClaim()
	patient, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	o, err := l.hub.Own(patient, b.Channel, claim, b.onCommand)
	if err != nil {
		return err
	}
	defer o.Close()
	b.hear(protocol.KindClaimed)
	b.report(nil, false)
	won()
	for {
		select {
		case <-b.described:
			claim, _ = b.currentClaim()
			_ = o.Describe(ctx, claim.Box) // it tries for as long as ctx lasts
		case <-o.Done():
			return o.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l natsLink) store(ctx context.Context, channel string, records []protocol.Record) (ack protocol.Ack, _ error) {
	receipt, err := l.hub.Append(channel, records)
	if err != nil {
		return ack, err
	}
	if ack.Count, err = receipt.Wait(ctx); errors.Is(err, fanout.ErrRunTooLarge) {
		ack.Refused, err = []protocol.Refusal{{Error: err.Error()}}, nil
	}
	return ack, err
}
