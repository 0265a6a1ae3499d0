package relay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// An uplink that has been silent for this long is pinged, and has as long
	// again to answer. An owner gets less, since viewers are told that it is there.
	producerSilence = 20 * time.Second
	ownerSilence    = 4 * time.Second
	// strandedBeats is how many beats a box waits on a relay that has lost the store.
	strandedBeats = 2
)

// A pulse knows when a client was last heard. Any byte of a frame counts, since
// on a slow line a pong waits behind a large frame.
type pulse struct {
	heard     atomic.Pointer[time.Time]
	suspended atomic.Bool
}

func (p *pulse) beat() { p.heard.Store(new(time.Now())) }

func (p *pulse) Write(data []byte) (int, error) {
	p.beat()
	return len(data), nil
}

// suspend excuses the client's silence for as long as the relay is not reading.
func (p *pulse) suspend() (resume func()) {
	p.suspended.Store(true)
	return func() {
		p.beat()
		p.suspended.Store(false)
	}
}

func (p *pulse) silentFor(d time.Duration) bool {
	return !p.suspended.Load() && time.Since(*p.heard.Load()) >= d
}

// watch ends an uplink whose producer has frozen or vanished. A box that reports
// its clock gets heartbeats in return, for as long as this relay can serve it.
func (u *uplink) watch() {
	ticker := time.NewTicker(protocol.BoxBeat)
	defer ticker.Stop()
	for ctx, stranded := u.session.Context(), 0; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if u.box.clock.Load() != nil {
			if err := u.node.hub.Readable(); err == nil {
				stranded = 0
			} else if stranded++; stranded > strandedBeats {
				u.session.End(ending(err))
			}
			_ = u.socket.SendJSON(protocol.Signal{Kind: protocol.KindHeartbeat}) // a failure ends the session
		}
		silence := producerSilence
		if u.box.owns() {
			silence = ownerSilence
		}
		if u.pulse.silentFor(silence) {
			patient, cancel := context.WithTimeout(ctx, silence)
			if u.socket.Ping(patient) == nil {
				u.pulse.beat()
			} else if u.pulse.silentFor(silence) {
				u.session.End(session.TimedOut)
			}
			cancel()
		}
	}
}
