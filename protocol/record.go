package protocol

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// NoSeq is the Seq of an event that its producer did not number.
const NoSeq = -1

// ErrEventTooLarge is wrapped by the error for an event above MaxEventBytes.
var ErrEventTooLarge = errors.New("the event is too large")

// A Record is one shaped event on its way from a producer to a sink. Make one
// with [NewRecord], or parse a body.
type Record struct {
	// Payload is the event as it was sent, as one line of valid UTF-8. It may
	// point into the body that it came in, and must not be modified.
	Payload []byte
	// Seq is the producer's number for the event, from 0, or NoSeq.
	Seq int64
	// RunID is the event's "runId" if that is a string, else "".
	RunID string
	// Timestamp is in milliseconds on the producer's clock.
	Timestamp float64
	// Start is true for a run:start.
	Start bool
}

// NewRecord checks that event is shaped and within the limits.
func NewRecord(event []byte, seq int64) (Record, error) {
	object, err := wholeObject(event)
	if err != nil {
		return Record{}, err
	}
	sh, _ := readShape(&walker{data: object})
	return sh.record(object, seq, "")
}

// record builds the Record for the event that sh was read from. To save an
// allocation it reuses likelyRun if that is the event's run.
func (sh *shape) record(event []byte, seq int64, likelyRun string) (Record, error) {
	timestamp, err := sh.check()
	if err != nil {
		return Record{}, err
	}
	r := Record{Payload: oneLine(event), Seq: seq, Timestamp: timestamp, Start: equals(sh.typ, TypeRunStart)}
	if equals(sh.runID, likelyRun) {
		r.RunID = likelyRun
	} else if isString(sh.runID) {
		r.RunID = unquote(sh.runID)
	}
	switch {
	case len(r.Payload) > MaxEventBytes:
		return Record{}, fmt.Errorf("%w: it has %d bytes, and the limit is 512 KiB", ErrEventTooLarge, len(r.Payload))
	case len(r.RunID) > MaxRunIDBytes:
		return Record{}, fmt.Errorf(`"runId" has %d bytes; the limit is %d`, len(r.RunID), MaxRunIDBytes)
	case tooDeep(r.Payload):
		return Record{}, fmt.Errorf("the event's nesting passes the limit of %d levels", MaxDepth)
	}
	return r, nil
}

// oneLine makes valid JSON safe for SSE, where CR or LF ends a message, and for
// WebSocket, where broken UTF-8 ends the connection. It copies only if it must.
func oneLine(event []byte) []byte {
	if !utf8.Valid(event) {
		event = bytes.ToValidUTF8(event, []byte("\uFFFD"))
	}
	if bytes.IndexByte(event, '\n') >= 0 || bytes.IndexByte(event, '\r') >= 0 {
		compact := jsontext.Value(bytes.Clone(event))
		_ = compact.Compact() // it was valid, and Compact keeps strings and numbers as written
		event = compact
	}
	return event
}

func tooDeep(event []byte) bool {
	if len(event) <= 2*MaxDepth {
		return false
	}
	w := walker{data: event}
	w.value()
	return w.deepest > MaxDepth
}

// Run names the run that r belongs to, and reports whether r opens it.
//
// That is r's own RunID if it has one. Otherwise a run:start or a Seq of 0 opens
// a run named by its timestamp, and any other event joins unnamed: the latest
// run that was opened in this way, or "" for none.
func (r Record) Run(unnamed string) (id string, opens bool) {
	switch {
	case r.RunID != "":
		return r.RunID, false
	case unnamed != "" && !r.Start && r.Seq != 0:
		return unnamed, false
	case math.Abs(r.Timestamp) < 1e21 && math.Abs(r.Timestamp) >= 1:
		return strconv.FormatFloat(r.Timestamp, 'f', -1, 64), true
	}
	return strconv.FormatFloat(r.Timestamp, 'g', -1, 64), true
}

// Named returns r with id in place of a missing or empty "runId". Any other
// value there is left as it is.
func (r Record) Named(id string) Record {
	if r.RunID != "" {
		return r
	}
	sh, _ := readShape(&walker{data: r.Payload})
	quoted := appendQuoted(nil, id)
	switch string(sh.runID) {
	case "":
		r.Payload = slices.Concat(r.Payload[:len(r.Payload)-1], []byte(`,"runId":`), quoted, []byte("}"))
	case `""`:
		r.Payload = slices.Concat(r.Payload[:sh.runIDEnd-2], quoted, r.Payload[sh.runIDEnd:])
	default:
		return r
	}
	r.RunID = id
	return r
}
