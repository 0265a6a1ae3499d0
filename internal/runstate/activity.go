package runstate

import (
	"slices"

	"github.com/scenerelay/scenerelay/protocol"
)

// An Activity is what happened in one scene, or outside all of them. Its lists
// are in the log's order and only grow; only an action changes once it is listed.
type Activity struct {
	// Version is the run's at the last change to this activity or its scene.
	Version          int
	Actions          []Action
	Assertions       []Assertion
	Warnings         []Warning
	FailedAssertions int

	unpaired []int // the actions that have had only one of their two events
}

// An Action is one step of an actor.
type Action struct {
	Actor  string `json:"actor"`
	Action string `json:"action"`
	Target string `json:"target,omitzero"`
	// Start is a timestamp. Duration is 0 until the action has ended.
	Start    float64 `json:"start"`
	Duration float64 `json:"duration"`
	Error    string  `json:"error,omitzero"`
	// Open is true until the action has ended.
	Open bool `json:"open,omitzero"`
	// Version is the run's at the action's last change.
	Version int `json:"-"`
}

// An Assertion is the result of one check.
type Assertion struct {
	Result      bool    `json:"result"`
	Description string  `json:"description"`
	Actor       string  `json:"actor,omitzero"`
	Timestamp   float64 `json:"timestamp"`
}

// A Warning is something unexpected that fails nothing.
type Warning struct {
	Actor     string  `json:"actor"`
	Selector  string  `json:"selector"`
	Message   string  `json:"message"`
	Timestamp float64 `json:"timestamp"`
}

// activity returns where an event from o belongs, marked as changed. It never
// makes a scene, since a brief run does not see the events that come through here.
func (r *Run) activity(o protocol.Origin) (a *Activity) {
	if s := r.cast.find(o); s != nil {
		a = &s.Activity
	} else if o.Scene == "" {
		a = &r.Outside
	} else if a = r.cast.early[o.Scene]; a == nil {
		if r.cast.early == nil {
			r.cast.early = map[string]*Activity{}
		}
		a = new(Activity)
		r.cast.early[o.Scene] = a
	}
	a.Version = r.Version
	return a
}

func (r *Run) addAssertion(e protocol.Assertion) {
	if !e.Result {
		r.failAssertion(e)
	}
	if !r.brief {
		a := r.activity(e.Origin)
		a.Assertions = append(a.Assertions, Assertion{e.Result, e.Description, e.Actor, e.Timestamp})
	}
}

func (r *Run) failAssertion(e protocol.Assertion) {
	s := r.cast.find(e.Origin)
	if s == nil && e.Scene != "" {
		s = r.newScene(e.Scene)
		s.Start = e.Timestamp
	}
	if s != nil {
		s.FailedAssertions++
		r.tally.failedAssertions++
		r.recount(s)
		return
	}
	r.Outside.FailedAssertions++
	if r.end == nil { // a swarm that follows the run has no say in its verdict
		r.tally.strayFailures++
	}
}

func (r *Run) addDetail(event protocol.Event) {
	switch e := event.(type) {
	case protocol.ActionStart:
		r.activity(e.Origin).pair(Action{Actor: e.Actor, Action: e.Action, Target: e.Target, Start: e.Timestamp, Open: true})
	case protocol.ActionEnd:
		r.activity(e.Origin).pair(Action{Actor: e.Actor, Action: e.Action, Target: e.Target,
			Start: startOf(e.Timestamp, e.Duration), Duration: e.Duration, Error: e.Error})
	case protocol.Warning:
		a := r.activity(e.Origin)
		a.Warnings = append(a.Warnings, Warning{e.Actor, e.Selector, e.Message, e.Timestamp})
	}
}

// pair joins half of an action to its other half, whichever came first.
func (a *Activity) pair(half Action) {
	half.Version = a.Version
	for i, at := range a.unpaired {
		other := &a.Actions[at]
		if other.Open == half.Open || other.Actor != half.Actor || other.Action != half.Action || other.Target != half.Target ||
			half.Open && half.Start >= other.Start+max(other.Duration, 1) {
			continue
		}
		if other.Open {
			*other = half
		}
		a.unpaired = slices.Delete(a.unpaired, i, i+1)
		return
	}
	a.unpaired = push(a.unpaired, len(a.Actions))
	a.Actions = append(a.Actions, half)
}
