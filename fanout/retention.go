package fanout

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// The defaults of [Retention].
const (
	DefaultMaxAge   = 14 * 24 * time.Hour
	DefaultMaxBytes = 8 << 30
)

const (
	sweepInterval = 30 * time.Second
	// removalPatience keeps a channel whose queue is stuck from stopping the janitor.
	removalPatience = 20 * time.Second
)

// Retention bounds the log. Runs are removed whole, oldest first.
type Retention struct {
	// MaxAge is how long after it began a run is kept.
	MaxAge time.Duration
	// MaxBytes bounds the whole log, as one replica stores it.
	MaxBytes int64
	// ChannelBytes bounds one channel, so that it cannot push out the others'
	// runs. The default is half of MaxBytes. One run may take half of it again.
	ChannelBytes int64
}

func (r Retention) withDefaults() Retention {
	r.MaxAge = cmp.Or(r.MaxAge, DefaultMaxAge)
	r.MaxBytes = cmp.Or(r.MaxBytes, DefaultMaxBytes)
	r.ChannelBytes = cmp.Or(r.ChannelBytes, r.MaxBytes/2)
	return r
}

func (r Retention) runBytes() int64 { return r.ChannelBytes / 2 }

// janitor collects the reasons to sweep before the next turn.
type janitor struct {
	wake     chan struct{}
	written  atomic.Int64 // bytes since the last sweep
	channels sync.Map     // the names of those that are over their limit
}

// grew asks for a sweep whenever a small share of the limit has been written.
func (j *janitor) grew(bytes int, r Retention) {
	if j.written.Add(int64(bytes)) > r.MaxBytes/64 {
		nudge(j.wake)
	}
}

func (j *janitor) visit(channel string) {
	j.channels.Store(channel, nil)
	nudge(j.wake)
}

// Retain enforces the hub's Retention until ctx ends. Any number of hubs may
// run it; the strictest settings win.
func (h *Hub) Retain(ctx context.Context) {
	for h.WaitReady(ctx) == nil {
		h.janitor.written.Store(0)
		var err error
		for channel := range h.janitor.channels.Range {
			h.janitor.channels.Delete(channel)
			err = errors.Join(err, h.trim(ctx, channelSubjects(channel.(string)), h.channelExcess))
		}
		if err = errors.Join(err, h.trim(ctx, ">", h.storeExcess)); err != nil && ctx.Err() == nil {
			h.log.Warn("old runs were not removed; will try again", "error", err)
		}
		select {
		case <-h.janitor.wake:
		case <-time.After(min(sweepInterval, h.opts.Retention.MaxAge/4)):
		case <-ctx.Done():
			return
		}
	}
}

// An excess returns the reason to remove the run that holds the oldest envelope, or "".
type excess func(ctx context.Context, oldest *Envelope) (reason string, err error)

// trim removes the oldest run on subjects for as long as there is a reason to.
func (h *Hub) trim(ctx context.Context, subjects string, over excess) error {
	for {
		if removed, err := h.trimOne(ctx, subjects, over); !removed || err != nil && !errors.Is(err, ErrNoRun) {
			return err
		}
	}
}

func (h *Hub) trimOne(ctx context.Context, subjects string, over excess) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, removalPatience)
	defer cancel()
	oldest, err := h.find(ctx, query{Seq: 1, NextFor: subjects})
	if oldest == nil {
		return false, err
	}
	reason, err := over(ctx, oldest)
	switch {
	case reason == "":
		return false, err
	case oldest.Run == "":
		return true, h.purge(ctx, runSubject(oldest.Channel, ""), oldest.Link.Seq)
	}
	return true, h.removeRun(ctx, oldest.Channel, oldest.Run, reason)
}

func (h *Hub) storeExcess(ctx context.Context, oldest *Envelope) (string, error) {
	if time.Since(oldest.Time) > h.opts.Retention.MaxAge {
		return "age", nil
	}
	stream, err := h.js.Stream(ctx, logStream)
	if err != nil || int64(stream.CachedInfo().State.Bytes) <= h.opts.Retention.MaxBytes {
		return "", err
	}
	return "size", nil
}

func (h *Hub) channelExcess(ctx context.Context, oldest *Envelope) (string, error) {
	head, err := h.Head(ctx, oldest.Channel)
	if head == nil || head.state.Bytes <= h.opts.Retention.ChannelBytes {
		return "", err
	}
	return "size", nil
}
