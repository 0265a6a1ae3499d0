package protocol

// The types of the facts that relays and boxes add to a log. They are shaped
// events, so a consumer that does not know them skips them.
const (
	TypeGap     = "relay:gap"
	TypeRemoved = "relay:removed"
)

// Gap says that the number of events missing from a run has changed. When a
// producer skips numbers, From and To are the first and last that it skipped.
// When late events fill a gap, both are absent.
type Gap struct {
	Header
	From *float64 `json:"from,omitzero"`
	To   *float64 `json:"to,omitzero"`
	// Missing counts all of the run's events that are still missing.
	Missing float64 `json:"missing"`
}

// Removed says that a run is no longer stored. Its RunID is empty: it is about
// a run, not part of one.
type Removed struct {
	Header
	Run string `json:"run"`
	// Reason is "deleted", "age" or "size".
	Reason string `json:"reason"`
}

func (Gap) Type() string     { return TypeGap }
func (Removed) Type() string { return TypeRemoved }

// DecodeFact strictly decodes a relay:* fact, as [DecodeEvent] does scenetest's events.
func DecodeFact(data []byte) (Event, error) { return decode(data, readFact) }

func readFact(typ string, h Header, f *fields) Event {
	switch typ {
	case TypeGap:
		return Gap{h, f.looseNumber("from"), f.looseNumber("to"), f.number("missing")}
	case TypeRemoved:
		return Removed{h, f.text("run"), f.text("reason")}
	}
	return nil
}
