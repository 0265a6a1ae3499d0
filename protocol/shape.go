package protocol

import "errors"

var (
	errNoType      = errors.New(`"type" must be a string`)
	errNoTimestamp = errors.New(`"timestamp" must be a finite number`)
)

// A shape is the text of the members that a relay reads from an event.
type shape struct {
	typ, timestamp, runID []byte
	runIDEnd              int // offset just past runID in the scanner's input
}

// take consumes the value of the member called name.
func (sh *shape) take(s *scanner, name []byte) (err error) {
	switch string(name) {
	case "type":
		sh.typ, err = s.value()
	case "timestamp":
		sh.timestamp, err = s.value()
	case "runId":
		sh.runID, err = s.value()
		sh.runIDEnd = s.offset()
	default:
		_, err = s.value()
	}
	return err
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

// read fills sh from one whole JSON object.
func (sh *shape) read(data []byte) error {
	s := scan(data)
	defer s.release()
	if err := s.members(func(name, _ []byte) error { return sh.take(s, name) }); err != nil {
		return err
	}
	return s.end()
}

// IsEventShaped reports whether data is one JSON object with a string "type"
// and a finite "timestamp". It does not allocate for a shaped event.
func IsEventShaped(data []byte) bool {
	var sh shape
	if sh.read(data) != nil {
		return false
	}
	_, err := sh.check()
	return err == nil
}
