package protocol

import "errors"

var (
	errNoType      = errors.New(`"type" must be a string`)
	errNoTimestamp = errors.New(`"timestamp" must be a finite number`)
)

// A shape is the text of the members that a relay reads from an event.
type shape struct {
	typ, timestamp, runID []byte
	runIDEnd              int // offset just past runID in the walker's data
}

// take consumes the value of the member called name.
func (sh *shape) take(w *walker, name []byte) {
	switch value := w.value(); string(name) {
	case "type":
		sh.typ = value
	case "timestamp":
		sh.timestamp = value
	case "runId":
		sh.runID, sh.runIDEnd = value, w.pos
	}
}

// readShape consumes an object, and returns its shape and its text.
func readShape(w *walker) (sh shape, text []byte) {
	from := w.enter()
	for w.more() {
		name, _ := w.name()
		sh.take(w, name)
	}
	return sh, w.since(from)
}

// check returns the timestamp of a shaped event, or why it is not one.
func (sh *shape) check() (float64, error) {
	if !isString(sh.typ) {
		return 0, errNoType
	}
	timestamp, ok := finite(sh.timestamp)
	if !ok {
		return 0, errNoTimestamp
	}
	return timestamp, nil
}

func (sh *shape) shaped() bool {
	_, err := sh.check()
	return err == nil
}

// IsEventShaped reports whether data is one JSON object with a string "type"
// and a finite "timestamp". It does not allocate for a shaped event.
func IsEventShaped(data []byte) bool {
	object, err := wholeObject(data)
	if err != nil {
		return false
	}
	sh, _ := readShape(&walker{data: object})
	return sh.shaped()
}

// TypeOf returns the "type" of an object, known or not, or "" if it has none.
func TypeOf(data []byte) string {
	object, err := wholeObject(data)
	if err != nil {
		return ""
	}
	if sh, _ := readShape(&walker{data: object}); isString(sh.typ) {
		return unquote(sh.typ)
	}
	return ""
}
