package github

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// maxDeliveryBytes holds a pull request and a comment of GitHub's greatest length.
	maxDeliveryBytes = 2 << 20
	// deliveryPatience keeps the answer within GitHub's ten seconds.
	deliveryPatience = 8 * time.Second
)

// ServeHTTP takes one delivery. It answers 202 once that is stored as a job, and
// 200 if there is nothing to do. GitHub shows the text among its recent deliveries.
func (l *Link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, text := l.receive(w, r)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, text) // the client may have gone
}

func (l *Link) receive(w http.ResponseWriter, r *http.Request) (status int, text string) {
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a bad one is refused next
	payload, err := gh.ValidatePayloadFromBody(contentType, http.MaxBytesReader(w, r.Body, maxDeliveryBytes),
		r.Header.Get(gh.SHA256SignatureHeader), []byte(l.opts.Secret))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge, "the delivery passes the limit of 2 MiB; send only the events pull_request and issue_comment"
	} else if err != nil {
		return http.StatusUnauthorized, fmt.Sprintf("%v; check that the webhook's secret is the coordinator's", err)
	}
	j, err := jobOf(gh.WebHookType(r), payload)
	if err != nil {
		return http.StatusBadRequest, fmt.Sprintf("the payload is not GitHub's: %v", err)
	} else if j == nil {
		return http.StatusOK, "nothing to do"
	}
	// A job is named by its signed content. The delivery's id is not signed, and
	// differs when two hooks deliver one event.
	content, _ := protocol.Marshal(j) // it holds nothing that JSON lacks
	name := sha256.Sum256(content)
	ctx, cancel := context.WithTimeout(r.Context(), deliveryPatience)
	defer cancel()
	stored, err := load[job](ctx, l.bucket, "job", hex.EncodeToString(name[:16]))
	if err == nil && stored.Format == 0 {
		if stored.Value = *j; j.At.IsZero() {
			stored.Value.At = time.Now()
		}
		if err = stored.save(ctx, l.bucket); err == nil {
			return http.StatusAccepted, "accepted for the channel " + j.Pull.channel()
		}
	}
	if err != nil && !errors.Is(err, fanout.ErrConflict) {
		l.log.Warn("a delivery from GitHub was not stored", "delivery", gh.DeliveryID(r), "error", err)
		return http.StatusServiceUnavailable, "the store did not answer; redeliver this"
	}
	return http.StatusOK, "already delivered"
}

// jobOf returns nil for an event that asks nothing of us.
func jobOf(kind string, payload []byte) (*job, error) {
	if kind != "pull_request" && kind != "issue_comment" {
		return nil, nil
	}
	event, err := gh.ParseWebHook(kind, payload)
	pullIn := func(repo *gh.Repository, number int) pull {
		return pull{repo.GetOwner().GetLogin(), repo.GetName(), number}
	}
	var j job
	switch e := event.(type) {
	case *gh.PullRequestEvent:
		pr := e.GetPullRequest()
		j = job{Kind: pullActions[e.GetAction()], Pull: pullIn(e.GetRepo(), pr.GetNumber()), At: pr.GetUpdatedAt().Time,
			Before: e.GetBefore(), Head: pr.GetHead().GetSHA()}
	case *gh.IssueCommentEvent:
		comment := e.GetComment()
		if line := commandLine(comment.GetBody()); line != "" && e.GetAction() == "created" && e.Issue != nil && e.Issue.IsPullRequest() {
			j = job{Kind: kindComment, Pull: pullIn(e.GetRepo(), e.Issue.GetNumber()), At: comment.GetCreatedAt().Time,
				Comment: comment.GetID(), User: comment.GetUser().GetLogin(), Line: line}
		}
	}
	if err != nil || j.Kind == "" {
		return nil, err
	}
	if _, ok := pullOf(j.Pull.channel()); !ok {
		return nil, errors.New("it names no pull request")
	}
	return &j, nil
}

var pullActions = map[string]string{"opened": kindOpen, "reopened": kindOpen, "synchronize": kindPush, "closed": kindClose}
