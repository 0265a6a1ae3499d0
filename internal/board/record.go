package board

import (
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/protocol"
)

// recordFormat is the version of a [Record]. It also rises when the fold's rules
// change, so that the coordinator folds every run again.
const recordFormat = 1

// Bucket returns the KV bucket of records, whose keys are a channel and a run.
func Bucket(hub *fanout.Hub) fanout.Bucket { return hub.Bucket("runs") }

// A Record is a run's summary as of one envelope. It is never modified once shared.
type Record struct {
	Place
	// Silent is true if the coordinator has given up waiting for the next
	// envelope, which it does after Patience milliseconds.
	Silent   bool  `json:"silent,omitzero"`
	Patience int64 `json:"patience,omitzero"`
	runstate.Summary
}

// A Place says how much of a run has been folded.
type Place struct {
	// Store is the [fanout.Inventory]'s.
	Store int64 `json:"store"`
	// First and Seq are the sequences of the first and last envelopes, and Began
	// and Updated their times of arrival, in milliseconds.
	First     uint64 `json:"first"`
	Seq       uint64 `json:"seq"`
	Envelopes uint64 `json:"envelopes"`
	Began     int64  `json:"began"`
	Updated   int64  `json:"updated"`
}

// Covers reports whether r, which may be nil, is of all that the log holds of a run.
func (r *Record) Covers(log fanout.Inventory, id fanout.RunID) bool {
	return r != nil && r.Store == log.Store && r.Envelopes == log.Envelopes[id]
}

type storedRecord struct {
	Format int `json:"v"`
	*Record
	Results []byte `json:"results,omitempty"`
}

// Encode returns r as a KV value.
func (r *Record) Encode() ([]byte, error) {
	return protocol.Marshal(storedRecord{recordFormat, r, r.Results.Pack()})
}

// Open reads a KV entry. An unset key gives nil.
func Open(e fanout.Entry) (*Record, error) {
	if len(e.Value) == 0 {
		return nil, nil
	}
	stored := storedRecord{Record: new(Record)}
	err := json.Unmarshal(e.Value, &stored)
	if err == nil {
		stored.Record.Results, err = runstate.Unpack(stored.Results)
	}
	if err != nil || stored.Format != recordFormat || len(e.Key) != 2 {
		return nil, fmt.Errorf("the state of %q is not a record of format %d", e.Key, recordFormat)
	}
	return stored.Record, nil
}

// Heard is when the run's last envelope arrived.
func (p Place) Heard() time.Time { return time.UnixMilli(p.Updated) }
