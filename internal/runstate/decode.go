package runstate

import (
	"bytes"
	"errors"

	"github.com/scenerelay/scenerelay/protocol"
)

// Decoded holds events that are ready to be folded.
type Decoded []decoded

// A decoded has no event if it is to be skipped: as unknown, with its typ, or else as invalid.
type decoded struct {
	event         protocol.Event
	fact, unknown bool
	typ           string
}

// Decode does the part of [Run.AddLines] that costs most, and that needs no run
// and so no order. It may be called from many goroutines.
func Decode(lines []byte) Decoded {
	events := make(Decoded, 0, bytes.Count(lines, []byte{'\n'}))
	for line := range bytes.Lines(lines) {
		events = append(events, decode(line))
	}
	return events
}

func decode(payload []byte) (d decoded) {
	var err error
	if d.event, err = protocol.DecodeEvent(payload); errors.Is(err, protocol.ErrUnknownType) {
		d.fact = true
		if d.event, err = protocol.DecodeFact(payload); errors.Is(err, protocol.ErrUnknownType) {
			d.unknown, d.typ = true, Clip(protocol.TypeOf(payload), maxNameBytes)
		}
	}
	return d
}
