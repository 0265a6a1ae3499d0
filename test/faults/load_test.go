//go:build unix && faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scenerelay/scenerelay/internal/testkit"
	"github.com/scenerelay/scenerelay/protocol"
)

// batchSize is the mean. The largest is then the real CLI's, and all together send about 2,500 events a second.
const batchSize = 25

// A channel is one with its clients.
type channel struct {
	name      string
	producers []*producer
	viewers   []*viewer
	box       *box
}

// A load is all of a rig's clients.
type load struct {
	rig      *rig
	channels []*channel
	// shared has a producer and a viewer on each relay, so its silences are the cluster's.
	shared *channel
	// judged counts the runs that were sent for the coordinators to judge.
	judged int

	stopSending context.CancelFunc
	sending     sync.WaitGroup
}

func startLoad(r *rig, seed uint64) *load {
	l := &load{rig: r}
	seeds := rand.New(rand.NewPCG(seed, 1))
	fork := func() *rand.Rand { return rand.New(rand.NewPCG(seeds.Uint64(), 0)) }
	var relayURLs []string
	shared, unnumbered, raced := l.open("shared"), l.open("unnumbered"), l.open("raced")
	for i, relay := range r.relays {
		relayURLs = append(relayURLs, relay.url)
		for c, p := range map[*channel]*producer{
			shared:     {name: fmt.Sprint("cli", i)},
			unnumbered: {name: fmt.Sprint("lines", i), unnumbered: true},
			raced:      {name: "raced", racer: true},
		} {
			p.url, p.token, p.relay = r.channelURL(i, c.name, "/events"), r.token, relay
			c.producers = append(c.producers, p)
		}
	}
	for _, b := range []*box{
		startBox(r, "box-on-relays", "--url", strings.Join(relayURLs, ","), "--token", r.token),
		startBox(r, "box-on-nats", r.store...),
	} {
		c := l.open(b.channel)
		c.box, c.producers = b, []*producer{{name: "box", url: b.reportURL, token: b.token, oneRun: true}}
	}
	l.shared = shared

	var ctx context.Context
	ctx, l.stopSending = context.WithCancel(r.t.Context())
	r.t.Cleanup(l.sending.Wait)
	for _, c := range l.channels {
		for _, p := range c.producers {
			p.rand = fork()
			l.sending.Go(func() { p.run(ctx, r.t.Context(), batchSize) })
		}
		if c.box != nil {
			rand := fork()
			l.sending.Go(func() { c.box.steer(ctx, rand) })
		}
	}
	l.sending.Go(func() { l.judged = r.replayRecording(ctx) })
	l.awaitFlow()
	return l
}

// open adds a channel with a viewer on each relay.
func (l *load) open(name string) *channel {
	c := &channel{name: name}
	for home := range l.rig.relays {
		v := &viewer{rig: l.rig, channel: name, home: home, transport: testkit.Transports[(home+len(l.channels))%2]}
		c.viewers = append(c.viewers, v)
		go v.run(l.rig.t.Context())
	}
	l.channels = append(l.channels, c)
	return c
}

// awaitFlow waits until new events go from every serving relay to every viewer of the shared channel.
func (l *load) awaitFlow() {
	l.rig.t.Helper()
	since := time.Now()
	for _, p := range l.shared.producers {
		testkit.Eventually(l.rig.t, p.relay.name+" confirms events", func() bool { return !p.relay.serving.Load() || p.confirmedSince(since) })
	}
	since = time.Now()
	for i, v := range l.shared.viewers {
		testkit.Eventually(l.rig.t, fmt.Sprint("viewer ", i, " gets events"), func() bool { return v.heardSince(since) })
	}
}

// awaitAnswers waits until each of the shared channel's producers has had an answer to a new batch.
func (l *load) awaitAnswers() {
	for _, p := range l.shared.producers {
		before := p.answered.Load()
		testkit.Eventually(l.rig.t, p.relay.name+" answers", func() bool { return p.answered.Load() > before+1 })
	}
}

// confirmed counts events once, though racers each confirm the same.
func (l *load) confirmed() (events int) {
	for _, c := range l.channels {
		for i, p := range c.producers {
			if i == 0 || !p.racer {
				events += int(p.confirmed.Load())
			}
		}
	}
	return events
}

// finish stops the senders, and returns each channel's history.
func (l *load) finish() map[string]History {
	l.stopSending()
	for _, c := range l.channels {
		for _, p := range c.producers {
			testkit.Eventually(l.rig.t, p.name+" has its last batch confirmed", p.finished.Load)
		}
	}
	l.sending.Wait()
	histories := map[string]History{}
	for _, c := range l.channels {
		histories[c.name] = l.history(c)
	}
	return histories
}

// history ends a channel with one more run, and reads all up to that.
func (l *load) history(c *channel) (h History) {
	r, closer := l.rig, c.producers[0]
	last := Batch{Run: "last", To: 1}
	if c.box != nil { // its spool is in order, so the last batch must go the same way
		last = closer.batches[len(closer.batches)-1]
		h.Commands = c.box.commands
		final := &h.Commands[len(h.Commands)-1]
		final.Acted = append(final.Acted, c.box.acted()...)
	} else {
		if last.Answer = closer.post(last); last.Answer == Unanswered {
			r.t.Fatalf("%s did not take its last event", c.name)
		}
		h.Producers = append(h.Producers, []Batch{last})
	}
	for _, p := range c.producers {
		h.Producers = append(h.Producers, p.batches)
	}
	reader := testkit.View(r.t, r.channelURL(0, c.name, "/ws?since=start"), r.bearer()...)
	h.Log = slices.DeleteFunc(reader.Until(r.t, testkit.Event(last.Run, last.To-1)), func(m testkit.Message) bool { return m.Kind == protocol.KindNotice })
	for i, v := range c.viewers {
		var seen []uint64
		testkit.Eventually(r.t, fmt.Sprint("viewer ", i, " of ", c.name, " has the last event"), func() bool {
			seen = v.upTo(h.Log[len(h.Log)-1])
			return seen != nil
		})
		h.Viewers = append(h.Viewers, seen)
	}
	return h
}
