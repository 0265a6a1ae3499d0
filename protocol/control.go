package protocol

import (
	"bytes"
	"encoding/json/v2"
	"time"
)

// BoxBeat is how often a box reports its clock, and its relay sends it a heartbeat.
const BoxBeat = 2 * time.Second

// A Control is any frame that a box and its relay exchange, but for events. Its
// kind says which fields it uses.
type Control struct {
	Kind string `json:"kind"`
	// Claim is for the kinds claim and claimed.
	Claim
	// Clock, in a claim or a heartbeat, is the box's own count of milliseconds.
	Clock float64 `json:"clock,omitzero"`

	// CommandID ties a result to its command.
	CommandID string  `json:"id,omitzero"`
	Command   Command `json:"command,omitzero"`
	// Timeout is the milliseconds that a command had left when it was written.
	// Deadline is the same on the box's Clock, and holds however late the frame is.
	Timeout  float64 `json:"timeout,omitzero"`
	Deadline float64 `json:"deadline,omitzero"`

	// OK is for a result. Reason and Error are also for the kinds error and bye.
	OK     bool   `json:"ok,omitzero"`
	Reason string `json:"reason,omitzero"`
	Error  string `json:"error,omitzero"`

	// Count and Refused are for an ack.
	Count   int       `json:"count,omitzero"`
	Refused []Refusal `json:"refused,omitzero"`
}

// ParseControl reads a frame, and checks the claim or command in it.
func ParseControl(frame []byte) (c Control, err error) {
	if err = json.Unmarshal(frame, &c, likeJavaScript...); err != nil {
		return Control{}, err
	}
	if c.Kind == KindCommand {
		return c, c.Command.checkType()
	}
	return c, c.Check()
}

// Marshal returns a frame, or another value of this package, as one line of JSON.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, likeJavaScript...) }

// ParseCommandFrame reads what a viewer sends: {"kind":"command","id":ID,"command":COMMAND},
// or any body of POST /commands. The id is any JSON value, or nil.
func ParseCommandFrame(frame []byte) (id []byte, _ Command, _ error) {
	f := readFields(frame)
	defer f.release()
	if kind := f.optionalText("kind"); kind != "" && kind != KindCommand {
		f.fail("kind", `"command"`)
	}
	if f.err != nil {
		return nil, Command{}, f.err
	}
	cmd, err := ParseCommandBody(frame)
	return f.get("id"), cmd, err
}

// ParseReplayBody reads the body of the stock dashboard's POST /replay:
// {"file":FILE,"team":TEAM}, with either or both left out, or nothing.
func ParseReplayBody(data []byte) (Command, error) {
	c := Command{Type: CommandReplay}
	if len(bytes.TrimSpace(data)) == 0 {
		return c, nil
	}
	f := readFields(data)
	defer f.release()
	c.File, c.Team = f.optionalText("file"), f.optionalText("team")
	return c, f.err
}
