package fanout

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/singleflight"
)

const (
	// A quiet feed asks for the channel's head in case it missed the last live
	// message: soon after activity, then less and less often.
	firstCheck = time.Second
	lastCheck  = 8 * time.Second
	// joinCheckGap spaces the head checks that joining viewers share, so that the
	// load on NATS does not grow with their number.
	joinCheckGap = 10 * time.Millisecond
)

// A feed follows one channel for all of a hub's viewers of it. It takes a live
// envelope only if it continues the chain, and otherwise asks the store.
type feed struct {
	hub     *Hub
	channel string
	ctx     context.Context
	cancel  context.CancelFunc
	viewers atomic.Int64 // changed only under the hub's feedsMu

	live     chan *Envelope
	joining  chan struct{} // asks for a check
	checked  beacon        // its channel closes when a check that began afterwards is over
	advanced beacon
	loads    singleflight.Group

	mu   sync.Mutex
	view view

	crowd crowd
}

// A view is a feed's state at one moment. Only the feed's goroutine changes it.
type view struct {
	// tail is the last envelope delivered, and latest is where the latest run began.
	tail, latest Link
	// resets counts the times that the chain was found replaced.
	resets int
	era    *era
	// uncachedUntil covers the moment between a removal's fact and its purge.
	uncachedUntil time.Time
	// notices holds the last few of the noticed so far.
	notices []*Block
	noticed int
	err     error
}

func (f *feed) snapshot() view {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

// update changes the view and wakes the viewers that wait on it.
func (f *feed) update(change func(*view)) {
	f.mu.Lock()
	change(&f.view)
	f.mu.Unlock()
	f.advanced.fire()
}

// joinFeed returns the channel's feed, which the caller must leave.
func (h *Hub) joinFeed(channel string) (*feed, error) {
	h.feedsMu.Lock()
	defer h.feedsMu.Unlock()
	if h.ctx.Err() != nil {
		return nil, ErrClosed
	}
	f := h.feeds[channel]
	if f == nil {
		f = &feed{hub: h, channel: channel, live: make(chan *Envelope, liveBuffer), joining: make(chan struct{}, 1),
			view: view{era: new(era)}}
		f.ctx, f.cancel = context.WithCancel(h.ctx)
		h.feeds[channel] = f
		h.metrics.feeds.Inc()
		h.tasks.Go(f.run)
	}
	f.viewers.Add(1)
	return f, nil
}

func (f *feed) leave() {
	f.hub.feedsMu.Lock()
	defer f.hub.feedsMu.Unlock()
	if f.viewers.Add(-1) == 0 {
		f.cancel()
		delete(f.hub.feeds, f.channel)
		f.hub.metrics.feeds.Dec()
	}
}

// refresh returns a view that includes all that was stored before the call.
func (f *feed) refresh(ctx context.Context) (view, error) {
	checked := f.checked.next()
	nudge(f.joining)
	select {
	case <-checked:
	case <-f.ctx.Done():
	case <-ctx.Done():
		return view{}, ctx.Err()
	}
	v := f.snapshot()
	if v.err == nil && f.ctx.Err() != nil {
		v.err = ErrClosed
	}
	return v, v.err
}

func (f *feed) run() {
	err := f.follow()
	if f.ctx.Err() != nil {
		err = ErrClosed
	}
	f.hub.cache.end(f.view.era)
	f.disperse(func(v *view) { v.err = err })
	f.cancel()
}

func (f *feed) follow() error {
	h, token := f.hub, escape(f.channel)
	notices := make(chan *nats.Msg, liveBuffer)
	sub, err := h.nc.ChanSubscribe(noticePrefix+token, notices)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	var own *nats.Subscription
	if !h.firehose.open.Load() {
		if own, err = h.listenToLog(token+".*", func(e *Envelope) { offer(f.live, e) }); err != nil {
			return err
		}
		defer own.Unsubscribe() //nolint:errcheck // or if that has been done
	}
	disturbed := h.disturbed.next()
	err = f.check(true)
	quiet := firstCheck
	idle := time.NewTimer(quiet)
	defer idle.Stop()
	var gap <-chan time.Time
	for joining := f.joining; err == nil; {
		select {
		case e := <-f.live:
			if own != nil && h.firehose.open.Load() {
				_, own = own.Unsubscribe(), nil
			}
			err, quiet = f.take(e), firstCheck
		case msg := <-notices:
			f.announce(msg.Data)
			for range len(notices) {
				f.announce((<-notices).Data)
			}
			continue
		case <-joining:
			if f.checked.awaited() {
				err = f.check(false)
				joining, gap = nil, time.After(joinCheckGap)
			}
		case <-gap:
			joining, gap = f.joining, nil
		case <-disturbed:
			disturbed, quiet = h.disturbed.next(), firstCheck
			err = f.check(false)
		case <-idle.C:
			err, quiet = f.check(false), min(2*quiet, lastCheck)
		case <-f.ctx.Done():
			return ErrClosed
		}
		idle.Reset(quiet)
	}
	return err
}

// take delivers e and every live envelope that is waiting behind it.
func (f *feed) take(e *Envelope) error {
	var chain []*Envelope
	tail, broken := f.view.tail, false
	for i := range len(f.live) + 1 {
		if i > 0 {
			e = <-f.live
		}
		switch {
		case e.Prev == tail:
			chain, tail = append(chain, e), e.Link
		case e.Link.Seq > tail.Seq || e.Prev.Seq == 0 && e.Link != tail:
			broken = true
		}
	}
	if f.deliver(chain); broken {
		return f.check(false)
	}
	return nil
}
