package protocol

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
)

// The kinds of WebSocket frame. Each frame is one JSON object with a "kind",
// and a reader skips the kinds that it does not know. On SSE, the kinds other
// than "events" are named messages with the same object as their data.
const (
	// KindEvents carries events up an uplink, or down to a viewer.
	KindEvents = "events"
	// KindAck answers one events frame on an uplink, once it is stored.
	KindAck = "ack"
	// KindError answers a frame that could not be read.
	KindError = "error"
	// KindReset tells a viewer to forget what it has: its cursor is unusable,
	// and the current run follows.
	KindReset = "reset"
	// KindCut tells a viewer that events at this point are no longer stored.
	KindCut = "cut"
	// KindHeartbeat shows that a quiet connection is alive.
	KindHeartbeat = "heartbeat"
	// KindBye says why the relay is about to close the connection.
	KindBye = "bye"

	// KindClaim goes up an uplink, to own its channel or to describe its box anew.
	KindClaim = "claim"
	// KindClaimed answers a claim that has won.
	KindClaimed = "claimed"
	// KindReplaced tells a box that a later claim has won.
	KindReplaced = "replaced"
	// KindReleased tells a box that its channel has no more use for it.
	KindReleased = "released"
	// KindCommand goes up from a viewer, or down to the owner.
	KindCommand = "command"
	// KindResult answers a command.
	KindResult = "result"
	// KindNotice tells viewers who sent a command, and how it ended.
	KindNotice = "notice"
)

// FrameKind returns the "kind" of a frame.
func FrameKind(frame []byte) (string, error) {
	f := readFields(frame)
	defer f.release()
	return f.text("kind"), f.err
}

// An Answer is the body of the answer to POST /events, and of any refusal.
type Answer struct {
	OK bool `json:"ok"`
	// Pending means that the events are queued but not yet confirmed as stored.
	Pending bool      `json:"pending,omitzero"`
	Error   string    `json:"error,omitzero"`
	Refused []Refusal `json:"refused,omitzero"`
}

// An Ack answers one events frame. Acks come in the order of the frames.
type Ack struct {
	Kind string `json:"kind"`
	// Count is how many of the frame's events are now stored, repeats included.
	// The others will never be, and Refused says why.
	Count   int       `json:"count"`
	Refused []Refusal `json:"refused,omitzero"`
}

// A Signal is a frame of the kinds error, reset, cut, heartbeat and bye.
type Signal struct {
	Kind string `json:"kind"`
	// Reason is a short stable word for programs; Error is a sentence for people.
	Reason string `json:"reason,omitzero"`
	Error  string `json:"error,omitzero"`
	// Retry is how many milliseconds to wait before reconnecting.
	Retry int `json:"retry,omitzero"`
}

// A ViewerFrame is any frame that a relay sends to a viewer.
type ViewerFrame struct {
	Signal
	Events []Delivery `json:"events,omitzero"`
}

// A Delivery is one event with the cursor that resumes after it.
type Delivery struct {
	ID      string         `json:"id"`
	Payload jsontext.Value `json:"payload"`
}

// ParseViewerFrame reads a frame as leniently as its events were accepted.
func ParseViewerFrame(frame []byte) (v ViewerFrame, err error) {
	err = json.Unmarshal(frame, &v, likeJavaScript...)
	return v, err
}

// ErrNotEvents is what [ParseEventsFrame] returns for a frame of another kind.
var ErrNotEvents = errors.New(`the frame's "kind" is not "events"`)

// ParseEventsFrame reads an uplink's frame of the kind "events".
func ParseEventsFrame(frame []byte) (Batch, error) {
	p, err := newParser(frame)
	if err != nil {
		return Batch{}, err
	}
	switch it := p.item(true); {
	case !equals(it.kind, KindEvents):
		return Batch{}, ErrNotEvents
	case !it.listed:
		return Batch{}, errors.New(`"events" must be an array`)
	}
	return p.Batch, nil
}
