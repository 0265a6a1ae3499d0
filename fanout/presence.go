package fanout

import (
	"context"
	"crypto/rand"
	"encoding/json/v2"
	"hash/fnv"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	presencePrefix = "scenetest.presence."
	// A hub repeats its roll every rollInterval, and one that has missed three is
	// taken for dead.
	rollInterval = 5 * time.Second
	rollLifetime = 3*rollInterval + time.Second
	// rollGap lets a crowd's arrivals share one message.
	rollGap = 100 * time.Millisecond
	// listedPeople bounds a roll at about 20 KB. People beyond it are counted, but
	// twice if they are on two hubs.
	listedPeople = 1000
)

// A Headcount is who is watching a channel, on all hubs.
type Headcount struct {
	People int `json:"people"`
	Tabs   int `json:"tabs"`
}

// A roll is one hub's share of a headcount.
type roll struct {
	Hub string `json:"hub"`
	// New asks the other hubs for theirs.
	New bool `json:"new,omitzero"`
	Headcount
	Listed []uint64 `json:"listed,omitzero"`

	heard time.Time
}

// A Presence counts the people who watch one channel. Nothing of it is stored.
// Its methods are safe for concurrent use.
type Presence struct {
	hub     *Hub
	subject string
	moved   chan struct{}

	mu   sync.Mutex
	tabs map[uint64]int // by person
}

// Presence returns a new count of a channel, which works while its Run does.
func (h *Hub) Presence(channel string) *Presence {
	return &Presence{hub: h, subject: presencePrefix + escape(channel), moved: make(chan struct{}, 1), tabs: map[uint64]int{}}
}

// Enter counts one more tab of a person, until leave is called.
func (p *Presence) Enter(person string) (leave func()) {
	hash := fnv.New64a()
	hash.Write([]byte(person))
	id := hash.Sum64()
	add := func(n int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.tabs[id] += n; p.tabs[id] == 0 {
			delete(p.tabs, id)
		}
		nudge(p.moved)
	}
	add(1)
	return func() { add(-1) }
}

func (p *Presence) roll() (r roll) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, tabs := range p.tabs {
		if r.People, r.Tabs = r.People+1, r.Tabs+tabs; len(r.Listed) < listedPeople {
			r.Listed = append(r.Listed, id)
		}
	}
	return r
}

// Run trades counts with the other hubs, and calls changed with each new total,
// until ctx ends.
func (p *Presence) Run(ctx context.Context, changed func(Headcount)) error {
	messages := make(chan *nats.Msg, liveBuffer)
	sub, err := p.hub.nc.ChanSubscribe(p.subject, messages)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	self, rolls := rand.Text(), map[string]roll{}
	publish := func(r roll) {
		r.Hub = self
		data, _ := json.Marshal(r)            // numbers always encode
		_ = p.hub.nc.Publish(p.subject, data) // the next one makes up for it
	}
	defer publish(roll{})

	call := time.NewTimer(0)
	defer call.Stop()
	hurried, isNew := true, true
	hurry := func() {
		if !hurried {
			hurried = true
			call.Reset(rollGap)
		}
	}
	for last, disturbed := (Headcount{}), p.hub.disturbed.next(); ; {
		select {
		case <-p.moved:
			hurry()
		case <-disturbed:
			disturbed, isNew = p.hub.disturbed.next(), true
			hurry()
		case msg := <-messages:
			var r roll
			if json.Unmarshal(msg.Data, &r) != nil || r.Hub == self {
				continue
			}
			if r.heard = time.Now(); r.New {
				hurry()
			}
			rolls[r.Hub] = r
		case <-call.C:
			r := p.roll()
			r.New, r.heard = isNew, time.Now()
			publish(r)
			rolls[self], hurried, isNew = r, false, false
			call.Reset(rollInterval)
		case <-ctx.Done():
			return ctx.Err()
		}
		maps.DeleteFunc(rolls, func(_ string, r roll) bool { return time.Since(r.heard) > rollLifetime })
		if total := sumRolls(rolls); total != last {
			last = total
			changed(total)
		}
	}
}

func sumRolls(rolls map[string]roll) (total Headcount) {
	var listed []uint64
	for _, r := range rolls {
		listed = append(listed, r.Listed...)
		total.People += r.People - len(r.Listed)
		total.Tabs += r.Tabs
	}
	slices.Sort(listed)
	total.People += len(slices.Compact(listed))
	return total
}
