package fanout

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// A RunID names a run among all channels.
type RunID struct{ Channel, Run string }

// An Inventory lists stored runs without reading them.
type Inventory struct {
	// Store tells this log from one that was wiped, whose sequences it uses again.
	Store int64
	// Last is a sequence that the log had reached before its runs were counted.
	Last uint64
	// Envelopes counts those of each run.
	Envelopes map[RunID]uint64
}

// Inventory lists the runs of a channel, or with "" of all. It tries until ctx ends.
func (h *Hub) Inventory(ctx context.Context, channel string) (Inventory, error) {
	subjects := logPrefix + ">"
	if channel != "" {
		subjects = channelSubjects(channel)
	}
	stream, err := persist(ctx, func(ctx context.Context) (jetstream.Stream, error) { return h.js.Stream(ctx, logStream) })
	if err != nil {
		return Inventory{}, err
	}
	before := stream.CachedInfo()
	info, err := persist(ctx, func(attempt context.Context) (*jetstream.StreamInfo, error) {
		if channel == "" { // a large log takes longer than an attempt is given
			var cancel context.CancelFunc
			attempt, cancel = context.WithTimeout(ctx, readPatience)
			defer cancel()
		}
		return stream.Info(attempt, jetstream.WithSubjectFilter(subjects))
	})
	if err != nil {
		return Inventory{}, err
	}
	inventory := Inventory{before.Created.UnixMicro(), before.State.LastSeq, make(map[RunID]uint64, len(info.State.Subjects))}
	for subject, count := range info.State.Subjects {
		if channel, run := splitSubject(subject); run != "" {
			inventory.Envelopes[RunID{channel, run}] = count
		}
	}
	return inventory, nil
}

// Removals returns, for each run whose removal is still on record, the sequence
// at which that was last announced. It tries until ctx ends.
func (h *Hub) Removals(ctx context.Context) (map[RunID]uint64, error) {
	removals := map[RunID]uint64{}
	_, err := h.scan(ctx, logStream, logPrefix+"*."+emptyToken, 0, func(m *jetstream.RawStreamMsg) error {
		e, err := openEnvelope(m)
		if err == nil && e.RemovedRun() != "" {
			removals[RunID{e.Channel, e.RemovedRun()}] = e.Link.Seq
		}
		return err
	})
	return removals, err
}
