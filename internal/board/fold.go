package board

import (
	"context"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/runstate"
)

// decodeAhead is how many envelopes are decoded side by side, ahead of their fold.
const decodeAhead = 64

// A Fold feeds one run's envelopes to the fold. It is not safe for concurrent use.
type Fold struct {
	Place
	Run *runstate.Run

	empty func() *runstate.Run
	began fanout.Link
}

// NewFold starts a fold on the given store; empty is runstate.NewRun or runstate.NewBrief.
func NewFold(store int64, empty func() *runstate.Run) *Fold {
	return &Fold{Store: store, Run: empty(), empty: empty}
}

// Add folds an envelope, unless it has already. It starts over if the run was
// removed and its id used again.
func (f *Fold) Add(e *fanout.Envelope) {
	if f.advance(e) {
		f.Run.AddLines(e.Lines)
	}
}

func (f *Fold) advance(e *fanout.Envelope) bool {
	if e.Link.Seq <= f.Seq {
		return false
	}
	if f.Envelopes > 0 && e.Began() != f.began {
		*f = *NewFold(f.Store, f.empty)
	}
	if f.Envelopes == 0 {
		f.began, f.First, f.Began = e.Began(), e.Link.Seq, e.Time.UnixMilli()
	}
	f.Seq, f.Updated = e.Link.Seq, e.Time.UnixMilli()
	f.Envelopes++
	return true
}

// CatchUp folds what the log holds of the run beyond the fold and beyond a
// sequence. It returns fanout.ErrNoRun if the fold is empty even then.
func (f *Fold) CatchUp(ctx context.Context, hub *fanout.Hub, id fanout.RunID, after uint64) error {
	for e, err := range hub.ReadRun(ctx, id.Channel, id.Run, max(f.Seq, after)) {
		if err != nil {
			return err
		}
		f.Add(e)
	}
	if f.Envelopes == 0 {
		return fanout.ErrNoRun
	}
	return nil
}

// Record returns the run as it is now.
func (f *Fold) Record() *Record { return &Record{Place: f.Place, Summary: f.Run.Summary()} }

// foldInFull folds a whole run in detail. Decoding is most of that, so it uses every core.
func foldInFull(ctx context.Context, hub *fanout.Hub, id fanout.RunID) (*Fold, error) {
	type step struct {
		*fanout.Envelope
		events chan runstate.Decoded
	}
	steps := make(chan step, decodeAhead)
	var failure error
	go func() {
		defer close(steps)
		for e, err := range hub.ReadRun(ctx, id.Channel, id.Run, 0) {
			if failure = err; err != nil {
				return
			}
			s := step{e, make(chan runstate.Decoded, 1)}
			go func() { s.events <- runstate.Decode(e.Lines) }()
			steps <- s
		}
	}()
	f := NewFold(0, runstate.NewRun)
	for s := range steps {
		if events := <-s.events; f.advance(s.Envelope) {
			f.Run.AddDecoded(events)
		}
	}
	return f, failure
}
