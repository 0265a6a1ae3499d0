package box

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// runs names and numbers the events of one launch, so that a relay can tell a
// resend from a new event, and adds the box's own facts.
type runs struct {
	// floors holds the next free number of each run that this box has ended, and
	// inherited that of each run in a spool that another box left.
	floors, inherited map[string]int64
	describe          func(protocol.Header) protocol.Launch

	byID    map[string]*run
	order   []*run
	unnamed string
	// active has begun with a run:start, and has had no run:end.
	active *run
	// failed is true once a run:end has counted a failure.
	failed bool
}

// A run maps its producer's numbers to the box's. The two differ by the events
// that had no number, so the producer's gaps stay gaps and its repeats stay repeats.
type run struct {
	id     string
	opener []byte // its run:start
	ended  bool
	// expected is the producer's next number, and next the box's.
	expected, next int64
	shifts         []shift
	// The Launch fact takes the number after the producer's first, so that another
	// box would number the same events alike. first is NoSeq if there is none.
	first     int64
	described bool
}

// A shift is what is added to the producer's numbers, starting at from.
type shift struct{ from, by int64 }

func (rs *runs) unheard() bool { return len(rs.order) == 0 }

// add returns what to forward for records.
func (rs *runs) add(records []protocol.Record) []protocol.Record {
	out := make([]protocol.Record, 0, len(records)+1)
	for _, rec := range records {
		id, opens := rec.Run(rs.unnamed)
		if opens {
			rs.unnamed = id
		}
		r := rs.byID[id]
		if r == nil || opens || rec.Start && r.opener != nil && (rec.Seq == protocol.NoSeq || !bytes.Equal(r.opener, rec.Payload)) {
			r = rs.open(id, rec)
		}
		seq := rec.Seq
		if rec.RunID == "" && seq < r.expected { // a number proves nothing about an event with no run
			seq = protocol.NoSeq
		}
		named := rec.Named(id)
		named.Seq = r.number(seq)
		out = append(out, named)

		starts := rec.Start && r.opener == nil
		if starts {
			r.opener, r.ended, rs.active = bytes.Clone(rec.Payload), false, r
		} else if protocol.TypeOf(rec.Payload) == protocol.TypeRunEnd {
			if r.ended = true; rs.active == r {
				rs.active = nil
			}
			event, _ := protocol.DecodeEvent(rec.Payload)
			end, _ := event.(protocol.RunEnd)
			rs.failed = rs.failed || end.Summary.Failed > 0 || end.Summary.Assertions.Failed > 0
		}
		switch launch := rs.describe(protocol.Header{Timestamp: rec.Timestamp, RunID: id}); {
		case !r.described && seq == r.first && seq != protocol.NoSeq:
			out, r.described = append(out, fact(launch, named.Seq+1)), true
		case starts || !r.described && r.first == protocol.NoSeq:
			out, r.described = append(out, fact(launch, r.number(protocol.NoSeq))), true
		}
	}
	return out
}

// open begins a run whose first event to arrive is rec.
func (rs *runs) open(id string, rec protocol.Record) *run {
	base := rs.floors[id]
	if earlier := rs.byID[id]; earlier != nil {
		base, earlier.ended = earlier.next, true // nothing can be added to it now
	}
	r := &run{id: id, first: protocol.NoSeq, next: max(base, rs.inherited[id])}
	if rec.Seq != protocol.NoSeq {
		if r.first = 0; rec.Start {
			r.first, r.next = rec.Seq, 0
		}
		r.shifts = []shift{{0, base}, {r.first + 1, base + 1}}
		r.expected, r.next = r.first+1, max(r.next, base+r.first+2)
		if rec.RunID == "" && rec.Seq == r.first {
			r.expected = r.first // so that it is not taken for a straggler
		}
	}
	if rs.byID == nil {
		rs.byID = map[string]*run{}
	}
	rs.byID[id], rs.order = r, append(rs.order, r)
	return r
}

// number returns the box's number for the producer's, which may be NoSeq.
func (r *run) number(seq int64) int64 {
	if seq == protocol.NoSeq {
		if last := len(r.shifts) - 1; last >= 0 && r.shifts[last].from == r.expected {
			r.shifts = r.shifts[:last]
		}
		r.next++
		r.shifts = append(r.shifts, shift{r.expected, r.next - r.expected})
		return r.next - 1
	}
	i, exact := slices.BinarySearchFunc(r.shifts, seq, func(s shift, seq int64) int { return cmp.Compare(s.from, seq) })
	if !exact {
		i--
	}
	n := seq + r.shifts[i].by
	r.expected, r.next = max(r.expected, seq+1), max(r.next, n+1)
	return n
}

// close returns the facts that say how the launch's unfinished runs ended. A
// command that failed by itself with no event gets a run for the purpose.
func (rs *runs) close(status int, cause string) (out []protocol.Record) {
	now := protocol.Record{Seq: protocol.NoSeq, Timestamp: float64(time.Now().UnixMilli())}
	if rs.unheard() && status != 0 && cause != protocol.CauseReplay {
		id, _ := now.Run("")
		r := rs.open(id, now)
		out = append(out, fact(rs.describe(protocol.Header{Timestamp: now.Timestamp, RunID: id}), r.number(protocol.NoSeq)))
	}
	for _, r := range rs.order {
		if !r.ended {
			exit := protocol.Exit{Timestamp: now.Timestamp, RunID: r.id, Status: float64(status), Cause: cause}
			out = append(out, fact(exit, r.number(protocol.NoSeq)))
		}
		rs.floors[r.id] = r.next
	}
	return out
}

func fact(e protocol.Event, seq int64) protocol.Record {
	payload, _ := protocol.EncodeEvent(e) // its numbers are finite
	return protocol.Record{Payload: payload, Seq: seq, RunID: e.Meta().RunID, Timestamp: e.Meta().Timestamp}
}
