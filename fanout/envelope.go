package fanout

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/scenerelay/scenerelay/protocol"
)

// stateHeader is the NATS header that holds an envelope's state, as JSON.
const stateHeader = "Scenerelay"

// An Envelope is one message of the log: some events of one run.
type Envelope struct {
	Channel string
	// Run is the run's id, or "" for a fact about the channel. It is the events'
	// runId, with "~2", "~3" and so on for later runs that used the same one.
	Run string
	// Link is the envelope itself, and Prev the channel's envelope before it.
	Link, Prev Link
	// Time is when the store took it.
	Time time.Time
	// Lines holds the events, each followed by a newline. It must not be modified.
	Lines []byte

	state state
}

// state is what an envelope says about its channel and its run once it is
// stored, so that a writer needs to read nothing older.
type state struct {
	Format int    `json:"v"`
	Mark   uint32 `json:"mark"`
	Prev   Link   `json:"prev,omitzero"`
	channelState
	Run runState `json:"run,omitzero"`
}

type channelState struct {
	// Latest is the place where the channel's latest run began.
	Latest Link `json:"latest,omitzero"`
	// Unnamed is the run that events without a runId join.
	Unnamed string `json:"unnamed,omitzero"`
	// Bytes is the size of the channel's runs.
	Bytes int64 `json:"bytes,omitzero"`
	// Removed is the last envelope of the run that was removed last.
	Removed Link `json:"removed,omitzero"`
	// Reused finds an id's latest run even when those before it have been removed.
	Reused reuses `json:"reused,omitzero"`
}

// Events yields each event, without its newline.
func (e *Envelope) Events() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(e.Lines) {
			if !yield(bytes.TrimSuffix(line, newline)) {
				return
			}
		}
	}
}

var newline = []byte{'\n'}

// Began is the place in the channel just before the first envelope of e's run.
func (e *Envelope) Began() Link { return e.state.Run.Began }

// RemovedRun returns the run whose removal e announces, or "". The run's
// envelopes that came before e are gone, or soon will be.
func (e *Envelope) RemovedRun() string {
	if e.Run != "" {
		return ""
	}
	fact, _ := protocol.DecodeFact(e.Lines)
	removed, _ := fact.(protocol.Removed)
	return removed.Run
}

// openEnvelope reads a stored message. A nil message gives a nil envelope.
func openEnvelope(m *jetstream.RawStreamMsg) (*Envelope, error) {
	if m == nil {
		return nil, nil
	}
	e := &Envelope{Time: m.Time, Lines: m.Data}
	if err := json.Unmarshal([]byte(m.Header.Get(stateHeader)), &e.state); err != nil || e.state.Format != storeFormat {
		return nil, fmt.Errorf("message %d on %s is not an envelope of format %d", m.Sequence, m.Subject, storeFormat)
	}
	e.Channel, e.Run = splitSubject(m.Subject)
	e.Link, e.Prev = Link{m.Sequence, e.state.Mark}, e.state.Prev
	return e, nil
}

// linkOf is the place after e, or the start of the channel if e is nil.
func linkOf(e *Envelope) Link {
	if e == nil {
		return Link{}
	}
	return e.Link
}
