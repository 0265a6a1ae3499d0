package relay

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/quota"
	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/internal/wire"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// An uplink is not read while this much of it waits for the store, so a fast
	// producer is slowed down rather than refused.
	uplinkWindowBytes  = protocol.MaxBodyBytes
	uplinkWindowFrames = 1024
)

// An uplink is a producer's WebSocket. One goroutine reads frames and queues
// their events, and another acknowledges them in the same order.
type uplink struct {
	node    *Node
	session *session.Session
	socket  *wire.Socket
	window  *semaphore.Weighted
	unacked chan unacked
	tasks   sync.WaitGroup
	pulse   pulse
	box     remoteBox
}

// unacked is a frame whose events are with the hub.
type unacked struct {
	receipt *fanout.Receipt
	refused []protocol.Refusal
	tab     *quota.Tab
	size    int64
}

func (n *Node) uplink(w http.ResponseWriter, r *http.Request) {
	s, socket := n.openSocket(w, r, "uplink", n.hub.Readable()) // a refusal makes the producer try another relay
	if socket == nil {
		return
	}
	u := &uplink{node: n, session: s, socket: socket, window: semaphore.NewWeighted(uplinkWindowBytes),
		unacked: make(chan unacked, uplinkWindowFrames)}
	u.pulse.beat()
	defer u.tasks.Wait()
	u.tasks.Go(u.acknowledge)
	u.tasks.Go(u.watch)
	defer close(u.unacked)
	for {
		message, err := socket.Next()
		if err != nil {
			return
		}
		// A frame that cannot be queued ends the uplink: a later one must not overtake it.
		if err := u.take(message); err != nil {
			n.refused.WithLabelValues(classify(err).reason).Inc()
			s.End(ending(err))
		}
	}
}

// take reads one frame and acts on it.
func (u *uplink) take(message io.Reader) error {
	tab := u.node.openTab(u.session.Access)
	frame, err := readAll(tab.Reader(io.TeeReader(message, &u.pulse)), "frame", 0, protocol.MaxBodyBytes)
	if err != nil {
		tab.Close()
		return err
	}
	defer u.pulse.suspend()()
	batch, err := protocol.ParseEventsFrame(frame)
	if err == nil {
		return u.queue(batch, unacked{refused: batch.Refused, tab: tab, size: int64(len(frame))})
	}
	tab.Close()
	var control protocol.Control
	if errors.Is(err, protocol.ErrNotEvents) {
		control, err = protocol.ParseControl(frame)
	}
	if err != nil {
		u.complain(errBadRequest, err)
		return nil
	}
	if control.Clock > 0 {
		u.box.clock.Store(&fanout.Reading{Clock: control.Clock, Arrived: time.Now()})
	}
	switch control.Kind {
	case protocol.KindClaim:
		return u.claim(control.Claim)
	case protocol.KindResult:
		u.box.settle(control)
	case protocol.KindHeartbeat:
	default:
		u.complain(errBadRequest, fmt.Errorf("unknown kind %.40q", control.Kind))
	}
	return nil
}

// complain answers a frame with err, for the reason that class has.
func (u *uplink) complain(class, err error) {
	reason := classify(class).reason
	u.node.refused.WithLabelValues(reason).Inc()
	u.socket.Complain(reason, err)
}

func (u *uplink) queue(batch protocol.Batch, frame unacked) (err error) {
	if err = u.window.Acquire(u.session.Context(), frame.size); err == nil {
		frame.receipt, err = u.node.enqueue(u.session.Access, batch.Records)
	}
	if err != nil {
		frame.tab.Close()
		return err
	}
	if batch.RefusedCount > 0 {
		u.node.refused.WithLabelValues(classify(errBadEvents).reason).Inc()
	}
	u.unacked <- frame
	return nil
}

// acknowledge outlasts the connection, so that each frame stays charged to its
// sender until the hub is done with it.
func (u *uplink) acknowledge() {
	for frame := range u.unacked {
		stored, err := frame.receipt.Wait(u.node.ctx)
		frame.tab.Close()
		u.window.Release(frame.size)
		if errors.Is(err, fanout.ErrRunTooLarge) {
			frame.refused = append(frame.refused, protocol.Refusal{Error: err.Error()})
		} else if err != nil {
			u.session.End(ending(err))
		}
		if u.session.Context().Err() == nil {
			_ = u.socket.SendJSON(protocol.Ack{Kind: protocol.KindAck, Count: stored, Refused: frame.refused}) // a failure ends the session
		}
	}
}
