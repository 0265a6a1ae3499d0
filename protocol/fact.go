package protocol

// The types of the facts that relays and boxes add to a log. They are shaped
// events, so a consumer that does not know them skips them.
const (
	TypeGap     = "relay:gap"
	TypeRemoved = "relay:removed"
	TypeLaunch  = "relay:launch"
	TypeExit    = "relay:exit"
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

// Launch says how a box came to start a run. It follows the run:start, or the
// first event of a run that has none.
type Launch struct {
	Header
	// Box is the box's name, and Claim the id of its claim on the channel.
	Box      string `json:"box,omitzero"`
	Claim    string `json:"claim,omitzero"`
	Revision string `json:"revision,omitzero"`
	// Partial is true for a replay of only File, only Team, or both.
	Partial bool   `json:"partial"`
	File    string `json:"file,omitzero"`
	Team    string `json:"team,omitzero"`
	// Teams names those that the box knew of by then.
	Teams []string `json:"teams,omitzero"`
}

// Exit says that a box's command ended without the run's run:end. If it had
// sent no event, the box makes a run of just a [Launch] and this.
type Exit struct {
	Header
	// Status is the exit status: 128 plus its number for a signal.
	Status float64 `json:"status"`
	// Cause is one of the Cause constants if the box ended the command, and
	// otherwise empty.
	Cause string `json:"cause,omitzero"`
}

// Why a box ends its command.
const (
	CauseReplay      = "replay"
	CauseReleased    = "released"
	CauseInterrupted = "interrupted"
)

func (Gap) Type() string     { return TypeGap }
func (Removed) Type() string { return TypeRemoved }
func (Launch) Type() string  { return TypeLaunch }
func (Exit) Type() string    { return TypeExit }

// DecodeFact strictly decodes a relay:* fact, as [DecodeEvent] does scenetest's events.
func DecodeFact(data []byte) (Event, error) { return decode(data, readFact) }

func readFact(typ string, h Header, f *fields) Event {
	switch typ {
	case TypeGap:
		return Gap{h, f.looseNumber("from"), f.looseNumber("to"), f.number("missing")}
	case TypeRemoved:
		return Removed{h, f.text("run"), f.text("reason")}
	case TypeLaunch:
		launch := Launch{Header: h, Box: f.optionalText("box"), Claim: f.optionalText("claim"), Revision: f.optionalText("revision"),
			Partial: f.boolean("partial"), File: f.optionalText("file"), Team: f.optionalText("team")}
		if f.get("teams") != nil {
			launch.Teams = f.texts("teams")
		}
		return launch
	case TypeExit:
		return Exit{h, f.number("status"), f.optionalText("cause")}
	}
	return nil
}
