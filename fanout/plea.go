package fanout

import (
	"context"
	"encoding/json/v2"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A writer that wins an append knows the channel's head, while the losers must
// read it, so on a busy channel the same one would win for ever. A loser
// therefore pleads, and the others wait until it has had its turn. Only fairness
// rests on pleas, so one may be lost, and clocks may differ.
const (
	pleaSubject = "scenetest.pleas"
	// lossesBeforePlea lets a chance collision pass without a word.
	lossesBeforePlea = 2
	// pleaLife bounds the wait for a writer that has died. A live one pleads again.
	pleaLife = 500 * time.Millisecond
)

// A plea asks a channel's other writers to wait. The oldest goes first.
type plea struct {
	Channel string `json:"channel"`
	ID      uint32 `json:"id"`
	// Since is when its writer first lost, in Unix microseconds. Zero withdraws it.
	Since int64 `json:"since,omitzero"`

	expires time.Time
}

// pleas holds those that a hub has heard, which are few.
type pleas struct {
	mu      sync.Mutex
	open    []plea
	changed beacon
}

func (p *pleas) hear(msg *nats.Msg) {
	heard, now := plea{}, time.Now()
	if json.Unmarshal(msg.Data, &heard) != nil {
		return
	}
	p.mu.Lock()
	p.open = slices.DeleteFunc(p.open, func(o plea) bool { return o.ID == heard.ID || now.After(o.expires) })
	if heard.expires = now.Add(pleaLife); heard.Since != 0 {
		p.open = append(p.open, heard)
	}
	p.mu.Unlock()
	p.changed.fire()
}

// ahead returns how long a plea that is older than since may still last.
func (p *pleas) ahead(channel string, since int64) (wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range p.open {
		if o.Channel == channel && o.Since < since {
			wait = max(wait, time.Until(o.expires))
		}
	}
	return wait
}

// A contender is one writer's place in the race for its channel.
type contender struct {
	hub    *Hub
	plea   plea
	losses int
}

func (h *Hub) contend(channel string) *contender {
	return &contender{hub: h, plea: plea{Channel: channel}}
}

// yield waits for the writers that have been losing for longer.
func (c *contender) yield(ctx context.Context) {
	pleas, since := &c.hub.pleas, c.plea.Since
	if c.losses == 0 {
		since = math.MaxInt64
	}
	for pleas.ahead(c.plea.Channel, since) > 0 && ctx.Err() == nil {
		if c.losses == 0 { // waiting is losing too, or others' new pleas would keep it out
			c.lost()
			since = c.plea.Since
		}
		changed := pleas.changed.next()
		select {
		case <-changed:
		case <-time.After(pleas.ahead(c.plea.Channel, since)):
		case <-ctx.Done():
		}
	}
}

func (c *contender) lost() {
	if c.losses++; c.losses == 1 {
		c.plea.ID, c.plea.Since = rand.Uint32(), time.Now().UnixMicro()
	}
	c.send()
}

// done is called when the writer has stored its events, or given up on them.
func (c *contender) done() {
	c.plea.Since = 0
	c.send()
	c.losses = 0
}

func (c *contender) send() {
	if c.losses < lossesBeforePlea {
		return
	}
	if data, err := json.Marshal(c.plea); err == nil {
		_ = c.hub.nc.Publish(pleaSubject, data) // it may be lost
	}
}
