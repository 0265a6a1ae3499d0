// Package github reports verdicts to pull requests, and acts on their pushes,
// closings and comments.
//
// Any coordinator takes a webhook, and only stores it as a job in KV. One
// coordinator at a time does the jobs and posts the statuses, so that calls to
// GitHub are serial, as it asks, and statuses land in order.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/board"
)

// The defaults of [Options].
const (
	DefaultAPI     = "https://api.github.com"
	DefaultContext = "scenetest"
)

// WebhookPath is where a relay or a coordinator takes GitHub's deliveries.
const WebhookPath = "/webhooks/github"

// Options configure the link to GitHub.
type Options struct {
	// Token calls the API, and Secret signs webhooks. Both are required.
	Token, Secret string
	// PublicURL is where people reach the relays. It is required, for links.
	PublicURL string
	// API is the root of the REST API, and Context the name of the commit status.
	API, Context string
}

// Check returns what is wrong with o.
func (o Options) Check() error {
	switch {
	case o.Token == "":
		return errors.New("GitHub needs a token as well as a webhook secret; add --github-token-file")
	case o.Secret == "":
		return errors.New("GitHub needs a webhook secret as well as a token; add --github-secret-file")
	case !isWebURL(o.PublicURL):
		return errors.New("GitHub's statuses link to their runs; add --public-url, such as https://scenes.example.com")
	case o.API != "" && !isWebURL(o.API):
		return errors.New("--github-api must be a URL, such as https://github.example.com/api/v3")
	}
	return nil
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// A Link joins the channels of pull requests to GitHub. It is the webhook's http.Handler.
type Link struct {
	opts   Options
	hub    *fanout.Hub
	board  *board.Board
	bucket fanout.Bucket
	log    *slog.Logger
	api    *api
}

// New returns a link, which does no more than store webhooks until it is run.
func New(hub *fanout.Hub, b *board.Board, log *slog.Logger, registry prometheus.Registerer, o Options) (*Link, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.API, o.Context = cmp.Or(o.API, DefaultAPI), cmp.Or(o.Context, DefaultContext)
	api, err := newAPI(o, registry)
	return &Link{opts: o, hub: hub, board: b, bucket: hub.Bucket("github"), log: log, api: api}, err
}

// Run works until ctx ends, whenever no other coordinator does.
func (l *Link) Run(ctx context.Context) {
	l.bucket.Lead(ctx, fanout.Key{"leader"}, func(ctx context.Context) {
		select {
		case <-l.board.Loaded():
		case <-ctx.Done():
			return
		}
		l.log.Info("this coordinator now speaks to GitHub")
		statuses := newReporter(l)
		var tasks sync.WaitGroup
		tasks.Go(func() { statuses.run(ctx) })
		tasks.Go(func() { newWorker(l, statuses).run(ctx) })
		tasks.Wait()
	})
}

// A pull names a pull request.
type pull struct {
	Owner  string `json:"owner"`
	Repo   string `json:"repo"`
	Number int    `json:"number"`
}

// pullChannel admits no name, such as "..", that would change the meaning of an API path.
var pullChannel = regexp.MustCompile(`^([\w-]+):(\.*[\w-][\w.-]*):([1-9]\d{0,8})$`)

// pullOf returns the pull request that a channel belongs to, if any.
func pullOf(channel string) (pull, bool) {
	match := pullChannel.FindStringSubmatch(channel)
	if match == nil {
		return pull{}, false
	}
	number, _ := strconv.Atoi(match[3]) // it is at most nine digits
	return pull{match[1], match[2], number}, true
}

func (p pull) channel() string { return fmt.Sprintf("%s:%s:%d", p.Owner, p.Repo, p.Number) }
