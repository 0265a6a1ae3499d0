package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/term"
)

const (
	// maxDescription is GitHub's limit, which is in characters; bytes are never fewer.
	maxDescription = 140
	// One pull request, whose box runs untrusted code, must not use up the token's
	// rate limit. After a burst its statuses are spaced out, and only the latest is posted.
	channelBurst    = 20
	channelInterval = 30 * time.Second
	pacedChannels   = 10_000
	// denialLife keeps the channels that the token cannot serve from using up its rate limit.
	denialLife = time.Hour
)

// A status is a commit status.
type status struct {
	SHA         string `json:"sha"`
	State       string `json:"state"`
	Description string `json:"description"`
	Link        string `json:"link"`
}

// A report is what GitHub has been told about one channel.
type report struct {
	// Posted lacks all but its SHA while a post is under way, as that may or may not land.
	Posted status `json:"posted,omitzero"`
	// Basis is the [board.History.Turn] that Posted is right for.
	Basis string `json:"basis,omitzero"`
}

// A pace keeps one channel from making too many calls.
type pace struct {
	*rate.Limiter
	// denied is the turn at which GitHub hid the pull request, or forbade its status.
	// It is not stored, so that a restart with a better token asks again.
	denied string
}

// A reporter keeps each pull request's status in step with its channel.
type reporter struct {
	*Link
	agenda *agenda

	// mu is held for the whole of each sync.
	mu    sync.Mutex
	paces *simplelru.LRU[string, *pace]
}

func newReporter(l *Link) *reporter {
	paces, _ := simplelru.NewLRU[string, *pace](pacedChannels, nil) // fails only for a size below 1
	return &reporter{Link: l, agenda: newAgenda(), paces: paces}
}

func (r *reporter) run(ctx context.Context) {
	var poster sync.WaitGroup
	defer poster.Wait()
	poster.Go(func() { r.agenda.run(ctx, r.log, r.sync) })
	changed, stop := r.board.Watch("")
	defer stop()
	retry := time.NewTicker(denialLife)
	defer retry.Stop()
	for version := uint64(0); ctx.Err() == nil; {
		var channels []string
		channels, version = r.board.Changed(version)
		for _, channel := range channels {
			if _, ok := pullOf(channel); ok {
				r.agenda.add(channel)
			}
		}
		select {
		case <-changed:
		case <-retry.C:
			r.mu.Lock()
			r.paces.Purge()
			r.mu.Unlock()
			version = 0
		case <-ctx.Done():
		}
	}
}

// recheck has a channel's status worked out again, as its pull request has changed.
func (r *reporter) recheck(ctx context.Context, channel string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paceOf(channel).denied = ""
	told, err := load[report](ctx, r.bucket, "status", channel)
	if err == nil && told.Value.Basis != "" {
		told.Value.Basis = ""
		err = told.save(ctx, r.bucket)
	}
	r.agenda.add(channel)
	return err
}

func (r *reporter) sync(ctx context.Context, channel string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	history := r.board.Mirrored(channel)
	pr, ok := pullOf(channel)
	if !ok || history.Len() == 0 {
		return nil
	}
	told, err := load[report](ctx, r.bucket, "status", channel)
	if err != nil || told.Value.Basis == history.Turn() {
		return err
	}
	pace := r.paceOf(channel)
	if pace.denied == history.Turn() {
		return nil
	} else if !pace.Allow() {
		return &notBefore{time.Now().Add(channelInterval), errNotYet}
	}
	if err = r.tell(ctx, channel, pr, history, told); isDenial(err) {
		r.log.Warn("a run gets no status for now", "channel", channel, "error", err)
		pace.denied = history.Turn()
		return nil
	}
	return err
}

// tell posts the status of the pull request's head, if that has runs.
func (r *reporter) tell(ctx context.Context, channel string, pr pull, history *board.History, told *slot[report]) error {
	// The commit is GitHub's word, never a box's.
	now, err := r.api.state(ctx, pr)
	if err != nil {
		return err
	}
	if latest := history.At(0); !board.SameRevision(latest.Revision, now.head) {
		r.log.Info("a run gets no status, as it is not of its pull request's head; give `relay box` that commit as --revision",
			"channel", channel, "run", latest.ID, "revision", latest.Revision, "head", now.head)
	}
	// A closed pull request hears only how what it was last told ended.
	if commit := history.Commit(now.head); commit != nil && (!now.closed || told.Value.Posted.SHA == now.head) {
		if err := r.post(ctx, pr, told, statusOf(commit, now.head, board.Link(r.opts.PublicURL, channel, commit.Shown.ID))); err != nil {
			return err
		}
	}
	told.Value.Basis = history.Turn()
	return told.save(ctx, r.bucket)
}

func (r *reporter) paceOf(channel string) *pace {
	p, ok := r.paces.Get(channel)
	if !ok {
		p = &pace{Limiter: rate.NewLimiter(rate.Every(channelInterval), channelBurst)}
		r.paces.Add(channel, p)
	}
	return p
}

func (r *reporter) post(ctx context.Context, pr pull, told *slot[report], s status) error {
	if s == told.Value.Posted {
		return nil
	}
	told.Value = report{Posted: status{SHA: s.SHA}}
	if err := told.save(ctx, r.bucket); err != nil {
		return err
	}
	err := r.api.postStatus(ctx, pr, r.opts.Context, s)
	if hasStatus(err, http.StatusUnprocessableEntity) { // GitHub bans those who repeat an invalid call
		r.log.Error("GitHub refused a status for good", "channel", pr.channel(), "commit", s.SHA, "error", err)
		return nil
	}
	if err == nil {
		told.Value.Posted = s
		r.log.Info("status posted", "channel", pr.channel(), "commit", s.SHA, "state", s.State)
	}
	return err
}

// statusOf leaves progress out of a pending status, since each post counts against a limit.
func statusOf(c *board.Commit, sha, link string) status {
	run := c.Shown
	state, text := "pending", ""
	flaky := ""
	if c.Flaky > 0 {
		flaky = fmt.Sprintf(", %d flaky", c.Flaky)
	}
	switch {
	case c.Incomplete:
		text = "No failures so far, but only a full run can pass this commit"
	case c.Status == runstate.Running && run.Partial:
		text = "Replaying " + strings.TrimSpace(run.File+" "+run.Team)
	case c.Status == runstate.Running:
		text = "Running"
	case c.Status == runstate.Paused:
		text = "Paused"
	case c.Status == runstate.Passed:
		state, text = "success", fmt.Sprintf("%d passed%s", c.Passing, flaky)
	case c.Status == runstate.Failed && c.Failing > 0:
		state, text = "failure", fmt.Sprintf("%d failed, %d passed%s", c.Failing, c.Passing, flaky)
		if run.Failing == c.Failing { // or else a replay has put some of them right
			text += ": " + strings.Join(run.Failures, ", ")
		}
	case c.Status == runstate.Failed:
		state, text = "failure", "A failure that no scene accounts for; replay the whole run"
	case c.Status == runstate.Cancelled:
		state, text = "error", "Cancelled: "+run.Describe()
	default:
		state, text = "error", "Abandoned: "+run.Describe()
	}
	// GitHub refuses a description with a character of four bytes, such as an emoji.
	text = strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return -1
		}
		return r
	}, text)
	return status{sha, state, runstate.Clip(term.Line(text), maxDescription), link}
}
