package github

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/scenerelay/scenerelay/fanout"
)

// The kinds of job.
const (
	kindOpen    = "open"
	kindPush    = "push"
	kindClose   = "close"
	kindComment = "comment"
)

// jobLife is how long a job that keeps failing is tried.
const jobLife = 24 * time.Hour

// A job is what one delivery asks for, and how far that has got.
type job struct {
	// Done is all that is kept of a finished job, to know a redelivery by.
	Done bool   `json:"done,omitzero"`
	Kind string `json:"kind,omitzero"`
	Pull pull   `json:"pull,omitzero"`
	// At is when it happened, on GitHub's clock.
	At time.Time `json:"at,omitzero"`

	// Head is the pull request's head commit, and Before that before a push.
	Before string `json:"before,omitzero"`
	Head   string `json:"head,omitzero"`

	// Line is the command in a user's comment.
	Comment int64  `json:"comment,omitzero"`
	User    string `json:"user,omitzero"`
	Line    string `json:"line,omitzero"`
	// Settled is set before the command is sent, so that it never is twice.
	// Reply then says what happened, or is empty if a reaction is enough.
	Settled bool   `json:"settled,omitzero"`
	Reply   string `json:"reply,omitzero"`
}

// A worker does the jobs in the bucket.
type worker struct {
	*Link
	statuses *reporter
	agenda   *agenda
	// rebuffs paces the replies to people without write access, who are many.
	rebuffs *rate.Limiter
	// begun says when each job under way was first tried, and waiting which is each
	// pull request's first command that is not yet settled.
	begun   map[string]time.Time
	waiting map[pull]string
}

func newWorker(l *Link, statuses *reporter) *worker {
	return &worker{Link: l, statuses: statuses, agenda: newAgenda(), rebuffs: rate.NewLimiter(rate.Every(time.Minute), 5),
		begun: map[string]time.Time{}, waiting: map[pull]string{}}
}

func (w *worker) run(ctx context.Context) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() {
		w.bucket.Watch(ctx, func(e fanout.Entry) {
			if len(e.Key) != 2 || e.Key[0] != "job" || len(e.Value) == 0 {
				return
			}
			if stored, err := open[job](e); err != nil {
				w.log.Warn("a job for GitHub was skipped", "error", err)
			} else if !stored.Value.Done {
				w.agenda.add(e.Key[1])
			}
		}, nil)
	})
	w.agenda.run(ctx, w.log, w.do)
}

func (w *worker) do(ctx context.Context, name string) error {
	stored, err := load[job](ctx, w.bucket, "job", name)
	if err != nil || stored.Format == 0 || stored.Value.Done {
		return err
	}
	if w.begun[name].IsZero() {
		w.begun[name] = time.Now()
	}
	j := &stored.Value
	if j.Kind == kindComment {
		err = w.obey(ctx, name, stored)
	} else {
		err = w.follow(ctx, j, time.Since(w.begun[name]))
	}
	if err != nil {
		if time.Since(w.begun[name]) < jobLife {
			return err
		}
		w.log.Error("gave up on a delivery from GitHub", "channel", j.Pull.channel(), "kind", j.Kind, "error", err)
	}
	delete(w.begun, name)
	if w.waiting[j.Pull] == name {
		delete(w.waiting, j.Pull)
	}
	stored.Value = job{Done: true}
	return stored.save(ctx, w.bucket)
}

// channelOf allows for GitHub's names ignoring case: a channel may spell them as
// GitHub does, or in lower case.
func (l *Link) channelOf(p pull) string {
	exact, lower := p.channel(), strings.ToLower(p.channel())
	if l.board.Tile(lower).Updated > l.board.Tile(exact).Updated {
		return lower
	}
	return exact
}
