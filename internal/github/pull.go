package github

import (
	"context"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// apiLag is how long the API gets to agree with a webhook. If it still does
	// not, the webhook is old news.
	apiLag = 10 * time.Second
	// freshNews is the age up to which a webhook is believed while the API is down.
	freshNews = time.Minute
	// stopPatience is how long a stop waits for a box that is booting or reconnecting.
	stopPatience = 2 * time.Minute
)

// follow acts on a change to a pull request. Deliveries can come late and out of
// order, so it goes by what the API says now. All of it is safe to do again.
func (w *worker) follow(ctx context.Context, j *job, tried time.Duration) error {
	channel := w.channelOf(j.Pull)
	if tile := w.board.Tile(channel); tile.Runs == 0 && tile.Box.Claim == "" {
		return nil
	}
	if err := w.statuses.recheck(ctx, channel); err != nil {
		return err
	}
	told := pullState{j.Head, j.Kind == kindClose}
	now, unchecked := w.api.state(ctx, j.Pull)
	if unchecked != nil {
		if time.Since(j.At) > freshNews {
			return unchecked
		}
		now = told
	}
	owner, err := w.hub.Owner(ctx, channel)
	switch {
	case err != nil:
		return err
	case owner.Claim == "" || owner.Released:
	case j.Kind == kindClose && now.closed:
		w.stop(ctx, owner, "GitHub (closed)")
		return w.hub.Release(ctx, channel) // which ends even a run that the stop missed
	case j.Kind == kindPush && j.supersedes(owner, now.head, unchecked == nil):
		result := w.stop(ctx, owner, "GitHub (push)")
		if (result.Early() || result.Outcome == protocol.Unknown) && tried < stopPatience {
			return &notBefore{time.Now().Add(2 * time.Second), errNotYet}
		}
		return nil
	}
	if now != told && tried < apiLag && time.Since(j.At) < freshNews {
		return errNotYet
	}
	return unchecked
}

// supersedes reports whether a push has made a box's work worthless. checked says
// that head is the API's.
func (j *job) supersedes(box protocol.Owner, head string, checked bool) bool {
	if board.SameRevision(box.Revision, head) || board.SameRevision(box.Revision, j.Head) {
		return false
	}
	// A box that was there before the push cannot be running it.
	return box.Since.Before(j.At) || checked && board.SameRevision(box.Revision, j.Before)
}

// stop reaches only that box, even if another has taken the channel meanwhile.
func (w *worker) stop(ctx context.Context, box protocol.Owner, from string) protocol.Result {
	result := w.hub.Send(ctx, fanout.Dispatch{Channel: box.Channel, Claim: box.Claim, From: from, Holding: true,
		Command: protocol.Command{Type: protocol.CommandStop}})
	if result.OK {
		w.log.Info("run stopped", "channel", box.Channel, "by", from)
	}
	return result
}
