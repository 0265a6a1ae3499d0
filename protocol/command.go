package protocol

import (
	"context"
	"fmt"
)

// The types of scenetest's commands.
const (
	CommandReplay = "run:replay"
	CommandStop   = "run:stop"
	CommandPause  = "run:pause"
	CommandResume = "run:resume"
)

// A Command asks the host of a run to do something. It acts on the host's
// active run, whichever that is.
type Command struct {
	// Type is one of the Command constants.
	Type string `json:"type"`
	// File and Team narrow a replay. File is relative to the scenes folder.
	File string `json:"file,omitzero"`
	Team string `json:"team,omitzero"`
	// RunID is the run that the sender had in view, if it said. It travels
	// beside the command on the wire, and is never an address.
	RunID string `json:"-"`
}

// A CommandHandler carries out a command, or returns why it will not.
type CommandHandler func(ctx context.Context, cmd Command) error

// DecodeCommand strictly decodes a bare command.
func DecodeCommand(data []byte) (Command, error) {
	f := readFields(data)
	defer f.release()
	c := Command{Type: f.text("type")}
	if c.Type == CommandReplay {
		c.File, c.Team = f.optionalText("file"), f.optionalText("team")
	}
	if f.err == nil {
		f.err = c.checkType()
	}
	if f.err != nil {
		return Command{}, f.err
	}
	return c, nil
}

// EncodeCommand returns c as one line of JSON.
func EncodeCommand(c Command) ([]byte, error) {
	if err := c.checkType(); err != nil {
		return nil, err
	}
	data := appendQuoted([]byte(`{"type":`), c.Type)
	if c.File != "" {
		data = appendQuoted(append(data, `,"file":`...), c.File)
	}
	if c.Team != "" {
		data = appendQuoted(append(data, `,"team":`...), c.Team)
	}
	return append(data, '}'), nil
}

func (c Command) checkType() error {
	switch c.Type {
	case CommandReplay, CommandStop, CommandPause, CommandResume:
		return nil
	}
	return fmt.Errorf("%w %.80q: a command is run:stop, run:pause, run:resume or run:replay", ErrUnknownType, c.Type)
}

// ParseCommandBody reads the body of POST /commands: {"command":COMMAND,"runId":ID}
// or a bare command. Either may hold the command as a string of JSON.
func ParseCommandBody(data []byte) (Command, error) {
	f := readFields(data)
	defer f.release()
	runID := ""
	if wrapped := f.get("command"); f.err == nil && wrapped != nil {
		data = wrapped
		if v := f.get("runId"); isString(v) {
			runID = unquote(v)
		}
	}
	if v, end, err := firstValue(data); err == nil && isString(v) && len(trimSpace(data[end:])) == 0 {
		data = []byte(unquote(v))
	}
	c, err := DecodeCommand(data)
	if err == nil {
		c.RunID = runID
	}
	return c, err
}
