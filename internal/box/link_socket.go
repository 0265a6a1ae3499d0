package box

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// relaySilence allows for two missed heartbeats.
	relaySilence = 3*protocol.BoxBeat + time.Second
	// firstAckPatience outlasts an election. It doubles, for a line that is merely slow.
	firstAckPatience = 15 * time.Second
	// partingPatience is how long the last results get to leave.
	partingPatience = 500 * time.Millisecond
)

// Socket returns the link that is one outbound WebSocket, to any of the relays.
func Socket(relays *client.Client) Link {
	return &socketLink{relays: relays, ackPatience: firstAckPatience}
}

type socketLink struct {
	relays      *client.Client
	ackPatience time.Duration
	// once outlives connections, since a sender asks again over the next one.
	once fanout.Once
}

func (l *socketLink) serve(ctx context.Context, b *box) {
	l.once.Handler = b.onCommand
	retry(ctx, func() {
		conn, err := l.relays.Dial(ctx, client.ChannelPath(b.Channel, "/uplink"))
		if err == nil {
			b.report(nil, false)
			err = (&connection{link: l, box: b, conn: conn, acks: make(chan protocol.Ack, 1)}).serve(ctx)
		}
		if ctx.Err() == nil {
			refusal, refused := errors.AsType[*client.StatusError](err)
			b.report(err, refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden))
		}
		if conn != nil || client.Permanent(err) { // otherwise Dial has
			l.relays.Turn()
		}
	})
}

// A connection is one WebSocket of a link.
type connection struct {
	link *socketLink
	box  *box
	conn *websocket.Conn
	acks chan protocol.Ack
	// answering is read-locked for each command that is under way.
	answering sync.RWMutex
}

// serve returns why the connection was lost, unless ctx ends first.
func (c *connection) serve(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer c.conn.CloseNow() //nolint:errcheck // it may be closed already
	live, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	tasks.Go(func() { lose(c.listen(live, &tasks)) })
	tasks.Go(func() {
		err := c.announce(live, true) // before any event
		if err == nil {
			tasks.Go(func() { lose(c.box.pump(live, c.store)) })
			err = c.beat(live)
		}
		lose(err)
	})
	select {
	case <-live.Done():
	case <-ctx.Done():
		defer time.AfterFunc(partingPatience, func() { lose(nil) }).Stop()
		c.answering.Lock()
		c.answering.Unlock() // it only waits
		_ = c.conn.Close(websocket.StatusNormalClosure, "")
	}
	return context.Cause(live)
}

func (c *connection) send(ctx context.Context, frame protocol.Control) error {
	data, err := protocol.Marshal(frame)
	if err != nil {
		return err
	}
	return c.conn.Write(ctx, websocket.MessageText, data)
}

// announce reports the box's clock, in a claim if one is wanted and it may make one.
func (c *connection) announce(ctx context.Context, wantClaim bool) error {
	if claim, holds := c.box.currentClaim(); wantClaim && holds {
		return c.send(ctx, protocol.Control{Kind: protocol.KindClaim, Claim: claim, Clock: fanout.Clock()})
	}
	return c.send(ctx, protocol.Control{Kind: protocol.KindHeartbeat, Clock: fanout.Clock()})
}

func (c *connection) beat(ctx context.Context) (err error) {
	ticker := time.NewTicker(protocol.BoxBeat)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-ticker.C:
			err = c.announce(ctx, false)
		case <-c.box.described:
			err = c.announce(ctx, true)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (c *connection) store(ctx context.Context, records []protocol.Record) (none protocol.Ack, _ error) {
	if err := c.conn.Write(ctx, websocket.MessageText, protocol.AppendBatch(nil, records)); err != nil {
		return none, err
	}
	select {
	case ack := <-c.acks:
		c.link.ackPatience = firstAckPatience
		return ack, nil
	case <-time.After(c.link.ackPatience):
		c.link.ackPatience *= 2
		return none, errors.New("the relay has not confirmed events in time")
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (c *connection) listen(ctx context.Context, tasks *sync.WaitGroup) error {
	for {
		data, err := client.Read(ctx, c.conn, relaySilence)
		if err != nil {
			return err
		}
		frame, err := protocol.ParseControl(data)
		if err != nil {
			c.box.Logger.Warn("a frame from the relay was skipped", "error", err)
			continue
		}
		switch frame.Kind {
		case protocol.KindAck:
			if len(c.acks) == 0 {
				c.acks <- protocol.Ack{Count: frame.Count, Refused: frame.Refused}
			}
		case protocol.KindCommand:
			c.answering.RLock()
			tasks.Go(func() {
				defer c.answering.RUnlock()
				r := c.link.once.Do(context.Background(), frame.CommandID, frame.Deadline, frame.Command)
				// If this is lost, so is the connection, and the sender asks again.
				_ = c.send(ctx, protocol.Control{Kind: protocol.KindResult, CommandID: frame.CommandID, OK: r.OK, Reason: r.Reason, Error: r.Error})
			})
		case protocol.KindClaimed, protocol.KindReplaced, protocol.KindReleased:
			c.box.hear(frame.Kind)
		case protocol.KindError:
			c.box.Logger.Warn("the relay refused a frame", "error", frame.Error)
		case protocol.KindBye:
			return errors.New(frame.Error)
		}
	}
}
