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

// run returns the state of the latest run with this id; Bytes is 0 if there is none.
func (l *ledger) run(ctx context.Context, id string) (runState, error) {
	run, known := l.runs[id]
	for reuse := 0; !known && l.head.Seq > 0; reuse++ {
		last, err := l.hub.RunHead(ctx, l.channel, runKey(id, reuse))
		if err != nil {
			return run, err
		}
		if last != nil {
			run = last.state.Run
			run.Reuse = reuse
		}
		known = last == nil
	}
	return run.clone(), nil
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
		if *run, err = l.run(ctx, id); err != nil {
			return false, err
		}
		if run.supersededBy(rec, opens) {
			*run = runState{Reuse: run.Reuse + 1}
		}
		if run.Bytes == 0 {
			run.Began, d.state.Latest = l.head, l.head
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
	d.addFact(protocol.Gap{Header: protocol.Header{Timestamp: timestamp, RunID: d.id}, From: from, To: to, Missing: float64(d.reported)})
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
