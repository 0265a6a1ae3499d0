package protocol

import (
	"errors"
	"fmt"
)

// ErrUnknownType is wrapped by the error for a well-formed event or command
// whose type this version does not know.
var ErrUnknownType = errors.New("unknown type")

// DecodeEvent strictly decodes one of scenetest's events: the type must be
// known and each field must have its type. Unknown fields are ignored, and null
// does not count as absent. The event keeps no reference to data.
func DecodeEvent(data []byte) (Event, error) { return decode(data, readEvent) }

func decode(data []byte, read func(typ string, h Header, f *fields) Event) (Event, error) {
	f := readFields(data)
	defer f.release()
	typ := f.text("type")
	if f.err != nil {
		return nil, f.err
	}
	e := read(typ, Header{f.number("timestamp"), f.text("runId")}, f)
	switch {
	case e == nil:
		return nil, fmt.Errorf("%w %.80q", ErrUnknownType, typ)
	case f.err != nil:
		return nil, fmt.Errorf("%s: %w", typ, f.err)
	}
	return e, nil
}

func readEvent(typ string, h Header, f *fields) Event {
	switch typ {
	case TypeRunStart:
		return RunStart{h, f.number("sceneCount")}
	case TypeSceneStart:
		return SceneStart{h, f.text("name"), f.text("file"), f.texts("actors"), f.number("teamIndex"), readTeam(f)}
	case TypeActionStart:
		return ActionStart{h, readOrigin(f), f.text("actor"), f.text("action"), f.optionalText("target")}
	case TypeActionEnd:
		return ActionEnd{h, readOrigin(f), f.text("actor"), f.text("action"), f.optionalText("target"),
			f.number("duration"), f.optionalText("error")}
	case TypeAssertion:
		return Assertion{h, readOrigin(f), f.optionalText("actor"), f.text("description"), f.boolean("result")}
	case TypeWarning:
		return Warning{h, readOrigin(f), f.text("actor"), f.text("selector"), f.text("message")}
	case TypeSceneEnd:
		return SceneEnd{h, f.text("name"), f.text("status"), f.number("duration"), f.optionalText("error"),
			f.number("teamIndex"), readTeam(f)}
	case TypeRunProgress:
		return RunProgress{h, f.number("pct"), f.number("failing"), f.number("flaky")}
	case TypeRunPaused:
		return RunPaused{h}
	case TypeRunResumed:
		return RunResumed{h}
	case TypeRunEnd:
		end := RunEnd{Header: h, Duration: f.number("duration"), Summary: readSummary(f)}
		if f.get("cancelled") != nil {
			end.Cancelled = new(f.boolean("cancelled"))
		}
		return end
	}
	return nil
}

func readOrigin(f *fields) Origin {
	o := Origin{TeamIndex: f.looseNumber("teamIndex")}
	if scene := f.get("scene"); isString(scene) {
		o.Scene = unquote(scene)
	}
	return o
}

func readTeam(f *fields) (t Team) {
	f.object("team", func(f *fields) {
		t.Name = f.optionalText("name")
		if f.get("tags") != nil {
			f.object("tags", func(f *fields) { t.Tags = f.textMap() })
		}
	})
	return t
}

func readSummary(f *fields) (s Summary) {
	f.object("summary", func(f *fields) {
		s = Summary{Scenes: f.number("scenes"), Completed: f.number("completed"), Failed: f.number("failed"),
			Warnings: f.number("warnings"), ConsoleErrors: f.number("consoleErrors")}
		f.object("assertions", func(f *fields) {
			s.Assertions = AssertionCounts{f.number("total"), f.number("passed"), f.number("failed")}
		})
	})
	return s
}
