package relay

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

// claimPatience is how long a claim waits for the store before the box is sent
// to try another relay.
const claimPatience = 5 * time.Second

// A remoteBox is the far end of an uplink, as the owner of its channel.
type remoteBox struct {
	ownership atomic.Pointer[fanout.Ownership]
	clock     atomic.Pointer[fanout.Reading]
	// awaited maps the id of each command that was sent down to a chan error.
	awaited sync.Map
}

func (b *remoteBox) owns() bool {
	o := b.ownership.Load()
	return o != nil && o.Err() == nil
}

// claim acts before the next frame is read, so whoever sees a box's events can
// command it. An error ends the uplink.
func (u *uplink) claim(claim protocol.Claim) (err error) {
	if err := u.session.Require(auth.Box, u.session.Channel); err != nil {
		u.complain(err, fmt.Errorf("the claim was refused: %w", err))
		return nil
	}
	ctx, cancel := context.WithTimeout(u.session.Context(), claimPatience)
	defer cancel()
	o := u.box.ownership.Load()
	known := u.box.owns() && (claim.ID == "" || claim.ID == o.Claim())
	if known {
		err = o.Describe(ctx, claim.Box)
	} else {
		o, err = u.node.hub.Own(ctx, u.session.Channel, claim, u.forward)
	}
	if err != nil {
		return u.lose(claim.ID, err)
	}
	u.tell(protocol.KindClaimed, o.Claim())
	if !known {
		u.box.ownership.Store(o)
		u.tasks.Go(func() { u.hold(o) })
	}
	return nil
}

// hold keeps an ownership for no longer than the connection lasts.
func (u *uplink) hold(o *fanout.Ownership) {
	defer o.Close()
	select {
	case <-u.session.Context().Done():
	case <-o.Done():
		if err := u.lose(o.Claim(), o.Err()); errors.Is(err, fanout.ErrMoved) {
			u.session.End(session.Ending{Reason: "moved", Message: err.Error()})
		} else if err != nil {
			u.session.End(ending(err))
		}
	}
}

// lose tells the box that its claim is over for good, if that is what err means,
// and otherwise returns err.
func (u *uplink) lose(claim string, err error) error {
	switch {
	case errors.Is(err, fanout.ErrReplaced):
		u.tell(protocol.KindReplaced, claim)
	case errors.Is(err, fanout.ErrReleased):
		u.tell(protocol.KindReleased, claim)
	default:
		return fmt.Errorf("the claim does not hold: %w", err)
	}
	return nil
}

func (u *uplink) tell(kind, claim string) {
	_ = u.socket.SendJSON(protocol.Control{Kind: kind, ID: claim}) // a failure ends the session
}

// forward is the handler with which an uplink owns its channel.
func (u *uplink) forward(ctx context.Context, cmd protocol.Command) error {
	id, result := fanout.CommandID(ctx), make(chan error, 1)
	u.box.awaited.Store(id, result)
	defer u.box.awaited.Delete(id)
	deadline, _ := ctx.Deadline()
	frame := protocol.Control{Kind: protocol.KindCommand, CommandID: id, Command: cmd, Timeout: float64(max(time.Until(deadline).Milliseconds(), 1))}
	if clock := u.box.clock.Load(); clock != nil {
		frame.Deadline = clock.Translate(deadline)
	}
	_ = u.socket.SendJSON(frame) // a failure ends the session
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	case <-u.session.Context().Done():
	}
	if len(result) > 0 { // the box answered, and left
		return <-result
	}
	return fanout.ErrUnanswered
}

// settle takes the result of a command. One that comes too late is dropped.
func (b *remoteBox) settle(frame protocol.Control) {
	if result, ok := b.awaited.LoadAndDelete(frame.CommandID); ok {
		result.(chan error) <- protocol.Result{OK: frame.OK, Reason: frame.Reason, Error: frame.Error}.Err()
	}
}
