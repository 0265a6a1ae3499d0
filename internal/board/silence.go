package board

import (
	"time"

	"github.com/scenerelay/scenerelay/internal/runstate"
)

// DefaultPatience is how long a run may be silent before it is abandoned. It is
// four times the CLI's default limit for a whole scene.
const DefaultPatience = 2 * time.Minute

const (
	// outage is how long the store, which is asked every two seconds, may go
	// without answering before silence stops being the producers' own.
	outage = 8 * time.Second
	// recovery is how long boxes get to come back after a start or an outage.
	recovery = 30 * time.Second
)

func (b *Board) confirm() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Sub(b.confirmed) > outage {
		b.steady = now
	}
	b.confirmed = now
}

// A Lull is a run that has not ended, and when it was last heard from.
type Lull struct {
	Channel string
	Status  runstate.Status
	// Claim is that of the run's box, if it named one, and First its first sequence.
	Claim string
	First uint64
	Heard time.Time
}

// Held reports whether a run is paused on a box that is connected. Such a run is
// never abandoned.
func (b *Board) Held(l Lull) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.channels[l.Channel].holds(l)
}

func (c *channel) holds(l Lull) bool {
	if c == nil || l.Status != runstate.Paused || !c.owner.Connected {
		return false
	}
	if l.Claim != "" {
		return l.Claim == c.owner.Claim
	}
	// An owner that logs no launch is taken to run the channel's latest run.
	for _, r := range c.records {
		if r.First > l.First {
			return false
		}
	}
	return true
}

// Lapsed reports whether a run has been silent for longer than patience. A
// paused run's silence begins when its box leaves.
func (b *Board) Lapsed(l Lull, patience time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, c := time.Now(), b.channels[l.Channel]
	switch {
	case !l.Status.Active() || now.Sub(l.Heard) < patience || c.holds(l):
		return false
	case b.awaited > 0 || now.Sub(b.confirmed) > outage:
		return false
	case l.Status == runstate.Paused:
		return now.Sub(b.steady) >= patience && (c == nil || now.Sub(c.parted) >= patience)
	}
	return now.Sub(b.steady) >= min(patience, recovery)
}
