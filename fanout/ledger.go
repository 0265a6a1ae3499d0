package fanout

import (
	"context"

	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// envelopeBytes, with one event and a header more, stays below NATS's
	// default limit of 1 MiB a message.
	envelopeBytes = 384 << 10
	// knownRuns bounds a ledger's memory. A run that it forgets is read again.
	knownRuns = 64
)

// A ledger is a writer's picture of its channel. It is true for as long as head
// is the channel's last envelope, which is the condition of every append.
type ledger struct {
	hub     *Hub
	channel string
	head    Link
	channelState
	runs map[string]runState // by runId, the latest run that used it
}

// readLedger tries until ctx ends.
func (h *Hub) readLedger(ctx context.Context, channel string) (*ledger, error) {
	head, err := h.Head(ctx, channel)
	if err != nil {
		return nil, err
	}
	l := &ledger{hub: h, channel: channel, head: linkOf(head), runs: map[string]runState{}}
	if head != nil {
		l.channelState = head.state.channelState
		if head.Run != "" && head.state.Run.Reuse == 0 {
			l.runs[head.Run] = head.state.Run
		}
	}
	return l, nil
}

// run returns the state of the run that rec belongs to; Bytes is 0 if that is a new one.
func (l *ledger) run(ctx context.Context, id string, rec protocol.Record, opens bool) (run runState, err error) {
	run, known := l.runs[id]
	if !known {
		if run, _, err = l.search(ctx, id, l.Reused.of(id)); err != nil {
			return run, err
		}
	}
	if run.supersededBy(rec, opens) {
		_, vacant, err := l.search(ctx, id, run.Reuse+1)
		return runState{Reuse: vacant}, err
	}
	return run.clone(), nil
}

// search reads an id's keys from a count of reuse on, until one is vacant. It
// returns the last of that id's runs among them, or else an empty one at the vacancy.
func (l *ledger) search(ctx context.Context, id string, from int) (latest runState, vacant int, _ error) {
	for vacant = from; l.head.Seq > 0; vacant++ {
		last, err := l.hub.RunHead(ctx, l.channel, runKey(id, vacant))
		if err != nil {
			return latest, 0, err
		} else if last == nil {
			break
		} else if last.state.Run.Reuse == vacant { // or else the key is another id's, such as "r~2"
			latest = last.state.Run
		}
	}
	if latest.Bytes == 0 {
		latest.Reuse = vacant
	}
	return latest, vacant, nil
}

// A draft is the next envelope, and the channel's state once it is stored.
type draft struct {
	id, key string // the events' runId, and the run's id in the store
	lines   []byte
	events  int
	state   state
	// reported is the count of missing events that the lines have told viewers.
	reported int64
	// fates has one entry for each record that the draft accounts for.
	fates []fate
}

type fate byte

const (
	fateStored fate = iota
	fateRepeat
	fateTooLarge
)

func (l *ledger) newDraft() *draft {
	return &draft{state: state{Format: storeFormat, Mark: newMark(), Prev: l.head, channelState: l.channelState}}
}

// offer adds rec to d, or reports false if it belongs in a later envelope.
func (l *ledger) offer(ctx context.Context, d *draft, rec protocol.Record) (bool, error) {
	id, opens := rec.Run(d.state.Unnamed)
	run := &d.state.Run
	if len(d.fates) == 0 {
		var err error
		if *run, err = l.run(ctx, id, rec, opens); err != nil {
			return false, err
		}
		if run.Bytes == 0 {
			run.Began, d.state.Latest = l.head, l.head
			d.state.Reused = l.Reused.with(id, run.Reuse)
		}
		d.id, d.key, d.reported = id, runKey(id, run.Reuse), run.Missing
	} else if id != d.id || len(d.lines) >= envelopeBytes || run.supersededBy(rec, opens) {
		return false, nil
	}
	switch {
	case run.repeats(rec):
		d.fates = append(d.fates, fateRepeat)
	case run.Bytes >= l.hub.opts.Retention.runBytes():
		d.fates = append(d.fates, fateTooLarge)
	default:
		if opens {
			d.state.Unnamed = id
		}
		if skipped := run.admit(rec); skipped > 0 {
			d.reportGap(rec.Timestamp, new(float64(rec.Seq-skipped)), new(float64(rec.Seq-1)))
		}
		d.addLine(rec.Named(id).Payload)
		if run.Missing == 0 && d.reported > 0 {
			d.reportGap(rec.Timestamp, nil, nil)
		}
		d.fates = append(d.fates, fateStored)
	}
	return true, nil
}

// seal reports a gap that late events have narrowed but not closed.
func (d *draft) seal(timestamp float64) {
	if d.state.Run.Missing != d.reported {
		d.reportGap(timestamp, nil, nil)
	}
}

func (d *draft) reportGap(timestamp float64, from, to *float64) {
	d.reported = d.state.Run.Missing
	d.addFact(protocol.Gap{Timestamp: timestamp, RunID: d.id, From: from, To: to, Missing: float64(d.reported)})
}

func (d *draft) addFact(fact protocol.Event) {
	line, _ := protocol.EncodeEvent(fact) // its numbers are finite
	d.addLine(line)
}

func (d *draft) addLine(event []byte) {
	d.lines = append(append(d.lines, event...), '\n')
	d.events++
	if d.key != "" {
		d.state.Run.Bytes += int64(len(event) + 1)
		d.state.Bytes += int64(len(event) + 1)
	}
}

// apply notes that d was stored at seq.
func (l *ledger) apply(d *draft, seq uint64) {
	l.head, l.channelState = Link{seq, d.state.Mark}, d.state.channelState
	if len(l.runs) >= knownRuns || d.key == "" {
		clear(l.runs)
	}
	if d.key != "" {
		l.runs[d.id] = d.state.Run
	}
}
