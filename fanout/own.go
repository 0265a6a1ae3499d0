package fanout

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// claimCheck is how often an owner reads its claim, in case it missed a change.
	claimCheck = 5 * time.Second
	// leavePatience is how long Close tries to record that the owner has gone.
	leavePatience = time.Second
	// maxHandling caps an owner's commands under way. Senders of more try again.
	maxHandling = 256
)

// An Ownership is a claim that has won. It must be closed.
type Ownership struct {
	hub             *Hub
	channel, holder string
	once            Once
	subs            []*nats.Subscription
	changed         chan struct{}
	handling        chan struct{}

	ctx context.Context
	end context.CancelCauseFunc

	claimMu sync.Mutex // held while the claim is read or written
	claim   protocol.Claim

	mu    sync.Mutex // orders the start of a task before Close's wait
	tasks sync.WaitGroup
}

// Own makes the caller the channel's owner, in place of any other, and calls
// handler with each of the channel's commands: at most once, before its deadline,
// and from many goroutines. The ownership lasts through outages of NATS.
//
// ctx bounds only the claim. It fails with ErrReplaced or ErrReleased if a claim
// with this id has had its turn.
func (h *Hub) Own(ctx context.Context, channel string, claim protocol.Claim, handler protocol.CommandHandler) (*Ownership, error) {
	if err := errors.Join(protocol.CheckChannel(channel), claim.Check()); err != nil {
		return nil, err
	}
	claim.ID = cmp.Or(claim.ID, rand.Text())
	o := &Ownership{hub: h, channel: channel, holder: rand.Text(), once: Once{Handler: handler}, claim: claim,
		changed: make(chan struct{}, 1), handling: make(chan struct{}, maxHandling)}
	o.ctx, o.end = context.WithCancelCause(context.Background())
	err := errors.Join(
		o.subscribe(commandSubject(channel, claim.ID), o.serve),
		o.subscribe(strings.TrimSuffix(h.claims().live(), ">")+escape(channel), func(*nats.Msg) { nudge(o.changed) }))
	if err == nil {
		err = h.editClaim(ctx, channel, func(r *claimRecord) (bool, error) { return true, r.admit(claim, o.holder) })
	}
	if err != nil {
		o.stop(err)
		return nil, err
	}
	o.tasks.Go(o.keep)
	return o, nil
}

func (o *Ownership) subscribe(subject string, handler nats.MsgHandler) error {
	sub, err := o.hub.nc.Subscribe(subject, handler)
	if err == nil {
		o.subs = append(o.subs, sub)
	}
	return err
}

// Claim returns the claim's id.
func (o *Ownership) Claim() string { return o.claim.ID }

// Done is closed when the ownership has ended.
func (o *Ownership) Done() <-chan struct{} { return o.ctx.Done() }

// Err is nil until then, and then ErrReplaced, ErrReleased, ErrMoved or ErrClosed.
func (o *Ownership) Err() error { return context.Cause(o.ctx) }

// Describe changes what the channel's owner says about itself.
func (o *Ownership) Describe(ctx context.Context, box protocol.Box) error {
	if err := (protocol.Claim{Box: box}).Check(); err != nil {
		return err
	}
	o.claimMu.Lock()
	defer o.claimMu.Unlock()
	o.claim.Box = box
	return o.hub.editClaim(ctx, o.channel, func(r *claimRecord) (bool, error) {
		r.Box = box
		return r.Holder == o.holder, nil
	})
}

// Close gives up the channel, and waits for the commands under way. The claim
// stays on record as not connected, and may be resumed.
func (o *Ownership) Close() {
	o.stop(ErrClosed)
	o.tasks.Wait()
	ctx, cancel := context.WithTimeout(o.hub.ctx, leavePatience)
	defer cancel()
	_ = o.hub.editClaim(ctx, o.channel, func(r *claimRecord) (bool, error) { // if it fails, probes show the truth
		held := r.Holder == o.holder
		r.Holder = ""
		return held, nil
	})
}

func (o *Ownership) stop(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.end(cause)
	for _, sub := range o.subs {
		_ = sub.Unsubscribe() // it fails only if that is done already
	}
}

// keep ends the ownership when the record names someone else.
func (o *Ownership) keep() {
	defer context.AfterFunc(o.hub.ctx, func() { o.stop(ErrClosed) })()
	check := time.NewTicker(claimCheck)
	defer check.Stop()
	for {
		select {
		case <-o.changed:
		case <-o.hub.disturbed.next():
		case <-check.C:
		case <-o.ctx.Done():
			return
		}
		if err := o.verify(); errors.Is(err, ErrReplaced) || errors.Is(err, ErrReleased) || errors.Is(err, ErrMoved) {
			o.stop(err)
		}
	}
}

// verify also writes the claim again if the store has lost it.
func (o *Ownership) verify() error {
	ctx, cancel := context.WithTimeout(o.ctx, lastTimeout)
	defer cancel()
	o.claimMu.Lock()
	defer o.claimMu.Unlock()
	claim := o.claim
	claim.Resume = true
	return o.hub.editClaim(ctx, o.channel, func(r *claimRecord) (bool, error) {
		if r.Holder == o.holder {
			return false, nil
		}
		if r.Claim == claim.ID && !r.Released {
			return false, ErrMoved
		}
		return true, r.admit(claim, o.holder)
	})
}

// serve answers a probe or a command. It is silent about a command that it cannot
// take, since another holder of the claim may have passed on an earlier copy.
func (o *Ownership) serve(msg *nats.Msg) {
	var req request
	if json.Unmarshal(msg.Data, &req) != nil || req.Holder != o.holder {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.ctx.Err() != nil:
	case req.ID == "":
		respond(msg, reply{Clock: Clock()})
	case req.Deadline > Clock() && len(o.handling) < maxHandling:
		o.handling <- struct{}{}
		o.tasks.Go(func() {
			defer func() { <-o.handling }()
			req.Command.RunID = req.RunID
			respond(msg, reply{Result: o.once.Do(o.hub.ctx, req.ID, req.Deadline, req.Command)})
		})
	}
}

func respond(msg *nats.Msg, r reply) {
	if data, err := protocol.Marshal(r); err == nil {
		_ = msg.Respond(data) // the sender asks again
	}
}
