package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	gh "github.com/google/go-github/v93/github"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

const (
	// callTimeout is above the ten seconds after which GitHub gives up by itself.
	callTimeout = 15 * time.Second
	// GitHub asks for a second between writes when there are many. After a limit
	// that names no time it asks for a minute's rest, and for more each time that
	// was not enough. Its longest limit is by the hour.
	writeInterval = time.Second
	writeBurst    = 20
	firstRest     = time.Minute
	lastRest      = time.Hour
)

// api makes one call to GitHub at a time, and none while a rate limit lasts.
type api struct {
	client *gh.Client
	writes *rate.Limiter
	calls  *prometheus.CounterVec

	mu      sync.Mutex
	resting time.Time
	// rests grows until a write succeeds, since reads may pass while writes are limited.
	rests backoff.ExponentialBackOff
}

func newAPI(o Options, registry prometheus.Registerer) (*api, error) {
	client, err := gh.NewClient(gh.WithAuthToken(o.Token), gh.WithURLs(&o.API, nil), gh.WithTimeout(callTimeout),
		gh.WithUserAgent("scenerelay"), gh.WithDisableRateLimitCheck())
	return &api{client: client, writes: rate.NewLimiter(rate.Every(writeInterval), writeBurst),
		rests: backoff.ExponentialBackOff{InitialInterval: firstRest, MaxInterval: lastRest, Multiplier: 2},
		calls: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "scenerelay_github_calls_total",
			Help: "Calls to GitHub's API, by outcome: ok, limited or failed."}, []string{"outcome"})}, err
}

func (a *api) read(call func() (*gh.Response, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.resting) {
		return &notBefore{a.resting, errors.New("GitHub's rate limit has not passed yet")}
	}
	res, err := call()
	rest := a.restAfter(res, err)
	a.resting = time.Now().Add(rest)
	switch {
	case err == nil:
		a.calls.WithLabelValues("ok").Inc()
	case rest > 0:
		a.calls.WithLabelValues("limited").Inc()
		return &notBefore{a.resting, err}
	default:
		a.calls.WithLabelValues("failed").Inc()
		if hasStatus(err, http.StatusUnauthorized) || isDenial(err) {
			err = fmt.Errorf("%w (check that the token is valid, and may write this repository's commit statuses, issues and pull requests)", err)
		}
	}
	return err
}

func (a *api) write(ctx context.Context, call func() (*gh.Response, error)) error {
	if err := a.writes.Wait(ctx); err != nil {
		return err
	}
	return a.read(func() (*gh.Response, error) {
		res, err := call()
		if err == nil {
			a.rests.Reset()
		}
		return res, err
	})
}

// restAfter returns how long GitHub wants no calls after an answer.
func (a *api) restAfter(res *gh.Response, err error) time.Duration {
	if res == nil || res.Response == nil {
		return 0
	}
	if seconds, bad := strconv.Atoi(res.Header.Get("Retry-After")); bad == nil && err != nil {
		return time.Duration(seconds) * time.Second
	}
	if res.Header.Get(gh.HeaderRateRemaining) == "0" && !res.Rate.Reset.IsZero() {
		return max(time.Until(res.Rate.Reset.Time), 0) + time.Second
	}
	_, secondary := errors.AsType[*gh.AbuseRateLimitError](err)
	if _, primary := errors.AsType[*gh.RateLimitError](err); primary || secondary || res.StatusCode == http.StatusTooManyRequests {
		return a.rests.NextBackOff()
	}
	return 0
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*gh.ErrorResponse](err)
	return ok && refusal.Response.StatusCode == status
}

// isDenial reports whether the token may not do what it tried. GitHub answers 404
// for what a token may not see, and 403 also for a rate limit.
func isDenial(err error) bool {
	_, limited := errors.AsType[*notBefore](err)
	return !limited && (hasStatus(err, http.StatusForbidden) || hasStatus(err, http.StatusNotFound))
}

// A pullState is what GitHub says of a pull request now.
type pullState struct {
	head   string
	closed bool
}

func (a *api) state(ctx context.Context, p pull) (state pullState, _ error) {
	err := a.read(func() (*gh.Response, error) {
		pr, res, err := a.client.PullRequests.Get(ctx, p.Owner, p.Repo, p.Number)
		state = pullState{pr.GetHead().GetSHA(), pr.GetState() == "closed"}
		return res, err
	})
	return state, err
}

func (a *api) postStatus(ctx context.Context, p pull, name string, s status) error {
	return a.write(ctx, func() (*gh.Response, error) {
		_, res, err := a.client.Repositories.CreateStatus(ctx, p.Owner, p.Repo, s.SHA,
			gh.RepoStatus{State: &s.State, Description: &s.Description, TargetURL: &s.Link, Context: &name})
		return res, err
	})
}

// mayWrite asks for the base role, in which maintain counts as write and triage as read.
func (a *api) mayWrite(ctx context.Context, p pull, user string) (may bool, _ error) {
	err := a.read(func() (*gh.Response, error) {
		level, res, err := a.client.Repositories.GetPermissionLevel(ctx, p.Owner, p.Repo, user)
		may = level.GetPermission() == "write" || level.GetPermission() == "admin"
		return res, err
	})
	if hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return may, err
}

func (a *api) approve(ctx context.Context, p pull, comment int64) error {
	return a.write(ctx, func() (*gh.Response, error) {
		_, res, err := a.client.Reactions.CreateIssueCommentReaction(ctx, p.Owner, p.Repo, comment, "+1")
		return res, err
	})
}

func (a *api) reply(ctx context.Context, p pull, text string) error {
	return a.write(ctx, func() (*gh.Response, error) {
		_, res, err := a.client.Issues.CreateComment(ctx, p.Owner, p.Repo, p.Number, gh.IssueCommentRequest{Body: text})
		return res, err
	})
}
